#!/usr/bin/env bash
# Fills a folder with all the files of one image, from bin/ and this machine's Debian packages.
#   root.sh quoth|quoth-dev|quoth-keylime FOLDER
set -euo pipefail
image=${1:?name an image} root=$(realpath -m "${2:?name a folder}")
cd "$(dirname "$0")/.."
# shellcheck source=images/lib.sh
. images/lib.sh
umask 022
LIBRARIES=/usr/lib/$(uname -m)-linux-gnu
PYTHON=/usr/bin/python3

# Quoth's programs, with the driver $1 as the one that tpm2-tss loads for a "device".
add_quoth() {
  add_programs "$root" bin/quoth bin/quoth-*
  cp -r bin/web "$root/usr/bin/web"
  install -m 644 -t "$root/usr/bin" bin/tpm-makers.pem
  add_files "$root" /etc/ssl/certs/ca-certificates.crt
  install -D "$LIBRARIES/libtss2-tcti-$1.so.0" "$root$LIBRARIES/libtss2-tcti-device.so.0"
  add_libraries_of "$root" "$LIBRARIES/libtss2-tcti-$1.so.0"
}

add_keylime() {
  local packages=$root/usr/lib/python3/dist-packages modules
  add_programs "$root" "$PYTHON" /usr/bin/tpm2_startup
  add_files "$root" "$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" /usr/lib/python3/dist-packages/gpg
  rm -r "$root"/usr/lib/python3.*/config-* 2>/dev/null || true
  "$PYTHON" -m venv "$root/tmp/venv"
  "$root/tmp/venv/bin/pip" install --quiet --no-deps --target "$packages" -r images/keylime-requirements.txt
  rm -r "$root/tmp/venv" "${packages:?}/bin"
  mapfile -t modules < <(find "$root/usr/lib" -name '*.so')
  add_libraries_of "$root" "${modules[@]}"
}

case $image in
  quoth)
    new_root "$root"
    add_quoth device
    ;;
  quoth-dev)
    new_root "$root"
    # The attester's bindings cannot name a software TPM's Unix socket, but pass any text on to the device's driver.
    add_quoth swtpm
    add_programs "$root" /usr/bin/{swtpm,swtpm_setup,swtpm_localca,swtpm_cert}
    ;;
  quoth-keylime)
    new_root "$root"
    add_keylime
    ;;
  *)
    echo "there is no image $image" >&2
    exit 2
    ;;
esac
