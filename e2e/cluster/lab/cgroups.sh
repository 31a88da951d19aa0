# shellcheck shell=bash
# The cluster's cgroups, on v1 or v2. It writes only to those that it made.
# LAB_CGROUPS lists its top folders, one in each hierarchy. The hub and each node have a child there.

is_cgroup_v2() { [ -e /sys/fs/cgroup/cgroup.controllers ]; }

# Prints the controllers and this process's path for each v1 hierarchy, such as "cpu,cpuacct /user.slice".
v1_hierarchies() { sed -En 's/^[1-9][0-9]*:([^:]+):/\1 /p' /proc/self/cgroup; }

# Prints the folders in which the cluster's cgroups go. They are as near as can be, so that the limits above still hold.
parent_cgroups() {
  local controllers path
  if ! is_cgroup_v2; then
    v1_hierarchies | while read -r controllers path; do echo "/sys/fs/cgroup/${controllers#name=}$path"; done
    return
  fi
  # On v2, a cgroup that holds processes cannot hand controllers to its children, unless it is the root.
  path=$(sed -n 's/^0:://p' /proc/self/cgroup)
  until [ "$(grep -owE 'cpu|memory|pids' "/sys/fs/cgroup$path/cgroup.subtree_control" | wc -l)" = 3 ]; do
    [ "$path" != / ] || fail "No cgroup above this process hands down the controllers that a kubelet needs." \
      "Run: echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control"
    path=$(dirname "$path")
  done
  echo "/sys/fs/cgroup$path"
}

make_cgroup() {
  mkdir "$1"
  # A new v1 cpuset has no CPU and no memory.
  if ! is_cgroup_v2 && [ -e "$1/cpuset.cpus" ]; then
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
}

# Gives the children of the v2 cgroup $1 all of its controllers.
hand_down_controllers() { sed -E 's/\w+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# Moves this shell into the cluster's new cgroup $1.
enter_cgroup() {
  local top
  for top in $LAB_CGROUPS; do
    ! is_cgroup_v2 || hand_down_controllers "$top"
    make_cgroup "$top/$1"
    echo "$BASHPID" >"$top/$1/cgroup.procs"
  done
}

# Removes the cluster's cgroup $1, or all of them, as soon as their processes have ended.
remove_cgroup() {
  local top
  for top in $LAB_CGROUPS; do
    [ ! -d "$top/${1:-}" ] || await find "$top/${1:-}" -depth -type d -delete
  done
}

# In a node's namespaces, mounts a new /sys with the node's cgroups as the roots.
mount_sys() {
  local controllers version=1
  ! is_cgroup_v2 || version=2
  umount --recursive /sys
  mount -t sysfs -o ro sysfs /sys
  if [ "$version" = 2 ]; then
    mount -t cgroup2 cgroup /sys/fs/cgroup
    mkdir /sys/fs/cgroup/system
    echo "$BASHPID" >/sys/fs/cgroup/system/cgroup.procs
    hand_down_controllers /sys/fs/cgroup
  else
    mount -t tmpfs cgroups /sys/fs/cgroup
    v1_hierarchies | while read -r controllers _; do
      mount --mkdir -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done
  fi
}
