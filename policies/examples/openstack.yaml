# cluster-api-provider-openstack. Merging a notes file starts a workflow that makes the tag and the draft.
# Prow then builds the image, and it reaches registry.k8s.io through a reviewed promotion.
preset: cluster-api
draft: adopt
build:
  workflow: release.yaml
notes:
  path: releasenotes/{tag}.md
assets:
  required: [infrastructure-components.yaml, metadata.yaml, cluster-template.yaml]
images:
  - name: registry.k8s.io/capi-openstack/capi-openstack-controller
    platforms: [linux/amd64, linux/arm, linux/arm64, linux/ppc64le, linux/s390x]
promotion:
  project: capi-openstack
