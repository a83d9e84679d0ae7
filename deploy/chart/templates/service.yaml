apiVersion: v1
kind: Service
metadata:
  {{- include "undraft.metadata" . | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "undraft.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
