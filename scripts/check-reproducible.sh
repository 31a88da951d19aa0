#!/usr/bin/env bash
# Builds the last commit's enclaves, or with `appliance` the sealed image too, in two clones
# with different folders and Cargo homes, and compares them.
set -euo pipefail
cd "$(dirname "$0")/.."

target=${1:-enclaves}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# rustup's choice of compiler may hold for this folder only.
PATH=$(rustc --print sysroot)/bin:$PATH
unset CARGO_TARGET_DIR

# Prints the digests from a clone in $1.
build() {
  local clone=$1/quoth home=$1/cargo
  mkdir -p "$home"
  # It may name a mirror of the registry.
  local settings=${CARGO_HOME:-$HOME/.cargo}/config.toml
  [ ! -e "$settings" ] || cp "$settings" "$home"
  git -c advice.detachedHead=false clone --quiet . "$clone"
  CARGO_HOME=$home make --no-print-directory -C "$clone" "$target" >&2
  (cd "$clone/bin" && sha256sum quoth-*-enclave)
  [ "$target" = enclaves ] || (cd "$clone/dist" && sha256sum quoth-appliance.efi)
}

build "$scratch/first" >"$scratch/first.txt"
build "$scratch/second/and-deeper" >"$scratch/second.txt"
diff "$scratch/first.txt" "$scratch/second.txt" || { echo "The two clones built different files." >&2; exit 1; }

echo "Two clones of $(git rev-parse HEAD) built the same files:"
cat "$scratch/first.txt"
echo "With:"
rustc --version
for tool in cc ldd; do "$tool" --version | sed -n 1p; done
