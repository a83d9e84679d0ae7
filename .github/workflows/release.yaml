# Builds the binaries that the Action downloads and the image that the chart runs. undraft then publishes them itself.
name: release

on:
  push:
    tags: ["v*.*.*"]

permissions: {}

env:
  TAG: ${{ github.ref_name }}
  GH_REPO: ${{ github.repository }}

jobs:
  draft:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@1af3b93b6815bc44a9784bd300feb67ff0d1eeb3 # v6.0.0
        with:
          persist-credentials: false
      - name: Check that the tag is the version of the crates and of the chart's image
        run: |
          grep --line-regexp --fixed-strings "version = \"${TAG#v}\"" Cargo.toml
          grep --line-regexp --fixed-strings "appVersion: ${TAG#v}" deploy/chart/Chart.yaml
      - name: Make the draft, unless an earlier attempt did
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release view "$TAG" || gh release create "$TAG" --draft --verify-tag --generate-notes

  binaries:
    needs: draft
    strategy:
      matrix:
        # The oldest Ubuntu, so that the binary runs with an older C library too.
        include:
          - { platform: linux-amd64, runner: ubuntu-22.04 }
          - { platform: linux-arm64, runner: ubuntu-22.04-arm }
          - { platform: darwin-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: write
    env:
      ARCHIVE: undraft-${{ matrix.platform }}.tar.gz
    steps:
      - uses: actions/checkout@1af3b93b6815bc44a9784bd300feb67ff0d1eeb3 # v6.0.0
        with:
          persist-credentials: false
      - name: Build
        run: |
          cargo build --release --locked --package undraft
          cp target/release/undraft .
          tar --create --gzip --file "$ARCHIVE" undraft LICENSE
          shasum --algorithm 256 "$ARCHIVE" > "$ARCHIVE.sha256"
      - name: Attach it to the draft
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release upload "$TAG" "$ARCHIVE" "$ARCHIVE.sha256" --clobber

  images:
    needs: draft
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@1af3b93b6815bc44a9784bd300feb67ff0d1eeb3 # v6.0.0
        with:
          persist-credentials: false
      - name: Build and push
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GH_REPO,,}:$TAG-$ARCHITECTURE
          docker build --file deploy/Containerfile --tag "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GH_REPO" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image"

  publish:
    needs: [binaries, images]
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: write
      issues: read
      packages: write
      pull-requests: read
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - name: Join the images into one index
        run: |
          image=ghcr.io/${GH_REPO,,}:$TAG
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          # The check below must see what a user sees.
          docker logout ghcr.io
      - name: Publish with the binary that is being released
        run: |
          cat > policy.yaml <<EOF
          preset: plain
          assets: {required: [undraft-linux-amd64.tar.gz, undraft-linux-arm64.tar.gz, undraft-darwin-arm64.tar.gz]}
          images: [{name: ghcr.io/${GH_REPO,,}, platforms: [linux/amd64, linux/arm64]}]
          EOF
          gh release download "$TAG" --pattern undraft-linux-amd64.tar.gz --output - | tar --extract --gzip undraft
          GITHUB_TOKEN=$GH_TOKEN ./undraft publish "$GH_REPO" --tag "$TAG" --policy policy.yaml --wait 30m --format github
