#!/usr/bin/env bash
# Writes the release tarball into OUT_DIR and prints its path. `./run package`
# builds //:package_inputs first.
set -euo pipefail

if (($# != 2)); then
  echo "usage: tools/package.sh BAZEL_BIN OUT_DIR" >&2
  exit 2
fi
built=$1
out=$2
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
pixi=$root/.pixi/envs/default

version=$("$built/server/qconv_server" --version)
version=${version##* }
name=qconv-$version-linux-x86_64
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The layout is that of an install prefix.
umask 022
prefix=$stage/$name
"$root/tools/bundle.sh" "$prefix" \
  "$built/server/qconv_server" "$built/client/qconv" "$built/client/libqconv_client.so"
for folder in inference qconv/v1 qconv/{dump,report}/v1; do
  install -D -m644 -t "$prefix/share/qconv/proto/$folder" "$root/proto/$folder"/*.proto
done
# The Python package, for pip. It finds the protos as it does in the checkout.
(cd "$root" && find client/python/{*.py,pyproject.toml,qconv} -type f \
  ! -name '*.pyc' ! -name '*_pb2.py*' -exec install -D -m644 {} "$prefix/share/qconv/{}" \;)

install -D -m644 -t "$prefix/include/qconv" "$root"/client/{client,shared_buffer,tensor}.h \
  "$root/proto/convert/model_file.h"
for proto in "$root"/proto/qconv/v1/*.proto; do
  install -D -m644 -t "$prefix/include/qconv/v1" \
    "$built/proto/qconv/v1/$(basename "$proto" .proto).pb.h"
done
# Generated code compiles only against the protobuf that generated it.
cp -R --no-preserve=mode "$pixi"/include/{absl,google,utf8_*.h} "$prefix/include"
install -D -m644 "$root/tools/package_config.cmake" "$prefix/lib/cmake/qconv/qconvConfig.cmake"
sed "s/@VERSION@/$version/" "$root/tools/package_version.cmake" \
  >"$prefix/lib/cmake/qconv/qconvConfigVersion.cmake"

install -D -m644 -t "$prefix/share/doc/qconv" "$root"/{LICENSE,README.md,CHANGELOG.md}
install -D -m644 -t "$prefix/share/doc/qconv/docs" "$root"/docs/*.{md,svg}
# What the manual links to.
ln -s ../../qconv/proto "$prefix/share/doc/qconv/proto"
install -D -m644 -t "$prefix/share/doc/qconv/client/python/examples" \
  "$root"/client/python/examples/*.py
"$root/tools/package_licenses.sh" "$prefix/lib" "$prefix/share/doc/qconv/licenses"

tar -C "$stage" --owner=0 --group=0 --sort=name -czf "$prefix.tar.gz" "$name"
install -D -m644 -t "$out" "$prefix.tar.gz"
echo "$out/$name.tar.gz"
