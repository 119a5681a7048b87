#!/usr/bin/env bash
# Copies the licence of each conda package that has a library in LIB_DIR, or code
# inside our programs, into OUT_DIR/PACKAGE-VERSION.
set -euo pipefail

if (($# != 2)); then
  echo "usage: tools/package_licenses.sh LIB_DIR OUT_DIR" >&2
  exit 2
fi
libraries=$1
out=$2
pixi=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.pixi/envs/default" && pwd -P)

# A package's record lists its files.
files=$(find "$libraries" -maxdepth 1 -type f -printf '"lib/%f"\n')
mapfile -t records < <(grep -lF "$files" "$pixi"/conda-meta/*.json)
records+=("$pixi"/conda-meta/{cli11,indicators,libboost-headers,opencl-headers}-[0-9]*.json)

for record in "${records[@]}"; do
  package=$(basename "${record%-*}")
  mkdir -p "$out/$package"
  case $package in
    libgcc-* | libstdcxx-*)
      # These come without the GPL's text, which the compiler has as a manual page.
      install -m644 -t "$out/$package" \
        "$pixi/share/man/man7/gpl.7" "$pixi/share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION"
      ;;
    *)
      # Installing leaves a package's licences behind in pixi's cache.
      licenses=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$record")/info/licenses
      if [[ ! -d $licenses ]]; then
        echo "package: the licence of $package has left pixi's cache: run 'pixi reinstall'" >&2
        exit 1
      fi
      cp -R --no-preserve=mode "$licenses/." "$out/$package"
      ;;
  esac
done
