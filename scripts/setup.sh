#!/usr/bin/env bash
# Installs what the build lacks on Debian or Ubuntu, and does nothing if it lacks nothing.
#   setup.sh                 system packages and Rust
#   setup.sh python          .venv, with real SEAL and the Python linters
#   setup.sh go              .tools/go, unless the machine's Go is recent enough
#   setup.sh golangci-lint   .tools/golangci-lint
#   setup.sh seaweedfs       .tools/seaweedfs, an S3 server, with micromamba
set -euo pipefail
cd "$(dirname "$0")/.."

PACKAGES=(build-essential ca-certificates curl ieee-data john-data libtss2-dev openssh-client pkg-config
  python3-venv shellcheck swtpm swtpm-tools tpm2-tools util-linux)
RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
GO_VERSION=$(sed -n 's/^go //p' go.mod)
GO_TOOLCHAIN=$(sed -n 's/^toolchain //p' go.mod)
GOLANGCI_LINT_VERSION=2.12.2

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Install the equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Whether the version $1, which is empty for a missing program, is $2 or later.
is_at_least() {
  printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet
}

install_rust() {
  is_at_least "$(rustc --version 2>/dev/null | cut -d' ' -f2)" "$RUST_VERSION" && return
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

# Go's releases are modules, which any Go can download and check, even one too old to switch by itself.
install_go() {
  is_at_least "$(go env GOVERSION 2>/dev/null | sed 's/^go//')" "$GO_VERSION" && return
  command -v go >/dev/null || install_packages golang-go
  echo "Installing $GO_TOOLCHAIN into .tools/go"
  local module
  # From outside the repository, since an old Go cannot read its go.mod.
  module=$(cd / && go mod download -json "golang.org/toolchain@v0.0.1-$GO_TOOLCHAIN.linux-$(go env GOHOSTARCH)") ||
    { echo "$module" >&2; return 1; }
  rm -rf .tools/go .tools/go.new
  mkdir -p .tools
  cp -r --no-preserve=mode "$(sed -n 's/^\s*"Dir": "\(.*\)",$/\1/p' <<<"$module")" .tools/go.new
  chmod -R +x .tools/go.new/bin .tools/go.new/pkg/tool
  mv .tools/go.new .tools/go
}

# Compiling it takes minutes, so conda-forge's build comes first where micromamba is at hand.
install_golangci_lint() {
  local folder=$PWD/.tools/golangci-lint version=$GOLANGCI_LINT_VERSION
  [ ! -e "$folder/$version" ] || return 0
  echo "Installing golangci-lint $version into .tools"
  rm -rf "$folder"
  if ! { command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "golangci-lint=$version"; }; then
    GOBIN=$folder/bin CGO_ENABLED=0 go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
  fi
  touch "$folder/$version"
}

install_seaweedfs() {
  install_packages iproute2
  [ ! -x .tools/seaweedfs/bin/weed ] || return 0
  command -v micromamba >/dev/null || { echo "SeaweedFS comes from conda-forge; install micromamba first" >&2; return 1; }
  micromamba create --quiet --yes --prefix "$PWD/.tools/seaweedfs" --override-channels --channel conda-forge "seaweedfs=4.18"
}

# What this script installs comes first, ahead of a distribution's older compilers.
PATH=$PWD/.tools/go/bin:${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
case ${1:-} in
  python) install_python ;;
  go) install_go ;;
  golangci-lint) install_golangci_lint ;;
  seaweedfs) install_seaweedfs ;;
  *)
    install_packages "${PACKAGES[@]}"
    install_rust
    ;;
esac
