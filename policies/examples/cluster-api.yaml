# Cluster API itself: three providers and clusterctl in one release, and one promotion for their four images.
preset: cluster-api
# Several series ship on one day, when the release team says so.
publish: approval
draft: adopt
build:
  workflow: release.yaml
notes:
  path: CHANGELOG/{tag}.md
assets:
  # The `*-development.yaml` files name staging images on purpose. They are exempt from the image rules by default.
  required:
    - core-components.yaml
    - bootstrap-components.yaml
    - control-plane-components.yaml
    - cluster-api-components.yaml
    - infrastructure-components-development.yaml
    - metadata.yaml
    - runtime-sdk-openapi.yaml
    - clusterctl-linux-*
    - clusterctl-darwin-*
    - clusterctl-windows-*
images:
  - name: registry.k8s.io/cluster-api/cluster-api-controller
    platforms: [linux/amd64, linux/arm, linux/arm64, linux/ppc64le, linux/s390x]
  - name: registry.k8s.io/cluster-api/kubeadm-bootstrap-controller
    platforms: [linux/amd64, linux/arm, linux/arm64, linux/ppc64le, linux/s390x]
  - name: registry.k8s.io/cluster-api/kubeadm-control-plane-controller
    platforms: [linux/amd64, linux/arm, linux/arm64, linux/ppc64le, linux/s390x]
  # No manifest runs this one, so only the policy can ask for it.
  - name: registry.k8s.io/cluster-api/clusterctl
promotion:
  project: cluster-api
