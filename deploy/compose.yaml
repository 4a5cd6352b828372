# docker compose --file deploy/compose.yaml up --scale stream-worker=2 --scale query-worker=4
name: hippostream

x-hippostream: &hippostream
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      TORCH: ${TORCH:-none} # cpu adds the extra `local`, with an LLM inside the worker
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  environment:
    HIPPOSTREAM_KAFKA: kafka:9092
    HIPPOSTREAM_REDIS: redis://redis:6379
    HIPPOSTREAM_GATEWAY: 0.0.0.0:19080
    # These come from your shell. One that is empty keeps its default.
    HIPPOSTREAM_NAMESPACE: ${HIPPOSTREAM_NAMESPACE:-}
    HIPPOSTREAM_PARTITIONS: ${HIPPOSTREAM_PARTITIONS:-}
    HIPPOSTREAM_EMBEDDER: ${HIPPOSTREAM_EMBEDDER:-}
    HIPPOSTREAM_EMBEDDER_RUNTIME: ${HIPPOSTREAM_EMBEDDER_RUNTIME:-}
    HIPPOSTREAM_EMBEDDER_THREADS: ${HIPPOSTREAM_EMBEDDER_THREADS:-}
    HIPPOSTREAM_SHARDS: ${HIPPOSTREAM_SHARDS:-}
    HIPPOSTREAM_EXTRACTION: ${HIPPOSTREAM_EXTRACTION:-}
    HIPPOSTREAM_REDACT: ${HIPPOSTREAM_REDACT:-}
    HIPPOSTREAM_REDACT_PATTERN: ${HIPPOSTREAM_REDACT_PATTERN:-}
    HIPPOSTREAM_FAILURE_PATTERN: ${HIPPOSTREAM_FAILURE_PATTERN:-}
    HIPPOSTREAM_ADVICE_MIN_RUNS: ${HIPPOSTREAM_ADVICE_MIN_RUNS:-}
    HIPPOSTREAM_ADVISE_PAST_REFUSALS: ${HIPPOSTREAM_ADVISE_PAST_REFUSALS:-}
    HIPPOSTREAM_REVIEW_LESSONS: ${HIPPOSTREAM_REVIEW_LESSONS:-}
    HIPPOSTREAM_DISTILL: ${HIPPOSTREAM_DISTILL:-}
    HIPPOSTREAM_DISTILL_DAILY_TOKENS: ${HIPPOSTREAM_DISTILL_DAILY_TOKENS:-}
    HIPPOSTREAM_MAX_AGE_S: ${HIPPOSTREAM_MAX_AGE_S:-}
    HIPPOSTREAM_MAX_SOURCES: ${HIPPOSTREAM_MAX_SOURCES:-}
    HIPPOSTREAM_SPAN_TTL_S: ${HIPPOSTREAM_SPAN_TTL_S:-}
    HIPPOSTREAM_SPAN_BUFFER_BYTES: ${HIPPOSTREAM_SPAN_BUFFER_BYTES:-}
    HIPPOSTREAM_LEARN: ${HIPPOSTREAM_LEARN:-}
    HIPPOSTREAM_CONTROL_SHARE: ${HIPPOSTREAM_CONTROL_SHARE:-}
    HIPPOSTREAM_LLM_URL: ${HIPPOSTREAM_LLM_URL:-}
    HIPPOSTREAM_LLM_MODEL: ${HIPPOSTREAM_LLM_MODEL:-}
    HIPPOSTREAM_LLM_API_KEY: ${HIPPOSTREAM_LLM_API_KEY:-}
    HIPPOSTREAM_LLM_TIMEOUT_S: ${HIPPOSTREAM_LLM_TIMEOUT_S:-}
    HIPPOSTREAM_LLM_REASONING_EFFORT: ${HIPPOSTREAM_LLM_REASONING_EFFORT:-}
    HIPPOSTREAM_LLM_PARAMETERS: ${HIPPOSTREAM_LLM_PARAMETERS:-}
    HIPPOSTREAM_UPSTREAM_URL: ${HIPPOSTREAM_UPSTREAM_URL:-}
    HIPPOSTREAM_ANTHROPIC_UPSTREAM_URL: ${HIPPOSTREAM_ANTHROPIC_UPSTREAM_URL:-}
    HIPPOSTREAM_PROXY_WATCH: ${HIPPOSTREAM_PROXY_WATCH:-}
    HIPPOSTREAM_PROXY_DEADLINE_S: ${HIPPOSTREAM_PROXY_DEADLINE_S:-}
    HIPPOSTREAM_PROXY_DRAIN_S: ${HIPPOSTREAM_PROXY_DRAIN_S:-}
    HIPPOSTREAM_CONCURRENCY: ${HIPPOSTREAM_CONCURRENCY:-}
    HIPPOSTREAM_MAX_TOKENS: ${HIPPOSTREAM_MAX_TOKENS:-}
    HIPPOSTREAM_MIN_SIMILARITY: ${HIPPOSTREAM_MIN_SIMILARITY:-}
    HIPPOSTREAM_MAX_RECALLS: ${HIPPOSTREAM_MAX_RECALLS:-}
    HIPPOSTREAM_ANSWER_TTL_S: ${HIPPOSTREAM_ANSWER_TTL_S:-}
    HIPPOSTREAM_REPLY_TOPICS: ${HIPPOSTREAM_REPLY_TOPICS:-}

services:
  stream-worker:
    <<: *hippostream
    command: [stream-worker]

  query-worker:
    <<: *hippostream
    command: [query-worker]

  # It needs a key first, as it does not listen on loopback: see docs/operating/deploying.md.
  gateway:
    <<: *hippostream
    command: [gateway]
    profiles: [gateway]
    stop_grace_period: 330s # 30 s more than HIPPOSTREAM_PROXY_DRAIN_S
    ports: ["127.0.0.1:19080:19080"]

  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports: ["127.0.0.1:19092:19092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      # The volume is formatted with it, so it cannot change later. This one is the image's default.
      CLUSTER_ID: ${KAFKA_CLUSTER_ID:-5L6g3nShT-eMCtK--X86sw}
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_RETENTION_MINUTES: 2147483647
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 15s
      timeout: 30s
      start_period: 60s

  redis:
    image: redis:8.8.2
    restart: unless-stopped
    command: [redis-server, /etc/redis.conf, --protected-mode, "no"]
    ports: ["127.0.0.1:19379:6379"]
    volumes: ["redis:/data", "./redis.conf:/etc/redis.conf:ro"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 5s
      start_period: 60s

volumes:
  kafka:
  redis:
