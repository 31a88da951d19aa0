#!/usr/bin/env bash
# Runs a command beside a real three-node Kubernetes, in namespaces of their own with no route out.
# Everything ends when the command does.
#   with-cluster.sh IMAGES COMMAND...      IMAGES is a folder of archives, which every node gets
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=e2e/cluster/lab/common.sh
. "$here/common.sh"
# shellcheck source=e2e/cluster/lab/cgroups.sh
. "$here/cgroups.sh"

[ "$(id -u)" = 0 ] || fail "The test cluster needs root."
IMAGES=$(realpath "${1:?name a folder of images}")
LAB_CGROUPS=$(parent_cgroups | sed "s|/*\$|/quoth-lab-$$|")
LAB=$(mktemp -d)
export IMAGES LAB LAB_CGROUPS
shift

clean_up() {
  [ -z "${hub:-}" ] || kill -KILL "$hub" 2>/dev/null || true
  remove_cgroup ""
  rm -rf --one-file-system "$LAB"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

for top in $LAB_CGROUPS; do make_cgroup "$top"; done
(
  enter_cgroup hub
  exec unshare --net --mount --pid --fork --mount-proc --kill-child "$here/hub.sh" "$@"
) &
hub=$!
wait "$hub"
