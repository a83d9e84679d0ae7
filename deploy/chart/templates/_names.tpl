{{- define "undraft.name" -}}
{{- ternary .Release.Name (printf "%s-undraft" .Release.Name) (contains "undraft" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "undraft.selector" -}}
app.kubernetes.io/name: undraft
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "undraft.metadata" -}}
name: {{ include "undraft.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "undraft.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
