# shellcheck shell=bash disable=SC2034
# What the cluster's scripts agree on. LAB is its scratch folder.

NODES=(1 2 3)
HUB=10.200.0.1
POD_RANGE=10.244.0.0/16
SERVICE_RANGE=10.96.0.0/16

node_address() { echo "10.200.0.1$1"; }
node_pods() { echo "10.244.$1.0/24"; }

fail() {
  echo "$*" >&2
  exit 1
}

# Tries a command for two minutes.
await() {
  local deadline=$((SECONDS + 120))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; return 1; }
    sleep 0.3
  done
}

# Waits for each of these background jobs, and fails if one does.
wait_for_all() {
  local job
  for job in "$@"; do wait "$job" || return; done
}
