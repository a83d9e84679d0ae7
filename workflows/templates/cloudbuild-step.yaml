# For tag-last: put this first under `steps` in cloudbuild.yaml, on every release branch, and copy local-tag.sh to
# hack/. It needs the substitution _PULL_BASE_REF, which Prow's image jobs already pass.
- name: gcr.io/cloud-builders/git
  entrypoint: sh
  args: [hack/local-tag.sh, $_PULL_BASE_REF]
