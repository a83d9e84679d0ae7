apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "undraft.metadata" . | nindent 2 }}
data:
  undraft.toml: {{ .Values.config | quote }}
