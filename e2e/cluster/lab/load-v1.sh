#!/usr/bin/env bash
# From the hub, puts the release of e2e/tests/fixtures/v1-cluster into the cluster, ready for `helm upgrade`.
# The cluster must have PersistentVolumes for the first node's /var/lib/log and /var/lib/store.
#   load-v1.sh FOLDER      FOLDER is made, as the administrator's .quoth
set -euo pipefail
admin=${1:?name a new folder} fixture=$(dirname "$0")/../../tests/fixtures/v1-cluster

# Git keeps neither owners nor private modes.
mkdir "$admin"
cp -r "$fixture/.quoth/." "$admin"
chmod -R go= "$admin"
cp -r "$fixture/volumes/." "${LAB:?run this under with-cluster.sh}/node1/lib"
chown -R 65532:65532 "$LAB"/node1/lib/{log/log,store/shards}

# Each object is applied in the name of its first writer, who then owns the same fields as in a real release.
apply_as() { kubectl apply --server-side --field-manager "$1" --selector "$2" --filename - >/dev/null; }

apply_as helm "" <"$fixture/crds.json"
kubectl wait --for condition=Established --filename "$fixture/crds.json" >/dev/null
apply_as kubectl-create 'app.kubernetes.io/managed-by!=Helm,!quoth.internal/dataset' <"$fixture/objects.json"
apply_as helm app.kubernetes.io/managed-by=Helm <"$fixture/objects.json"
owners=$(kubectl get datasets --namespace quoth --output 'jsonpath={range .items[*]}s/uid-of-{.metadata.name}/{.metadata.uid}/;{end}')
sed "$owners" "$fixture/objects.json" | apply_as quoth-operator quoth.internal/dataset
