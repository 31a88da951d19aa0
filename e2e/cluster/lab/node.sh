#!/usr/bin/env bash
# One node, as the first process of its namespaces: containerd, a kubelet and kube-proxy.
set -euo pipefail
# shellcheck source=e2e/cluster/lab/common.sh
. "$(dirname "$0")/common.sh"
number=$1 name=node$1 address=$(node_address "$1")
# Those in lib/ are for volumes.yaml.
mkdir -p "$LAB/$name"/{cni,lib/{log,store,valkey,witness},log,run}
cd "$LAB/$name"
hostname "$name"

isolate_files() {
  local controller setting
  # The tests reach the node's TPM through run/.
  mount --bind run /run
  mount --bind lib /var/lib
  mount --bind log /var/log
  umount --recursive /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs cgroups /sys/fs/cgroup
  for controller in "${CONTROLLERS[@]}"; do
    mount --mkdir -t cgroup -o "${controller/systemd/none,name=systemd}" cgroup "/sys/fs/cgroup/$controller"
  done
  # A kubelet wants these of the whole machine. It is shown files that agree, and can change nothing.
  mount --bind -o ro /proc/sys/vm /proc/sys/vm
  mount --bind -o ro /proc/sys/kernel /proc/sys/kernel
  for setting in vm/overcommit_memory:1 kernel/panic:10 kernel/panic_on_oops:1; do
    echo "${setting#*:}" >"$(basename "$setting")"
    mount --bind "$(basename "$setting")" "/proc/sys/${setting%:*}"
  done
  mount --make-rshared /
}

join_network() {
  local other
  ip link set lo up
  ip link set eth0 up
  ip address add "$address/24" dev eth0
  ip route add "$SERVICE_RANGE" dev eth0
  for other in "${NODES[@]}"; do
    [ "$other" = "$number" ] || ip route add "$(node_pods "$other")" via "$(node_address "$other")"
  done
  echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/bridge/bridge-nf-call-iptables
  cat >cni/pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "$(node_pods "$number")"}]]}
}]}
JSON
}

start_containerd() {
  local archive
  cat >containerd.toml <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:lab"
disable_apparmor = true
# Lowering a score takes a capability that a sandboxed root may lack.
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni" }
TOML
  containerd --config containerd.toml &>containerd.log &
  await ctr version
  for archive in "$IMAGES"/*.tar; do ctr --namespace k8s.io images import "$archive"; done
}

start_kubelet() {
  cat >kubelet.yaml <<YAML
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
clusterDomain: cluster.local
clusterDNS: [$HUB]
resolvConf: ""
tlsCertFile: $LAB/$name.crt
tlsPrivateKeyFile: $LAB/$name.key
authentication: {x509: {clientCAFile: $LAB/ca.crt}}
volumePluginDir: $PWD/flex
protectKernelDefaults: true
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
# There is nowhere to pull an image from again, and the disk is not the node's own.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
YAML
  kubelet --config kubelet.yaml --kubeconfig "$LAB/$name.yaml" --node-ip "$address" &>kubelet.log &
  # The zeros keep it from changing the machine's own settings.
  kube-proxy --kubeconfig "$LAB/admin.yaml" --cluster-cidr "$POD_RANGE" --oom-score-adj 0 --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-close-wait 0 --conntrack-tcp-timeout-established 0 &>kube-proxy.log &
}

isolate_files
join_network
start_containerd
start_kubelet
wait
