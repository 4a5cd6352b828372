image:
  repository: hippostream # build deploy/Dockerfile, and push it where your cluster pulls from
  tag: "" # the chart's appVersion
  pullSecrets: []

# Variables of every pod: any of docs/operating/running.md, or OpenTelemetry's.
settings:
  HIPPOSTREAM_KAFKA: kafka.default.svc:9092 # in full, and advertised so: KEDA is in another namespace
  HIPPOSTREAM_LLM_URL: http://llm:8000/v1 # its own model needs an image with torch, and 6Gi
  HIPPOSTREAM_NAMESPACE: hippostream
  HIPPOSTREAM_PARTITIONS: 8

# Variables that go into a Secret. `existingSecret` names one of your own in its place.
secrets:
  HIPPOSTREAM_REDIS: redis://redis:6379
existingSecret: ""

# A Secret whose files are mounted at /etc/hippostream, for certificates and tokens.
filesSecret: ""

roles:
  stream-worker:
    enabled: true
    replicas: 1
    embedderThreads: 2
    resources:
      requests: {cpu: 2, memory: 768Mi}
      limits: {memory: 2Gi}
    lagThreshold: 2000
  query-worker:
    enabled: true
    replicas: 1
    embedderThreads: 1
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 1Gi}
    lagThreshold: 16
  gateway:
    enabled: false # it starts once `hippostream create-key` has made a key
    replicas: 2
    embedderThreads: 1
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 2Gi} # it reads two uploaded files at once, in up to 600 MiB each

# Scales each kind of worker from its `replicas` up to the partitions, by consumer lag.
keda:
  enabled: false
  authenticationRef: "" # a TriggerAuthentication, if Kafka needs TLS or a login
