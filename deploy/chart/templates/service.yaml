{{- if .Values.roles.gateway.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-gateway
spec:
  selector: {{- include "hippostream.labels" (dict "root" . "role" "gateway") | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
