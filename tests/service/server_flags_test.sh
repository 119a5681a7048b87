#!/usr/bin/env bash
# The server's flags: from the environment, and in the docs.
set -euo pipefail

server=$1
output=$TEST_TMPDIR/stdout
mkfifo "$output"

# The command line wins, and variables that name no flag are left alone.
QCONV_LISTEN=nowhere QCONV_METRICS_LISTEN=127.0.0.1:0 QCONV_OPENCL=false QCONV_VERSION=true \
  QCONV_PORT=tcp://127.0.0.1:1 QCONV_SERVICE_HOST=127.0.0.1 QCONV_FLAGFILE=missing \
  "$server" --listen=127.0.0.1:0 >"$output" &
pid=$!
{ read -r first && read -r second; } <"$output"
kill "$pid"
wait "$pid"
[[ $first == "listening on 127.0.0.1:"* && $second == "metrics on 127.0.0.1:"[1-9]* ]] ||
  { echo "printed: $first; $second"; exit 1; }

# Takes a pattern for the error, and then variables.
refuses() {
  if message=$(env "${@:2}" "$server" --listen=127.0.0.1:0 --noopencl 2>&1); then
    echo "accepted ${*:2}"
    exit 1
  fi
  [[ $message =~ $1 ]] || { echo "${*:2}: $message"; exit 1; }
}
refuses 'QCONV_THREADS is "many"' QCONV_THREADS=many
refuses 'QCONV_LOG_FORMAT is "xml"' QCONV_LOG_FORMAT=xml
refuses '^\{.*"message":"cannot start: --token_file .*\}$' QCONV_LOG_FORMAT=json QCONV_TOKEN_FILE=missing

# --help exits with 1.
flags=$({ "$server" --help || true; } | sed -n 's/^    \(--[a-z0-9_]*\) (.*/\1/p')
[[ $flags == *--listen* ]] || { echo "--help lists: $flags"; exit 1; }
for flag in $flags; do
  grep -q -- "\`$flag\`" docs/*.md || { echo "$flag is not in docs/"; exit 1; }
done
