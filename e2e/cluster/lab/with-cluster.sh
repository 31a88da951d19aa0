#!/usr/bin/env bash
# Runs a command beside a real two-node Kubernetes, in namespaces of their own with no route out.
# Everything ends when the command does.
#   with-cluster.sh IMAGES COMMAND...      IMAGES is a folder of archives, which each node imports
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=e2e/cluster/lab/common.sh
. "$here/common.sh"

if [ "$(id -u)" != 0 ] || [ ! -e /sys/fs/cgroup/cpuacct/tasks ]; then
  echo "The test cluster needs root, and cgroup v1 with a hierarchy for each controller." >&2
  exit 1
fi
IMAGES=$(realpath "${1:?name a folder of images}") LAB=$(mktemp -d)
export IMAGES LAB
shift
cgroup=quoth-lab-$$

clean_up() {
  local controller
  [ -z "${hub:-}" ] || kill -KILL "$hub" 2>/dev/null || true
  for controller in "${CONTROLLERS[@]}"; do
    [ ! -d "$(own_cgroup "$controller")/$cgroup" ] || await find "$(own_cgroup "$controller")/$cgroup" -depth -type d -delete
  done
  rm -rf --one-file-system "$LAB"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

(
  descend_into_cgroup "$cgroup"
  exec unshare --net --mount --pid --fork --mount-proc --kill-child "$here/hub.sh" "$@"
) &
hub=$!
wait "$hub"
