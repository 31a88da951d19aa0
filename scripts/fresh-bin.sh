#!/usr/bin/env bash
# Keeps tests from running programs that were built from other sources. bin/.sources holds the digest of the
# sources that everything in bin/ was built from.
#   fresh-bin.sh prepare   before a build: if the sources have changed, removes all that was built from the old ones
#   fresh-bin.sh check     before a test: fails if the sources have changed
#   fresh-bin.sh digest    prints the digest
set -euo pipefail
cd "$(dirname "$0")/.."

digest() {
  find appliance cli client-sdk crates e2e examples internal merkle-commit operator proto services \
    Cargo.{toml,lock} go.{mod,sum} scripts/build-enclave.sh \
    \( -name target -o -name node_modules -o -path 'client-sdk/js/build' -o -path 'client-sdk/js/dist' \
    -o -path 'client-sdk/jvm/src/test' \) -prune -o \
    -type f ! -name '*_test.go' ! -name '*.md' ! -name '.*' \
    \( -path '*/src/*' -o -path 'proto/*' -o -path 'appliance/*' -o -path 'client-sdk/js/page/*' -o -path 'scripts/*' \
    -o -name '*.go' -o -name 'go.*' -o -name 'Cargo.*' -o -name 'build.[jr]s' -o -name package-lock.json \) -print0 |
    LC_ALL=C sort --zero-terminated | xargs --null sha256sum | sha256sum
}

is_fresh() {
  [ "$(digest)" = "$(cat bin/.sources 2>/dev/null)" ]
}

case ${1:-} in
  prepare)
    is_fresh && exit
    rm -rf bin client-sdk/js/dist client-sdk/python/quoth/_native.abi3.so client-sdk/go/internal/core/quoth.wasm \
      dist/quoth-{appliance.efi,client-*.tgz,client-*.jar}
    mkdir bin
    digest >bin/.sources
    ;;
  check)
    is_fresh || { echo "The programs in bin/ were not built from these sources. Run: make test-programs" >&2; exit 1; }
    ;;
  digest) digest ;;
  *)
    echo "usage: fresh-bin.sh prepare|check|digest" >&2
    exit 2
    ;;
esac
