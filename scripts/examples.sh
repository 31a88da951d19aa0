#!/usr/bin/env bash
# Runs the example circuits and the TFHE comparison against `quoth dev`, and checks their answers.
set -euo pipefail
cd "$(dirname "$0")/.."

# The example's lock file must follow whatever the SDK has come to depend on.
cargo update --quiet --workspace --manifest-path examples/compare/Cargo.toml
built=$PWD/examples/compare/target/enclave
for program in compare-enclave compare; do
  CARGO_TARGET_DIR=target scripts/build-enclave.sh quoth-compare examples/compare --bin "$program"
done

scratch=$(mktemp -d)
export PATH=$PWD/bin:$PATH QUOTH_CONFIG=$scratch/dev/quoth.toml
coproc dev { exec quoth dev --dir "$scratch/dev" --allow-keyed-enclaves --enclave "compare=$built/compare-enclave" 2>"$scratch/dev.log"; }
dev_id=$!
trap 'kill "$dev_id" 2>/dev/null; wait "$dev_id" || true; rm -rf "$scratch"' EXIT
read -r _ <&"${dev[0]}" || { cat "$scratch/dev.log" >&2; exit 1; }

# Shows the answers in $2, and fails unless they are those in $1.
expect() {
  echo "$2"
  [ "$1" = "$2" ] || { printf 'expected:\n%s\n' "$1" >&2; exit 1; }
}

echo "== Scoring, with a committed linear model"
quoth publish examples/circuits/scoring.circuit --name scoring --wait
applicants=examples/circuits/applicants.csv
in_the_clear=$(awk -F, '{ print NR == 1 ? "score" : 2 * $2 + 3 * $3 - 4 * $4 + 11 * $5 - 45 * $6 + 300 }' "$applicants")
expect "$in_the_clear" "$(quoth eval scoring "$applicants")"
echo "An income of 3000000 could make the score wrap around, so the client refuses it:"
status=0
quoth eval scoring --input={age=40,income=3000000,debt=0,years_employed=0,late_payments=0} || status=$?
expect "exit code 2" "exit code $status"

examples/circuits/check.py

echo "== Comparison, with TFHE"
quoth publish /dev/null --name compare --scheme compare --params examples/compare/parameters.json \
  --reply-size 6448 --batch 8 --wait
pairs=(7 1000000 4294967295 4294967295 2147483648 2147483647 6 7)
expect "$(printf '%s\n' less equal greater less)" "$("$built/compare" compare "$scratch/bundle" "${pairs[@]}")"
quoth replay "$scratch/bundle" --enclave "$built/compare-enclave"
