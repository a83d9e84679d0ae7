name: undraft
description: Verify a release, or publish it once its files and images are verified.
branding:
  icon: check-square
  color: blue

inputs:
  command:
    description: verify or publish
    default: verify
  tag:
    description: The release's tag
    default: ${{ github.ref_name }}
  repository:
    description: The repository of the release
    default: ${{ github.repository }}
  dir:
    description: For verify, a folder of release files to check in place of the repository's release
  previous:
    description: For verify, a folder with the previous release's files
  offline:
    description: For verify, true looks up no images
    default: "false"
  dry-run:
    description: For publish, true prints the next steps and writes nothing
    default: "false"
  accept:
    description: For publish, the codes of the doubts that are meant, one on each line
  policy:
    description: A policy file. For publish, one on the default branch comes first
  wait:
    description: How long to go on while the release is not ready, such as 30m
  mirrors:
    description: Registry mirrors as HOST=URL, one on each line
  token:
    description: A token that may write contents, without which GitHub hides drafts
    default: ${{ github.token }}

outputs:
  result:
    description: pass, fail, not-ready or error. The step fails for all but the first
    value: ${{ steps.run.outputs.result }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/deploy/action/install"'
    - id: run
      shell: bash
      env:
        UNDRAFT: ${{ steps.install.outputs.program }}
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_TAG: ${{ inputs.tag }}
        INPUT_REPOSITORY: ${{ inputs.repository }}
        INPUT_DIR: ${{ inputs.dir }}
        INPUT_PREVIOUS: ${{ inputs.previous }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_WAIT: ${{ inputs.wait }}
        INPUT_MIRRORS: ${{ inputs.mirrors }}
      run: '"$GITHUB_ACTION_PATH/deploy/action/run"'
