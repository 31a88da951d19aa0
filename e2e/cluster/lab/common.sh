# shellcheck shell=bash disable=SC2034
# What the cluster's scripts agree on. LAB is its scratch folder.

NODES=(1 2)
HUB=10.200.0.1
POD_RANGE=10.244.0.0/16
SERVICE_RANGE=10.96.0.0/16
CONTROLLERS=(blkio cpu cpuacct cpuset devices freezer memory pids systemd)

node_address() { echo "10.200.0.1$1"; }
node_pods() { echo "10.244.$1.0/24"; }

# Tries a command for two minutes.
await() {
  local deadline=$((SECONDS + 120))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; return 1; }
    sleep 0.3
  done
}

# The folder of this process's cgroup for the controller $1.
own_cgroup() {
  echo "/sys/fs/cgroup/$1$(sed -En "s/^[0-9]+:(name=)?$1:(.*)/\2/p" /proc/self/cgroup)"
}

# Moves this shell into a new child of its cgroups, so that the limits above still hold.
descend_into_cgroup() {
  local controller parent
  for controller in "${CONTROLLERS[@]}"; do
    parent=$(own_cgroup "$controller")
    mkdir "$parent/$1"
    if [ "$controller" = cpuset ]; then
      cat "$parent/cpuset.cpus" >"$parent/$1/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$1/cpuset.mems"
    fi
    echo "$BASHPID" >"$parent/$1/cgroup.procs"
  done
}
