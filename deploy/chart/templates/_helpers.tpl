{{/* Takes the root context, and a role. */}}
{{- define "hippostream.labels" -}}
app.kubernetes.io/name: hippostream
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .role }}
{{- end }}
