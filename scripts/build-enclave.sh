#!/usr/bin/env bash
# Builds the package $1 as an enclave: one static file, whose bytes do not depend on where or when it was built.
# A package of another workspace takes that workspace's folder as $2, and then any options for Cargo.
set -euo pipefail
cd "${2:-$(dirname "$0")/..}"
package=$1

# Unpacks the dependencies, so that their folders exist.
cargo tree --locked --package "$package" >/dev/null

# Panic messages name source files. The standard library's are local too if rust-src is installed.
compiler=$(rustc --version --verbose | sed -n 's/^commit-hash: //p')
flags=--remap-path-prefix=$(rustc --print sysroot)/lib/rustlib/src/rust=/rustc/$compiler
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
  flags+=$'\x1f'--remap-path-prefix=$registry=/registry
done

# By default that crate looks for the system call with dlsym, which a static program cannot do.
flags+=$'\x1f''--cfg=getrandom_backend="linux_getrandom"'

# These replace whatever flags the caller has set. The allocator's C code prints the time it was compiled.
export CARGO_ENCODED_RUSTFLAGS=$flags CARGO_INCREMENTAL=0 SOURCE_DATE_EPOCH=0
unset CFLAGS
# The sealed attester is built alike, but for this: tpm2-tss loads its drivers at run time.
linkage=${LINKAGE:-+crt-static}
exec cargo rustc --locked --profile enclave --package "$package" "${@:3}" -- -C "target-feature=$linkage"
