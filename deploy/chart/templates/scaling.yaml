{{- $namespace := .Values.settings.HIPPOSTREAM_NAMESPACE }}
{{- $topics := dict "query-worker" (list "problems") "stream-worker" (list "trajectories" "documents" "feedback" "retractions" "lessons" "journal") }}
{{- range $role, $own := .Values.roles }}
{{- if and $.Values.keda.enabled $own.enabled $own.lagThreshold }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
spec:
  scaleTargetRef:
    name: {{ $.Release.Name }}-{{ $role }}
  minReplicaCount: {{ $own.replicas }}
  maxReplicaCount: {{ $.Values.settings.HIPPOSTREAM_PARTITIONS }}
  triggers:
    {{- range get $topics $role }}
    - type: kafka
      metadata:
        bootstrapServers: {{ $.Values.settings.HIPPOSTREAM_KAFKA | quote }}
        topic: {{ $namespace }}.{{ . }}
        consumerGroup: {{ $namespace }}.{{ $role }}s{{ if eq $role "stream-worker" }}.{{ . }}{{ end }}
        lagThreshold: {{ int $own.lagThreshold | quote }}
        offsetResetPolicy: earliest
      {{- with $.Values.keda.authenticationRef }}
      authenticationRef: {name: {{ . }}}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
