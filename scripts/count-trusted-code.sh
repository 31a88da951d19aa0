#!/usr/bin/env bash
# Prints the lines of Rust that a receipt rests on, without comments, and the bytes of all else in the sealed image.
# Whole crates are counted, with their unit tests and what the linker drops, so these are upper bounds.
set -euo pipefail
cd "$(dirname "$0")/.."

lines() {
  cloc --quiet --csv --include-lang=Rust --timeout=0 "$@" | awk -F, '$2 == "Rust" { print $5 }'
}

# The source folders of the package $1 and of all that it links, but for those that only declare what C offers.
sources() {
  local name version place
  cargo tree --locked --package "$1" --edges normal,no-proc-macro --prefix none --format '{p}' | sed 's/ (\*)$//' | sort -u |
    grep -Ev '^(libc|[a-z-]+-sys) ' |
    while read -r name version place; do
      if [ -n "$place" ]; then
        echo "${place:1:-1}/src"
      else
        find "${CARGO_HOME:-$HOME/.cargo}"/registry/src -maxdepth 2 -name "$name-${version#v}" -printf '%p/src\n' -quit
      fi
    done
}

row() { printf '%-36s %10s %14s\n' "$@"; }

row "Lines of Rust" Ours Dependencies
for package in quoth-attester quoth-{pir,stateless,psi,circuit,refresh,sequestered}-enclave quoth-client-core; do
  folders=$(sources "$package")
  row "$package" "$(lines --list-file=<(grep -F "$PWD/" <<<"$folders"))" "$(lines --list-file=<(grep -vF "$PWD/" <<<"$folders"))"
done
row "of the attester, sealed nodes only" "$(lines services/attester/src/sealed)" ""

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
files=$scratch/initramfs
objcopy --dump-section .initrd="$files" dist/quoth-appliance.efi "$scratch/rest"
bytes() { cpio --quiet --list --verbose <"$files" | awk -v pattern="$1" '$NF ~ pattern { sum += $5 } END { print sum }'; }
echo
row "Also in the sealed image" Bytes ""
row "Linux, compressed" "$(stat --format=%s .tools/appliance/boot/vmlinuz-*)" ""
row "its network drivers" "$(bytes '\\.ko$')" ""
row "tpm2-tss, OpenSSL and the C library" "$(bytes '\\.so\\.')" ""
row "systemd's boot stub" "$(stat --format=%s .tools/appliance/usr/lib/systemd/boot/efi/linuxx64.efi.stub)" ""
