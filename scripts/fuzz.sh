#!/usr/bin/env bash
# Runs fuzz targets, or all of them, for FUZZ_SECONDS each. What they find stays in .tools/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${FUZZ_SECONDS:-600}
host=$(rustc --print host-tuple)
build=$(realpath -m "${CARGO_TARGET_DIR:-target}/fuzz")
[ $# -gt 0 ] || mapfile -t targets < <(sed -n 's/^pub mod \(.*\);/\1/p' fuzz/src/targets/mod.rs; echo log-server; echo parity)

# What cargo-fuzz passes when it uses no sanitizer. Naming the target keeps it from build scripts.
coverage="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4"
for feature in inline-8bit-counters pc-table trace-compares; do
  coverage+=" -Cllvm-args=-sanitizer-coverage-$feature"
done

# Any program that uses the Rust SDK may turn these on, and no verdict may depend on them.
json_features=serde_json/arbitrary_precision,serde_json/float_roundtrip,serde_json/raw_value

for target in "$@" "${targets[@]}"; do
  echo "== $target"
  if [ "$target" = log-server ]; then
    go test ./merkle-commit/server/internal/rules -run '^$' -fuzz . -fuzztime "${seconds}s" -parallel 1 | tail -n 20
    continue
  fi
  if [ "$target" = parity ]; then
    for features in log "log,$json_features"; do
      PARITY_SECONDS=$((seconds / 2)) cargo test --locked --release --target-dir "$build" \
        --package quoth-merkle-commit --features "$features" --test vectors --test parity -- --nocapture
    done
    continue
  fi
  RUSTFLAGS=$coverage cargo build --locked --release --target "$host" --target-dir "$build" \
    --package quoth-fuzz --features libfuzzer --config profile.release.package.quoth-lattice.overflow-checks=true
  folder=.tools/fuzz/$target
  mkdir -p "$folder"/{corpus,seeds}
  QUOTH_FUZZ_TARGET=$target RAYON_NUM_THREADS=1 env --chdir "$folder" "$build/$host/release/quoth-fuzz" \
    -max_total_time="$seconds" -timeout=60 -malloc_limit_mb=1024 corpus seeds &>"$folder/log" ||
    { tail -n 40 "$folder/log"; echo "The input is in $folder" >&2; exit 1; }
  tail -n 2 "$folder/log"
done
