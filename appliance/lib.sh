# shellcheck shell=bash disable=SC2034
# The steps of building a unified kernel image. None leaves a time, an owner or a path in it.

export LC_ALL=C SOURCE_DATE_EPOCH=0 PATH=$PATH:/usr/sbin
umask 022
PARTS=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../.tools/appliance")
KERNEL_VERSION=$(ls "$PARTS/lib/modules")
KERNEL=$PARTS/boot/vmlinuz-$KERNEL_VERSION
STUB=$PARTS/usr/lib/systemd/boot/efi/linuxx64.efi.stub
LIBRARIES=/lib/x86_64-linux-gnu

# Copies into the root folder $1 all that the other arguments need in order to load.
add_libraries() {
  local root=$1 library
  shift
  for library in $(ldd "$@" | sed -n 's|^\s.*[[:space:]]\(/[^ ]*\) (0x.*|\1|p; s|^\s*\(/[^ ]*\) (0x.*|\1|p' | sort -u); do
    install -D "$library" "$root$library"
  done
}

# Copies the attester $2 to $3 in the root folder $1, with tpm2-tss's driver for a TPM device.
add_attester() {
  local driver=$LIBRARIES/libtss2-tcti-device.so.0
  install -D "$2" "$1$3"
  install -D "$driver" "$1$driver"
  add_libraries "$1" "$2" "$driver"
}

# Copies modules, and those that they need, into the root folder $1. /modules/order lists them for loading.
add_modules() {
  local root=$1 needed module
  shift
  needed=$(modprobe --config /dev/null --dirname "$PARTS" --set-version "$KERNEL_VERSION" --show-depends --all "$@")
  mkdir -p "$root/modules"
  : >"$root/modules/order"
  while read -r module; do
    install -m 644 -t "$root/modules" "$module"
    echo "/modules/${module##*/}" >>"$root/modules/order"
  done < <(awk '$1 == "insmod" && !seen[$2]++ { print $2 }' <<<"$needed")
}

# Prints the folder $1 as an initramfs. It is not compressed, so no compressor's version matters.
archive() (
  cd "$1" || exit
  chmod 755 .
  find . -exec touch --no-dereference --date=@0 {} +
  find . -print0 | sort --zero-terminated | cpio --quiet --null --create --format=newc --reproducible --owner=0:0
)

# Writes the image $2 from the folder $1, which holds the sections osrel, cmdline, initrd and linux.
join() {
  local section options=() address=$((1 << 20))
  for section in osrel cmdline initrd linux; do
    options+=(--add-section ".$section=$1/$section" --change-section-vma ".$section=$address")
    address=$(((address + $(stat --dereference --format=%s "$1/$section") + 4095) / 4096 * 4096))
  done
  objcopy --preserve-dates --strip-all "${options[@]}" "$STUB" "$2"
  touch "$2"
}
