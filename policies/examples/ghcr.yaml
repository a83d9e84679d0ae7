# A provider such as Hetzner's, whose tag workflow pushes straight to ghcr.io and makes the draft. Nothing is promoted.
preset: cluster-api
draft: adopt
build:
  workflow: release.yml
assets:
  required: [infrastructure-components.yaml, metadata.yaml, cluster-template.yaml]
images:
  - name: ghcr.io/syself/caph
    platforms: [linux/amd64, linux/arm64]
# Wait for cosign's signature too, which that workflow makes without a key.
signatures:
  required: true
  identity: https://github.com/syself/cluster-api-provider-hetzner/.github/workflows/release.yml
