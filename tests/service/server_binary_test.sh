#!/usr/bin/env bash
# The server as a process: its one line of output, its signals and its exit codes.
set -euo pipefail

server=$1
output=$TEST_TMPDIR/stdout
mkfifo "$output"

for signal in TERM INT; do
  "$server" --listen=127.0.0.1:0 --require_device >"$output" &
  pid=$!
  {
    read -r line
    kill -s "$signal" "$pid"
    [[ $line =~ ^listening\ on\ 127\.0\.0\.1:[1-9][0-9]*$ ]] || { echo "printed: $line"; exit 1; }
    [[ -z $(cat) ]] || { echo "printed a second line"; exit 1; }
  } <"$output"
  wait "$pid"
done

# From here on the OpenCL loader finds no platform.
export OCL_ICD_VENDORS=$TEST_TMPDIR/no_vendors
mkdir "$OCL_ICD_VENDORS"

"$server" --listen=127.0.0.1:0 >"$output" 2>"$TEST_TMPDIR/stderr" &
pid=$!
read -r line <"$output"
kill "$pid"
wait "$pid"
grep "CPU alone: .*no platform" "$TEST_TMPDIR/stderr"

# Each must fail, and name its cause.
for argument in --instruction_set=abacus --max_batch_size=-1 --model_dir=missing stray \
  --require_device --opencl_memory_bytes=-1; do
  if message=$("$server" --listen=127.0.0.1:0 "$argument" 2>&1); then
    echo "accepted $argument"
    exit 1
  fi
  cause=${argument%=*}
  [[ $message == *"${cause#--}"* ]] || { echo "$argument: $message"; exit 1; }
done
