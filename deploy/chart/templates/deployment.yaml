{{- $postgres := .Values.postgres.existingSecret }}
{{- if and (gt (int .Values.replicas) 1) (not $postgres) }}
{{- fail "several replicas cannot share SQLite; set postgres.existingSecret" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "undraft.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ if $postgres }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "undraft.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "undraft.selector" . | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (sha256sum .Values.config)) .Values.podAnnotations | toJson }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers:
        - name: undraft
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default (print "v" .Chart.AppVersion) }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/undraft/config/undraft.toml]
          env:
            - {name: UNDRAFT_LISTEN, value: "{{ .Values.listenAddress }}:8080"}
            - {name: UNDRAFT_LOG_FORMAT, value: json}
            - {name: UNDRAFT_GITHUB__APP_ID, value: {{ required "set github.appId" .Values.github.appId | int64 | quote }}}
            - {name: UNDRAFT_GITHUB__PRIVATE_KEY_FILE, value: /etc/undraft/secrets/app.pem}
            - {name: UNDRAFT_GITHUB__WEBHOOK_SECRET_FILE, value: /etc/undraft/secrets/webhook-secret}
            - name: UNDRAFT_DATABASE
              {{- if $postgres }}
              valueFrom:
                secretKeyRef: {name: {{ $postgres | quote }}, key: {{ .Values.postgres.key | quote }}}
              {{- else }}
              value: sqlite:///data/undraft.db
              {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # It listens only once the migrations have run.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/undraft/config, readOnly: true}
            - {name: secrets, mountPath: /etc/undraft/secrets, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            {{- if not $postgres }}
            - {name: data, mountPath: /data}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "undraft.name" . }}}
        - name: secrets
          secret: {secretName: {{ required "set github.existingSecret" .Values.github.existingSecret | quote }}}
        - name: scratch
          emptyDir: {sizeLimit: {{ .Values.scratchSize }}}
        {{- if not $postgres }}
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default (include "undraft.name" .) }}}
        {{- end }}
