#!/usr/bin/env bash
# Packs the image that the test upgrades to. As in a real release, an enclave has another hash.
#   next-image.sh ARCHIVE
set -euo pipefail
archive=${1:?name an archive} images=$(dirname "$0")/../../../images
# shellcheck source=images/lib.sh
. "$images/lib.sh"
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
"$images/root.sh" quoth-dev "$root"
# The one for lookups stays, since the sealed image launches only its own.
echo next >>"$root/usr/bin/quoth-psi-enclave"
pack "$root" "$archive" quoth-dev:next
