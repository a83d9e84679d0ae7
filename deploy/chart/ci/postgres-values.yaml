image: {repository: registry.example.org/undraft}
github: {appId: "12345678", existingSecret: undraft}
replicas: 3
postgres: {existingSecret: undraft-database}
ingress: {enabled: true, className: public, host: undraft.example.org, tlsSecret: undraft-tls}
env: [{name: HTTPS_PROXY, value: "http://proxy.example.org:3128"}]
config: |
  github.accounts = ["example"]
