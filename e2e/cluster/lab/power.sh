#!/usr/bin/env bash
# Switches a node off or on, from the hub.
#   power.sh off N   kills all of its processes at once, and its peers hear nothing of it
#   power.sh on N    boots it with its /var/lib kept and its /run empty, and returns when it is ready
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=e2e/cluster/lab/common.sh
. "$here/common.sh"
# shellcheck source=e2e/cluster/lab/cgroups.sh
. "$here/cgroups.sh"
number=${2:-} name=node${2:-}
[[ ${1:-} =~ ^(off|on)$ && " ${NODES[*]} " = *" $number "* ]] || fail "usage: power.sh off|on N, where N is one of ${NODES[*]}"
cd "${LAB:?run this under with-cluster.sh}/$name"

switch_off() {
  [ -e pid ] || fail "$name is already off"
  # The cable goes first, or the kernel would close each connection politely.
  ip link delete "to-$name"
  kill -KILL "$(cat pid)"
  remove_cgroup "$name"
  ip netns delete "$name"
  rm pid
}

is_ready() {
  local status='{.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}'
  ip netns exec "$name" iptables --list-rules KUBE-ROUTER-FORWARD &&
    [ "$(kubectl get "node/$name" --output "jsonpath=$status")" = "$(cat boot_id) True" ]
}

switch_on() {
  [ ! -e pid ] || fail "$name is already on"
  rm -rf run
  mkdir run
  cat /proc/sys/kernel/random/uuid >boot_id
  ip netns add "$name"
  # The hardware address stays the same, since the others remember it.
  ip link add "to-$name" master hub up type veth peer name eth0 address "02:00:00:00:00:1$number" netns "$name"
  nsenter --net="/run/netns/$name" unshare --mount --uts --pid --fork --mount-proc --kill-child \
    "$here/node.sh" "$number" </dev/null &>>node.log &
  echo $! >pid
  await is_ready || { tail -n 20 ./*.log >&2; exit 1; }
}

"switch_$1"
