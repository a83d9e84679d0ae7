# A project such as k0rdent's kcm, which ships images and Helm charts. Their tags have no `v`.
preset: plain
# GoReleaser replaces any draft of the same title, so wait for its own.
draft: adopt
tag:
  # Release candidates are tagged, and get no release.
  ignore: ["*-rc*"]
build:
  workflow: release.yml
assets:
  required: [release.yaml]
images:
  - name: ghcr.io/k0rdent/kcm/controller
    tag: "{version}"
    platforms: [linux/amd64, linux/arm64]
  - name: ghcr.io/k0rdent/kcm/telemetry
    tag: "{version}"
    platforms: [linux/amd64, linux/arm64]
# The charts are pushed after the draft is made, and the release waits for them.
charts:
  - name: oci://ghcr.io/k0rdent/kcm/charts/kcm
provider_templates:
  registry: ghcr.io/k0rdent/kcm/charts
