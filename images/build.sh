#!/usr/bin/env bash
# Builds one image as an archive that `ctr images import`, `podman load` and `skopeo copy` read.
#   build.sh IMAGE ARCHIVE NAME:TAG...
set -euo pipefail
here=$(dirname "$0") image=${1:?name an image} archive=${2:?name an archive}
shift 2
# shellcheck source=images/lib.sh
. "$here/lib.sh"
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
"$here/root.sh" "$image" "$root"
mkdir -p "$(dirname "$archive")"
pack "$root" "$archive.part" "$@"
mv "$archive.part" "$archive"
