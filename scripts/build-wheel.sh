#!/usr/bin/env bash
# Packs the Python SDK as `make python-sdk` left it, so that the wheel holds the code that was tested.
# `maturin build` gives an equivalent wheel, but compiles every dependency again.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
tools=$checkout/.venv/bin

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
cd "$checkout/client-sdk/python"
"$tools/maturin" pep517 write-dist-info --metadata-directory "$tree" >/dev/null
install -D -m 644 -t "$tree/quoth" quoth/*.{py,pyi,typed}
install --strip -t "$tree/quoth" quoth/_native.abi3.so
mkdir -p "$checkout/dist"
"$tools/wheel" pack --dest-dir "$checkout/dist" "$tree"
