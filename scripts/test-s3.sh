#!/usr/bin/env bash
# Publishes to a real S3 server, SeaweedFS, and serves from it. It all runs in a network namespace of
# its own, so the ports are free and nothing can leave the machine.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ "${1:-}" != inside ]; then
  exec timeout 300 unshare --map-root-user --net "$PWD/scripts/test-s3.sh" inside
fi
ip link set lo up
PATH=$PWD/bin:$PWD/.tools/seaweedfs/bin:$PATH

scratch=$(mktemp -d)
started=()
trap 'kill -KILL "${started[@]}" 2>/dev/null; wait 2>/dev/null; rm -rf "$scratch"' EXIT
cd "$scratch"
unset "${!AWS_@}" http_proxy https_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY all_proxy
export AWS_ACCESS_KEY_ID=publisher AWS_SECRET_ACCESS_KEY=not-a-real-secret
export AWS_ENDPOINT=http://127.0.0.1:8333 QUOTH_CONFIG=$scratch/dev/quoth.toml

passed=0
# Runs a command, and insists on its exit code and on some text in its output.
check() {
  local expected=$1 text=$2 code=0 said
  shift 2
  said=$("$@" 2>&1) || code=$?
  if [ "$code" != "$expected" ] || [[ $said != *"$text"* ]]; then
    printf 'FAILED: %s\nexpected exit code %s and "%s", got %s:\n%s\n' "$*" "$expected" "$text" "$code" "$said" >&2
    exit 1
  fi
  passed=$((passed + 1))
}

s3() {
  curl --silent --fail --aws-sigv4 aws:amz:us-east-1:s3 --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}

mkdir data
weed server -s3 -master.telemetry=false -ip=127.0.0.1 -dir=data -master.volumeSizeLimitMB=256 -volume.max=20 >weed.log 2>&1 &
started+=($!)
until s3 --request PUT "$AWS_ENDPOINT/shards" >/dev/null; do
  kill -0 "${started[0]}" || { cat weed.log >&2; exit 1; }
  sleep 0.5
done
mkfifo ready
quoth dev --dir dev --store s3://shards/some/prefix >ready 2>dev.log &
started+=($!)
read -r _ <ready

# Over 16 MiB, so that the upload has more than one part.
seq --format '%0127.0f' 0 199999 >records
printf 'apple\npear\n' >fruit
check 0 'published numbers version 1' quoth publish records --name numbers --record-size 128 --wait
check 0 "$(tail -n 1 records | base64 --wrap 0)" quoth get numbers 199999 --save bundle
check 0 'published fruit version 1' quoth publish fruit --name fruit --mode set --shards 2 --wait
check 0 pear quoth intersect fruit fruit
check 0 '<Key>some/prefix/' s3 "$AWS_ENDPOINT/shards"
check 1 '' test -e dev/store
check 0 'every signed reply is the right one' quoth replay bundle
check 0 unchanged quoth publish records --name numbers --record-size 128

echo plum >>fruit
check 0 'not published: line 3' quoth diff fruit fruit
check 3 s3://shards/some/prefix/ env AWS_SECRET_ACCESS_KEY=wrong quoth publish fruit --name fruit --mode set

# Version 1 dates from before the bucket kept old versions, and version 2 is stored twice.
root() { quoth log show dataset/people --last 1 --json | grep --only-matching '"root":"[0-9a-f]*' | cut --characters 9-; }
# Whether the bucket has a version, a delete marker or an unfinished upload whose name starts so.
holds() {
  local prefix="$AWS_ENDPOINT/shards?prefix=some%2Fprefix%2F$1" listed
  listed=$(s3 "$prefix&versions=" "$prefix&uploads=") || return 2
  [[ $listed == *'<Key>'* ]]
}
printf 'name,town\nann,Oslo\nbob,Rome\n' >people
check 0 'version 1' quoth publish people --name people --overlap 0
roots=("$(root)")
check 0 '' s3 --request PUT "$AWS_ENDPOINT/shards?versioning=" --header 'content-type: application/xml' \
  --data '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>'
echo cat,Lima >>people
check 0 'version 2' quoth publish people --name people --overlap 0
check 0 'version 3' quoth publish people --name people --overlap 0 --force
roots+=("$(root)")
echo dan,Kyiv >>people
check 0 'version 4' quoth publish people --name people --overlap 0
roots+=("$(root)")
# Deleting a shard by hand only hides it.
check 0 '' s3 --request DELETE "$AWS_ENDPOINT/shards/some/prefix/${roots[2]}.shard"
sed -i /ann/d people
check 0 'version 5' quoth publish people --name people --overlap 0 --wait
roots+=("$(printf '%064d' 1)")
check 0 UploadId s3 --request POST "$AWS_ENDPOINT/shards/some/prefix/${roots[3]}.shard?uploads="
check 0 '' s3 --request PUT "$AWS_ENDPOINT/shards/some/prefix/nested/$(printf '%064d' 1).shard" --data rows
# These files sort first, and push the shards off a listing's first page.
check 0 '' s3 --request PUT "$AWS_ENDPOINT/shards/some/prefix/-[1-1000]" --data rows
check 1 'in no manifest: left 1 unfinished upload' quoth prune people --dry-run
for root in "${roots[@]}"; do check 0 '' holds "$root"; done
check 0 'people version 3: deleted 1 shard' quoth prune people --orphans
for root in "${roots[@]}"; do check 1 '' holds "$root"; done
check 0 '' holds nested
check 0 'nothing to delete' quoth prune people --orphans
check 0 'published but not in the file' quoth diff people <(head -n 3 people)
check 0 'every signed reply is the right one' quoth replay bundle
check 2 'version 1 was pruned' quoth rollback people --to 1
check 3 s3://shards/some/prefix/ env AWS_SECRET_ACCESS_KEY=wrong quoth prune people

{ kill -KILL "${started[0]}" && wait "${started[0]}"; } 2>/dev/null || true
check 3 s3://shards/some/prefix/ quoth publish fruit --name fruit --mode set
check 0 '"version":1' quoth intersect fruit fruit --json
echo "s3: $passed passed, 0 failed"
