#!/usr/bin/env bash
# Builds a target of tests/fuzz with Clang's libFuzzer, ASan and UBSan, and runs
# it. `./run fuzz` installs the compiler first.
set -euo pipefail

usage() {
  echo "usage: ./run fuzz request|npy|wire|http SECONDS [LIBFUZZER FLAGS]" >&2
  exit 2
}

[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || usage
name=$1
seconds=$2
# Everything else keeps its ordinary objects: the kernels would take minutes.
case $name in
  request) instrumented='//engine/tensor + //engine/ops + //engine/graph + //engine/passes + //engine/model +
    //engine/cpu:cpu_model + //engine/cpu/conv + //engine/cpu/drivers + //engine/cpu/steps + //proto/convert' ;;
  npy) instrumented=//client/cli:npy ;;
  wire) instrumented=//server/transport:wire ;;
  http) instrumented='//server/http:request_decoder + //server/http:boost_json' ;;
  *) usage ;;
esac

cd "$(dirname "${BASH_SOURCE[0]}")/.."
prefix=$PWD/.pixi/envs/default
work=$PWD/.pixi/fuzz/$name
mkdir -p "$work/corpus"

libraries="kind(cc_library, deps(//tests/fuzz:$name)) intersect //..."
list=$(./run bazel query "$libraries")
mapfile -t targets <<<"$list"
./run bazel build "${targets[@]}"
bin=$(./run bazel info bazel-bin)
archives=()
for target in "${targets[@]#//}"; do
  archive=$bin/${target%:*}/lib${target#*:}.a
  if [[ -f $archive ]]; then archives+=("$archive"); fi
done
list=$(./run bazel query "filter('\.cc$', labels(srcs, $instrumented + //tests/fuzz:$name))")
mapfile -t sources < <(sed 's|^//||; s|:|/|' <<<"$list")

triple=x86_64-conda-linux-gnu
clang=(
  .pixi/envs/lint/bin/clang++-22 --no-default-config
  "--target=$triple" "--sysroot=$prefix/$triple/sysroot" "--gcc-toolchain=$prefix"
  "-fsanitize=fuzzer,address,undefined" -fno-sanitize-recover=all
)
# Clang 17 is the last to give templates the names that GCC's libraries have.
compile=(
  -std=c++20 -O1 -gline-tables-only -DNDEBUG -ffp-contract=off -fclang-abi-compat=17
  -include bazel/prebuilt_abi.h -I. "-I$bin" "-I$bin/proto" -isystem "$prefix/include"
)
rm -f "$work"/*.o
for source in "${sources[@]}" tests/fuzz/libfuzzer_entry.cc; do
  printf '%s\0' "$source" -o "$work/${source//\//_}.o"
done | xargs -0 -n3 -P"$(nproc)" "${clang[@]}" "${compile[@]}" -c

# The linker takes from the archives only what the instrumented objects lack.
"${clang[@]}" -o "$work/fuzzer" "$work"/*.o "--ld-path=$prefix/bin/$triple-ld" \
  "-L$prefix/lib" "-Wl,-rpath,$prefix/lib" -Wl,--as-needed -Wl,--start-group "${archives[@]}" \
  "$prefix"/lib/lib{absl_*,crypto,gpr,grpc,grpc++,prometheus-cpp-*,protobuf,utf8_validity,z}.so -Wl,--end-group

QCONV_FUZZ_CORPUS=$work/corpus exec "$work/fuzzer" "-max_total_time=$seconds" -max_len=512 \
  -timeout=20 -print_final_stats=1 "-artifact_prefix=$work/" "${@:3}" "$work/corpus"
