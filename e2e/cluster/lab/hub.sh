#!/usr/bin/env bash
# The first process of the cluster's namespaces: the network, the control plane and DNS. Then it runs its arguments.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=e2e/cluster/lab/common.sh
. "$here/common.sh"
export KUBECONFIG=$LAB/admin.yaml HELM_CACHE_HOME=$LAB/helm KUBECACHEDIR=$LAB/kubectl
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

new_certificate() {
  local name=$1 subject=$2
  shift 2
  openssl req -x509 -days 1 -noenc -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
    -subj "$subject" -keyout "$LAB/$name.key" -out "$LAB/$name.crt" "$@" 2>/dev/null
}

# Makes a certificate and a kubeconfig for the name $1 and the subject $2, valid at the addresses $3.
new_identity() {
  new_certificate "$1" "$2" -CA "$LAB/ca.crt" -CAkey "$LAB/ca.key" -addext basicConstraints=CA:FALSE -addext "subjectAltName=$3"
  cat >"$LAB/$1.yaml" <<YAML
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: "https://$HUB:6443", certificate-authority: $LAB/ca.crt}}]
users: [{name: lab, user: {client-certificate: $LAB/$1.crt, client-key: $LAB/$1.key}}]
YAML
}

start() { "$@" &>"$LAB/$1.log" & }

lay_network() {
  mount -t tmpfs run /run
  ip link set lo up
  # Without an address of its own, a bridge takes another whenever a node is switched off or on.
  ip link add hub address 02:00:00:00:00:01 up type bridge
  ip address add "$HUB/24" dev hub
  [ ! -e /proc/sys/net/bridge ] || echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables
  for node in "${NODES[@]}"; do ip route add "$(node_pods "$node")" via "$(node_address "$node")"; done
  # The command reaches Services by their names, through the first node's kube-proxy.
  ip route add "$SERVICE_RANGE" via "$(node_address 1)"
  echo "nameserver $HUB" >"$LAB/resolv.conf"
  mount --bind "$LAB/resolv.conf" /etc/resolv.conf
}

start_control_plane() {
  new_certificate ca /CN=lab
  new_certificate accounts /CN=accounts
  new_identity admin /O=system:masters/CN=admin DNS:admin
  new_identity api /CN=api "IP:$HUB,IP:10.96.0.1"
  # Like GKE's, this API server admits a critical pod only to a namespace that has a quota for it.
  cat >"$LAB/admission.yaml" <<YAML
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources: [{resource: pods, matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]}]
YAML
  start etcd --data-dir "$LAB/etcd" --unsafe-no-fsync --log-level warn
  start kube-apiserver --bind-address "$HUB" --advertise-address "$HUB" --service-cluster-ip-range "$SERVICE_RANGE" \
    --etcd-servers http://127.0.0.1:2379 --allow-privileged --authorization-mode Node,RBAC \
    --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement --admission-control-config-file "$LAB/admission.yaml" \
    --client-ca-file "$LAB/ca.crt" --tls-cert-file "$LAB/api.crt" --tls-private-key-file "$LAB/api.key" \
    --service-account-issuer https://lab.invalid --service-account-key-file "$LAB/accounts.crt" \
    --service-account-signing-key-file "$LAB/accounts.key" --kubelet-preferred-address-types InternalIP \
    --kubelet-certificate-authority "$LAB/ca.crt" --kubelet-client-certificate "$LAB/admin.crt" --kubelet-client-key "$LAB/admin.key"
  await kubectl get --raw /readyz
  local alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  start kube-scheduler "${alone[@]}"
  start kube-controller-manager "${alone[@]}" --root-ca-file "$LAB/ca.crt" \
    --service-account-private-key-file "$LAB/accounts.key" --flex-volume-plugin-dir "$LAB/flex"
  cat >"$LAB/Corefile" <<COREFILE
. {
  bind $HUB
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG lab
  }
}
COREFILE
  start coredns -conf "$LAB/Corefile"
}

# Imports and unpacks the images once, for all nodes.
unpack_images() {
  local archive containerd imports=()
  cat >"$LAB/containerd.toml" <<TOML
version = 2
root = "$LAB/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.grpc.v1.cri"]
TOML
  start containerd --config "$LAB/containerd.toml"
  containerd=$!
  await ctr version
  for archive in "$IMAGES"/*.tar; do
    ctr --namespace k8s.io images import "$archive" >/dev/null &
    imports+=($!)
  done
  wait_for_all "${imports[@]}"
  kill "$containerd"
  wait "$containerd"
}

make_node() {
  local folder=$LAB/node$1
  new_identity "node$1" "/O=system:nodes/CN=system:node:node$1" "IP:$(node_address "$1")"
  mkdir -p "$folder"/{cni,lib,log,security,tpm}
  # Layers never change, so the nodes share their files. Each needs its own copy of containerd's databases.
  cp --archive --link "$LAB/containerd" "$folder/lib"
  env --chdir "$LAB" cp --parents --remove-destination containerd/io.containerd.metadata.v1.bolt/meta.db \
    containerd/io.containerd.snapshotter.v1.overlayfs/metadata.db "$folder/lib"
}

lay_network
unpack_images &
unpacking=$!
start_control_plane
wait "$unpacking"
boots=()
for node in "${NODES[@]}"; do
  make_node "$node"
  "$here/power.sh" on "$node" &
  boots+=($!)
done
wait_for_all "${boots[@]}"
await kubectl get serviceaccount default
echo "the cluster is ready after $SECONDS s"
"$@"
