#!/usr/bin/env bash
# Lays out what is in bin/ under the prefix $1, for `make install` and for the release archive.
# With --remove after it, takes that away again.
set -euo pipefail
prefix=$(realpath --canonicalize-missing "${1:?usage: install.sh PREFIX [--remove]}")
cd "$(dirname "$0")/.."

# The programs find each other, the web page and the TPM makers side by side, so bin/ gets only links.
PROGRAMS=libexec/quoth
DOCUMENTS=share/doc/quoth
DATA=share/quoth
declare -A COMPLETIONS=(
  [bash]=share/bash-completion/completions/quoth
  [fish]=share/fish/vendor_completions.d/quoth.fish
  [zsh]=share/zsh/site-functions/_quoth
)

remove() {
  local file
  [ ! -d "$prefix/bin" ] || find "$prefix/bin/" -maxdepth 1 -lname "../$PROGRAMS/*" -delete
  for file in "$PROGRAMS" "$DOCUMENTS" "$DATA" "${COMPLETIONS[@]}"; do
    rm -rf "${prefix:?}/$file"
  done
}

add() {
  local program shell
  mkdir -p "$prefix"/{bin,"$PROGRAMS","$DOCUMENTS","$DATA"}
  for program in bin/quoth*; do
    install -t "$prefix/$PROGRAMS" "$program"
    ln -sf "../$PROGRAMS/${program#bin/}" "$prefix/$program"
  done
  cp -r --no-preserve=mode bin/web bin/tpm-makers.pem "$prefix/$PROGRAMS"
  cp -r --no-preserve=mode systemd "$prefix/$DATA"
  cp -r LICENSE {CHANGELOG,CONTRIBUTING,README,SECURITY}.md docs "$prefix/$DOCUMENTS"
  cp -r --parents proto/{quoth,*.yaml} client-sdk/{go,jvm,proxy}/README.md examples/proxy "$prefix/$DOCUMENTS"
  for shell in "${!COMPLETIONS[@]}"; do
    bin/quoth completions "$shell" | install -D -m 644 /dev/stdin "$prefix/${COMPLETIONS[$shell]}"
  done
}

if [ "$prefix" = "$(pwd -P)" ]; then
  echo "The prefix cannot be the checkout, whose bin/ holds the programs themselves." >&2
  exit 2
fi
umask 022
remove
[ "${2:-}" = --remove ] || add
