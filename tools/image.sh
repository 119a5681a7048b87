#!/usr/bin/env bash
# Builds the container image `qconv` from the tarball of what is in BAZEL_BIN.
# FLAGS go to `docker build`, or to `buildah bud` if no Docker engine answers.
# `./run image` builds //:package_inputs first.
set -euo pipefail

if (($# < 1)); then
  echo "usage: tools/image.sh BAZEL_BIN [FLAGS]" >&2
  exit 2
fi
built=$1
shift
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

builder=${QCONV_IMAGE_BUILDER:-}
if [[ -z $builder ]]; then
  if docker info &>/dev/null; then builder=docker; else builder=buildah; fi
fi
case $builder in
  # The older builder cannot parse the Dockerfile's secret mount.
  docker) build=(env DOCKER_BUILDKIT=1 docker build) ;;
  # The OCI format has no HEALTHCHECK.
  buildah) build=(buildah bud --format=docker --layers) ;;
  *)
    echo "image: QCONV_IMAGE_BUILDER is '$builder', not docker or buildah" >&2
    exit 2
    ;;
esac
if ! type -P "$builder" >/dev/null; then
  echo "image: needs a running Docker engine, or buildah" >&2
  exit 1
fi

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
"$root/tools/package.sh" "$built" "$context" >/dev/null
"${build[@]}" --file "$root/docker/Dockerfile" --build-arg SOURCE=unpack --tag qconv \
  "$@" "$context"
