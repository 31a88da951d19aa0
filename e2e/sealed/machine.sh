#!/usr/bin/env bash
# An emulated UEFI machine with a TPM and an IOMMU. Its files are in the folder DIR.
#   machine.sh make DIR                       gives it a TPM, whose maker's certificates are in DIR/maker
#   machine.sh boot DIR ADDRESS IMAGE [ARG]...  forwards ADDRESS to its port, and writes DIR/console
# The further arguments are QEMU's. The command ends when the machine reboots. IOMMU=off takes that away.
set -euo pipefail
action=$1 dir=$(realpath "$2")

make_tpm() {
  mkdir -p "$dir"/{maker,tpm}
  cd "$dir/maker"
  printf 'statedir=.\nsigningkey=issuer.key\nissuercert=issuer.pem\ncertserial=serial\n' >ca.conf
  : >ca.options
  printf 'create_certs_tool=swtpm_localca\ncreate_certs_tool_config=ca.conf\ncreate_certs_tool_options=ca.options\n' >setup.conf
  swtpm_setup --tpm2 --tpmstate "$dir/tpm" --config setup.conf --create-ek-cert --pcr-banks sha256 >setup.log
  mv swtpm-localca-rootca-cert.pem root.pem
}

boot() {
  local address=$1 image=$2 iommu=(-device intel-iommu)
  shift 2
  [ "${IOMMU:-on}" = on ] || iommu=()
  install -D "$image" "$dir/disk/EFI/BOOT/BOOTX64.EFI"
  cd "$dir"
  install /usr/share/OVMF/OVMF_VARS_4M.fd variables
  : >console
  # It ends when QEMU hangs up.
  swtpm socket --tpm2 --tpmstate "dir=$dir/tpm" --ctrl "type=unixio,path=$dir/tpm.socket" --terminate --daemon
  exec timeout --foreground 20m qemu-system-x86_64 -machine q35 -accel tcg -m 384 -nodefaults -display none -no-reboot \
    -serial file:console "${iommu[@]}" \
    -drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd -drive if=pflash,format=raw,file=variables \
    -chardev socket,id=tpm,path=tpm.socket -tpmdev emulator,id=tpm,chardev=tpm -device tpm-tis,tpmdev=tpm \
    -drive if=none,id=disk,format=raw,readonly=on,file=fat:disk -device virtio-blk-pci,drive=disk,bootindex=1 \
    -netdev "user,id=net,ipv6=off,hostfwd=tcp:$address-:7879" \
    -device virtio-net-pci,netdev=net,romfile=,disable-legacy=on,iommu_platform=on "$@" </dev/null
}

shift 2
case $action in
  make) make_tpm ;;
  boot) boot "$@" ;;
  *) echo "say make or boot" >&2 && exit 2 ;;
esac
