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
  ip link add hub up type bridge
  ip address add "$HUB/24" dev hub
  [ ! -e /proc/sys/net/bridge ] || echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables
  for node in "${NODES[@]}"; do
    ip netns add "node$node"
    ip link add "to-node$node" master hub up type veth peer name eth0 netns "node$node"
    ip route add "$(node_pods "$node")" via "$(node_address "$node")"
  done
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
  start etcd --data-dir "$LAB/etcd" --unsafe-no-fsync --log-level warn
  start kube-apiserver --bind-address "$HUB" --advertise-address "$HUB" --service-cluster-ip-range "$SERVICE_RANGE" \
    --etcd-servers http://127.0.0.1:2379 --allow-privileged --authorization-mode Node,RBAC \
    --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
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

start_node() {
  new_identity "node$1" "/O=system:nodes/CN=system:node:node$1" "IP:$(node_address "$1")"
  (
    descend_into_cgroup "node$1"
    exec nsenter --net="/run/netns/node$1" unshare --mount --uts --cgroup --pid --fork --mount-proc "$here/node.sh" "$1"
  ) &>"$LAB/node$1.log" &
}

lay_network
start_control_plane
for node in "${NODES[@]}"; do start_node "$node"; done
for node in "${NODES[@]}"; do
  await kubectl wait "node/node$node" --for condition=Ready --timeout 1s || { tail -n 20 "$LAB/node$node.log" "$LAB/node$node"/*.log >&2; exit 1; }
done
await kubectl get serviceaccount default
echo "the cluster is ready after $SECONDS s"
"$@"
