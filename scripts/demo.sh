#!/usr/bin/env bash
# Looks a network vendor up privately, checks passwords against a breach list, and shows two lies being
# caught.
set -euo pipefail
PATH=$(cd "$(dirname "$0")/../bin" && pwd -P):$PATH
VENDORS=/usr/share/ieee-data/oui.csv
PASSWORDS=/usr/share/john/password.lst

scratch=$(mktemp -d)
started=()
trap 'kill "${started[@]}" 2>/dev/null; wait; rm -rf "$scratch"' EXIT
export QUOTH_CONFIG=$scratch/quoth.toml

say() { printf '\n== %s\n' "$*"; }

# Shows a command, runs it, and insists on its exit code.
run() {
  local expected=$1 code=0
  shift
  printf '$'
  printf ' %q' "$@"
  echo
  "$@" || code=$?
  [ "$code" = "$expected" ] || { echo "expected exit code $expected, not $code" >&2; exit 1; }
}

# Starts a program in the background and waits for its first line, which it leaves in $greeting.
start() {
  local pipe=$scratch/pipe${#started[@]}
  mkfifo "$pipe"
  "$@" >"$pipe" 2>>"$scratch/background.log" &
  started+=($!)
  read -r greeting <"$pipe" || { cat "$scratch/background.log" >&2; exit 1; }
}

say "Start a software TPM, an attester, the servers and a transparency log"
start quoth dev --dir "$scratch"
echo "$greeting"

say "Commit to a real file"
run 0 quoth publish "$VENDORS" --name vendors --key Assignment --value "Organization Name" \
  --duplicates first --wait

say "Ask who makes B8:27:EB devices. The server sees only ciphertext"
run 0 quoth get vendors B827EB --explain

say "Absence is proven too (exit code 1)"
run 1 quoth get vendors FFFFFF

say "Commit to a list of breached passwords, without revealing it"
grep -v '^#!comment' "$PASSWORDS" >"$scratch/breached.txt"
run 0 quoth publish "$scratch/breached.txt" --name breached --mode set --normalize exact --batch 10 --wait

say "Check three passwords. The server learns neither them nor the result"
printf '%s\n' trustno1 'correct horse battery staple' letmein >"$scratch/mine.txt"
run 0 quoth intersect breached "$scratch/mine.txt" --json --explain 2>&1 | tee "$scratch/matches"
[ "$(grep -c '"status":"found"' "$scratch/matches")" = 2 ]

# Writes tampered.toml, in which a server's URL is that of a dishonest proxy.
tamper_with() {
  local server
  server=$(sed -n "s/^$1 = \"\(.*\)\"/\1/p" "$QUOTH_CONFIG")
  start "$(dirname "$0")/../bin/support/quoth-tamper-proxy" "$server" "${@:2}"
  sed "s|$server|http://${greeting##* }|" "$QUOTH_CONFIG" >"$scratch/tampered.toml"
}

say "Ask for the vendor again, through a proxy that flips one bit of the reply (exit code 4)"
tamper_with pir
run 4 quoth get vendors B827EB --config "$scratch/tampered.toml"
echo "The reply was refused, and nothing was decrypted."

say "Check the passwords again. Root on the node says that none was breached, and has the TPM sign (exit code 4)"
tamper_with psi --as-root "$scratch"
run 4 quoth intersect breached "$scratch/mine.txt" --config "$scratch/tampered.toml" --save "$scratch/forged.bundle"

say "The TPM's signature is valid. The Merkle paths gave the forgery away, and a replay proves it (exit code 4)"
run 0 quoth verify "$scratch/forged.bundle"
run 4 quoth replay "$scratch/forged.bundle" | tee "$scratch/replayed"
grep -q '^WRONG ANSWER' "$scratch/replayed"
