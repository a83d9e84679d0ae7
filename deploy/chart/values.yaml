image:
  # Required: where you pushed the image of deploy/Containerfile.
  repository: ""
  # The default is `v` and the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

github:
  # Required.
  appId: ""
  # Required: a Secret with the keys `app.pem` and `webhook-secret`. All of its keys appear in /etc/undraft/secrets,
  # so it can also hold the other files that `config` names.
  existingSecret: ""

# The rest of undraft.toml. See docs/configuration.md.
config: ""

# More than one needs Postgres.
replicas: 1

postgres:
  # A Secret with a postgres:// address. Without one, the database is SQLite on a volume.
  existingSecret: ""
  key: uri

# The volume for SQLite.
persistence:
  existingClaim: ""
  storageClass: ""
  size: 1Gi

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}
  # Add `/` to show the dashboard and /metrics too.
  paths: [/webhook]

# Use 0.0.0.0 on nodes whose kernel has no IPv6.
listenAddress: "[::]"
# Such as HTTPS_PROXY or RUST_LOG.
env: []
# Room for unpacking artifacts.
scratchSize: 10Gi

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

# Set runAsUser, runAsGroup and fsGroup to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
nodeSelector: {}
tolerations: []
affinity: {}
