{{- range $role, $own := .Values.roles }}
{{- if $own.enabled }}
{{- $labels := include "hippostream.labels" (dict "root" $ "role" $role) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not (and $.Values.keda.enabled $own.lagThreshold) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/secrets: {{ toJson $.Values.secrets | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      {{- $drain := dig "HIPPOSTREAM_PROXY_DRAIN_S" 300 $.Values.settings }}
      terminationGracePeriodSeconds: {{ add 30 (eq $role "gateway" | ternary $drain 0) }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $role }}
          image: {{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}
          args: [{{ $role }}]
          envFrom:
            - secretRef:
                name: {{ $.Values.existingSecret | default (printf "%s-settings" $.Release.Name) }}
          env:
            {{- $fixed := dict "HIPPOSTREAM_MONITOR" "0.0.0.0:9464" "HIPPOSTREAM_GATEWAY" "0.0.0.0:19080" "HIPPOSTREAM_EMBEDDER_THREADS" $own.embedderThreads }}
            {{- range $name, $value := merge $fixed $.Values.settings }}
            - name: {{ $name }}
              {{- /* Helm reads a number as a float, and would print a million as 1e+06. */}}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
            {{- end }}
          ports:
            - {name: monitor, containerPort: 9464}
            {{- if eq $role "gateway" }}
            - {name: http, containerPort: 19080}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
          readinessProbe:
            {{- if eq $role "gateway" }}
            tcpSocket: {port: http} # it stays in its Service, since it recalls without Kafka too
            {{- else }}
            httpGet: {path: /readyz, port: monitor}
            {{- end }}
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          {{- if $.Values.filesSecret }}
          volumeMounts:
            - {name: files, mountPath: /etc/hippostream, readOnly: true}
      volumes:
        - name: files
          secret: {secretName: {{ $.Values.filesSecret }}}
          {{- end }}
{{- end }}
{{- end }}
