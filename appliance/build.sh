#!/usr/bin/env bash
# Builds the sealed image. The same inputs give the same bytes, and IMAGE.inputs lists them.
#   build.sh IMAGE ATTESTER ENCLAVE...      DRIVERS names the modules for the machine's network card
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=appliance/lib.sh
. "$here/lib.sh"
image=${1:?name the image} attester=${2:?name the attester}
shift 2
read -r -a drivers <<<"${DRIVERS:-virtio_pci virtio_net e1000e igb ixgbe}"

sections=$(mktemp -d)
trap 'rm -rf "$sections"' EXIT
root=$sections/root
mkdir -p "$root"/{dev,enclaves,proc,sys} "$(dirname "$image")"
add_attester "$root" "$attester" /init
add_modules "$root" "${drivers[@]}"
for enclave in "$@"; do
  digest=$(sha256sum <"$enclave")
  install -m 644 "$enclave" "$root/enclaves/${digest%% *}"
done
grep -v '^#' "$here/command-line" | paste -s -d ' ' | tr -d '\n' | tee "$sections/cmdline" >"$root/cmdline"
printf 'ID=quoth\nPRETTY_NAME="Quoth sealed node"\n' >"$sections/osrel"
archive "$root" >"$sections/initrd"
ln -s "$KERNEL" "$sections/linux"
join "$sections" "$sections/image"

{
  echo "# Debian's packages"
  cat "$PARTS/packages.txt"
  dpkg-query --show binutils cpio libc6 libgcc-s1 'libssl3*' 'libtss2-esys*' | awk 'NF == 2'
  echo "# Files"
  (cd "$root" && find . -type f | sort | xargs sha256sum)
} >"$image.inputs"
mv "$sections/image" "$image"
sha256sum "$image"
