#!/usr/bin/env bash
# Builds what a node's owner might boot in place of the sealed image.
#   impostor.sh shell IMAGE OUTPUT                the same, with a shell among its files
#   impostor.sh system ATTESTER OUTPUT PCR=SHA256...   another system, whose root makes those measurements
set -euo pipefail
# shellcheck source=appliance/lib.sh
. "$(dirname "$0")/../../appliance/lib.sh"
kind=$1 input=$2 output=$3
shift 3
sections=$(mktemp -d)
trap 'rm -rf "$sections"' EXIT
root=$sections/root
install -D /bin/busybox "$root/bin/sh"

add_a_shell() {
  local section
  for section in osrel cmdline initrd linux; do objcopy --dump-section ".$section=$sections/$section" "$input" "$sections/rest"; done
  archive "$root" >>"$sections/initrd"
}

make_another_system() {
  local measurement tool
  mkdir "$root"/{dev,proc}
  add_attester "$root" "$input" /bin/quoth-attester
  add_modules "$root" virtio_pci virtio_net
  for tool in socat tpm2_pcrextend; do
    install "$(command -v $tool)" "$root/bin/$tool"
    add_libraries "$root" "$root/bin/$tool"
  done
  ln -s sh "$root/bin/busybox"
  install /dev/stdin "$root/init" <<INIT
#!/bin/sh -e
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in \$(cat /modules/order); do insmod \$module; done
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
tpm2_pcrextend --tcti device:/dev/tpmrm0 $(for measurement in "$@"; do printf '%s ' "${measurement/=/:sha256=}"; done)
socat TCP-LISTEN:7879,fork,nodelay UNIX-CONNECT:/attester &
exec quoth-attester --socket /attester --pcrs 0,2,4,7,9,11,12,13
INIT
  archive "$root" >"$output.initrd"
  cp "$KERNEL" "$output"
}

case $kind in
  shell) add_a_shell && join "$sections" "$output" ;;
  system) make_another_system "$@" ;;
  *) echo "say shell or system" >&2 && exit 2 ;;
esac
