#!/bin/sh
# Gives this checkout an annotated tag, so that `git describe` and `make release` see the version before the real
# tag exists. The tag is never pushed. For a ref that names no version, such as main, this does nothing.
#
# Usage: local-tag.sh REF
set -eu

# The prefix is for a policy whose staging branch is release-staging-{tag}.
tag=${1#release-staging-}
printf '%s\n' "$tag" | grep -Eqx 'v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?' || exit 0

if existing=$(git rev-parse --quiet --verify "refs/tags/$tag^{commit}"); then
  [ "$existing" = "$(git rev-parse HEAD)" ] && exit 0
  echo "The tag $tag exists, and names another commit than the one being built." >&2
  exit 1
fi

# Of two tags on one commit, such as an rc and its release, `git describe` takes the newer. Dropping the others from
# this checkout leaves it no choice.
git tag --points-at HEAD --list 'v*' | xargs -r git tag --delete >/dev/null
git -c user.name=undraft -c user.email=undraft@invalid -c tag.gpgSign=false tag --annotate --message "$tag" "$tag"
