#!/usr/bin/env bash
# One node, as the first process of its namespaces: containerd, a kubelet, kube-proxy and the firewall.
# power.sh starts it in the node's folder.
set -euo pipefail
# shellcheck source=e2e/cluster/lab/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=e2e/cluster/lab/cgroups.sh
. "$(dirname "$0")/cgroups.sh"
number=$1 name=node$1 address=$(node_address "$1")

# A cgroup namespace has its root where its first process is, so the script moves there and starts again.
if [ "${2:-}" != moved ]; then
  enter_cgroup "$name"
  exec unshare --cgroup "$0" "$number" moved
fi
hostname "$name"

isolate_files() {
  local setting
  mount --bind run /run
  mount --bind lib /var/lib
  mount --bind log /var/log
  mount_sys
  # The tests play the node's firmware and its TPM, through these two.
  mount --bind security /sys/kernel/security
  mount --bind --mkdir tpm /run/tpm
  # A kubelet wants these of the whole machine. It is shown files that agree, and can change nothing.
  mount --bind -o ro /proc/sys/vm /proc/sys/vm
  mount --bind -o ro /proc/sys/kernel /proc/sys/kernel
  for setting in vm/overcommit_memory:1 kernel/panic:10 kernel/panic_on_oops:1; do
    echo "${setting#*:}" >"$(basename "$setting")"
    mount --bind "$(basename "$setting")" "/proc/sys/${setting%:*}"
  done
  mount --bind boot_id /proc/sys/kernel/random/boot_id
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
  containerd --config containerd.toml &>>containerd.log &
  await ctr version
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
  kubelet --config kubelet.yaml --kubeconfig "$LAB/$name.yaml" --node-ip "$address" &>>kubelet.log &
  # The zeros keep it from changing the machine's own settings.
  kube-proxy --kubeconfig "$LAB/admin.yaml" --cluster-cidr "$POD_RANGE" --oom-score-adj 0 --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-close-wait 0 --conntrack-tcp-timeout-established 0 &>>kube-proxy.log &
}

# If the firewall ends, so does the node. Otherwise tests would pass with no policy enforced.
run_firewall() {
  await kubectl get "node/$name"
  # The firewall rewrites a whole table, and kube-proxy does not recover if that undoes its first rules.
  await sh -c 'iptables --table nat --list-rules | grep -q KUBE-SVC'
  firewall "$LAB/admin.yaml" "$SERVICE_RANGE" &>>firewall.log
}

isolate_files
join_network
start_containerd
start_kubelet
run_firewall
