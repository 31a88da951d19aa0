#!/usr/bin/env bash
# Installs what the build lacks on Debian or Ubuntu, and does nothing if it lacks nothing.
#   setup.sh           system packages and Rust
#   setup.sh python    .venv, with real SEAL and the Python linters
set -euo pipefail
cd "$(dirname "$0")/.."

PACKAGES=(build-essential ca-certificates curl ieee-data libtss2-dev pkg-config python3-venv
  shellcheck swtpm swtpm-tools tpm2-tools util-linux)
RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Install the equivalents of: ${PACKAGES[*]}" >&2
    return
  fi
  local package missing=()
  for package in "${PACKAGES[@]}"; do
    [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

rust_is_recent() {
  local found
  found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || return 1
  printf '%s\n' "$RUST_VERSION" "$found" | sort --version-sort --check=quiet
}

install_rust() {
  rust_is_recent && return
  echo "Installing Rust $RUST_VERSION with rustup"
  if ! command -v rustup >/dev/null; then
    local folder
    folder=$(mktemp -d)
    curl --proto '=https' -fsSL -o "$folder/rustup-init" \
      "https://static.rust-lang.org/rustup/dist/$(uname -m)-unknown-linux-gnu/rustup-init"
    chmod +x "$folder/rustup-init"
    "$folder/rustup-init" -y --quiet --no-modify-path --default-toolchain none
    rm -r "$folder"
  fi
  rustup toolchain install "$RUST_VERSION" --no-self-update --profile minimal --component clippy,rustfmt
  # For this folder only, so that a default toolchain stays as it was.
  rustup override set "$RUST_VERSION"
}

install_python() {
  cmp -s requirements-dev.txt .venv/installed.txt && return
  echo "Installing real SEAL and the Python linters into .venv"
  python3 -m venv .venv
  .venv/bin/pip install --quiet -r requirements-dev.txt
  cp requirements-dev.txt .venv/installed.txt
}

# rustup's own folder comes first, ahead of a distribution's older compiler.
PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
if [ "${1:-}" = python ]; then
  install_python
else
  install_packages
  install_rust
fi
