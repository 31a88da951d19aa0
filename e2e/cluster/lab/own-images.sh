#!/usr/bin/env bash
# Packs, into the folder $1, the test cluster's images of Quoth, with the tag $2. The tests upgrade to the tag `next`.
set -euo pipefail
out=${1:?name a folder} tag=${2:?name a tag} images=$(dirname "$0")/../../../images
# shellcheck source=images/lib.sh
. "$images/lib.sh"
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
# The production image differs only in having no software TPM, and the driver of a device in place of a socket's.
"$images/root.sh" quoth-dev "$root"
pack "$root" "$out/quoth.tar" registry.lab/quoth/quoth{,-dev}:"$tag"
# As in a real release, an enclave has another hash. The one for lookups stays, since the sealed image launches only its own.
echo next >>"$root/usr/bin/quoth-psi-enclave"
pack "$root" "$out/quoth-next.tar" registry.{lab,example}/quoth/quoth:next
