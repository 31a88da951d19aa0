#!/usr/bin/env bash
# Installs Quoth as docs/install.md says, in an empty folder, and makes a verified lookup with each part.
#   test-packages.sh archive curl wheel npm go jar   the files that `make dist` left
#   test-packages.sh clone pip cargo                 the last commit, from its file:// URL
# Any of them can be left out. Without the first, the servers are those in bin/.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
url=file://$checkout
# Kept, so that third-party crates are compiled once, but apart, or Cargo would take a clone's build for the checkout's.
CARGO_TARGET_DIR=$(cd "$checkout" && realpath -m "${CARGO_TARGET_DIR:-target}/installs")
export CARGO_TARGET_DIR
unset QUOTH_CONFIG PYTHONPATH

scratch=$(mktemp -d)
dev=
trap '[ -z "$dev" ] || kill "$dev"; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$checkout/examples" .

# Runs a command, and insists that it prints each line of $1.
expect() {
  local wanted=$1 printed line
  shift
  printed=$("$@")
  while read -r line; do
    grep -qF -- "$line" <<<"$printed" || { printf '%s printed no "%s":\n%s\n' "$*" "$line" "$printed" >&2; exit 1; }
  done <<<"$wanted"
}

# Checks the programs under the prefix $1, and leaves them running.
check_programs() {
  local program
  for program in "$checkout"/bin/quoth*; do
    test -x "$1/bin/${program##*/}"
  done
  test -s "$1/libexec/quoth/web/index.html"
  test -s "$1/libexec/quoth/tpm-makers.pem"
  # shellcheck disable=SC2016
  expect intersect bash -c 'source "$0"; COMP_WORDS=(quoth inter) COMP_CWORD=1; _quoth quoth inter quoth; echo "${COMPREPLY[@]}"' \
    "$1/share/bash-completion/completions/quoth"
  serve "$1"
}

serve() {
  local greeting
  PATH=$1/bin:$PATH
  mkfifo ready
  "$1/bin/quoth" dev >ready 2>dev.log &
  dev=$!
  read -r greeting <ready || { cat dev.log >&2; exit 1; }
  echo "$greeting"
  examples/publish.sh >publish.log 2>&1 || { cat publish.log >&2; exit 1; }
  expect '"status":"found","value":"https","version":1,"level":"dev"' quoth get ports 443 --json
}

check_example() {
  expect $'port 443 is https\nverified: version 1, level dev\nletmein: found' "$@"
}

# $1 is what pip installs.
check_python() {
  python3 -m venv --clear venv
  venv/bin/pip install --quiet --disable-pip-version-check "$1"
  check_example venv/bin/python examples/python/lookup.py
  "$checkout/.venv/bin/mypy" --strict --no-error-summary --python-executable venv/bin/python examples/python
}

# Does what the README in client-sdk/$1 says, in an empty folder: saves the files that it shows, and runs its commands.
follow_readme() (
  export QUOTH_CONFIG=$scratch/.quoth/quoth.toml DIST=$checkout/dist
  mkdir "$1" && cd "$1" || exit
  # shellcheck disable=SC2016
  awk -F'`' '
    /^Save this as/ { file = $2 }
    /^```$/ { if (inside == "file") print "END"; inside = file = "" }
    inside { print }
    /^```sh/ { inside = "commands" }
    /^```[a-z]/ && file { inside = "file"; print "install -D -m 644 /dev/stdin " file " <<\"END\"" }
  ' "$checkout/client-sdk/$1/README.md" >"../$1.sh"
  bash -eu "../$1.sh"
)

# The path of the file in dist/ whose name matches $1, once its checksum holds.
released() {
  local line
  line=$(grep " $1\$" "$checkout/dist/SHA256SUMS") &&
    (cd "$checkout/dist" && sha256sum --check --quiet <<<"$line" >&2) &&
    echo "$checkout/dist/${line##* }"
}

for part in "${@:?name the parts to test}"; do
  echo "== $part"
  [[ -n $dev || $part =~ archive|clone ]] || serve "$checkout"
  case $part in
    archive)
      file=$(released 'quoth-.*-linux-.*\.tar\.gz')
      mkdir unpacked
      tar --extract --file "$file" --directory unpacked --strip-components 1
      check_programs "$scratch/unpacked"
      ;;
    curl)
      expect $'"status":"found","value":"https"\n"key":"letmein","status":"found"' follow_readme proxy
      ;;
    wheel)
      file=$(released 'quoth-.*\.whl')
      check_python "${file}[seal]"
      expect https venv/bin/python -c \
        'import quoth; print(quoth.Client.from_config(pir_engine="seal").get("ports", 443).value)'
      ;;
    npm)
      file=$(released 'quoth-client-.*\.tgz')
      echo '{}' >package.json
      npm install --silent --no-audit --no-fund "$file"
      check_example node examples/js/lookup.mjs
      ;;
    go)
      released 'quoth-go-.*\.tar\.gz' >/dev/null
      # A cache of its own, since the usual one may hold another build under the same version.
      GOMODCACHE=$scratch/modules GOFLAGS="-modcacherw -trimpath $(go env GOFLAGS)" CGO_ENABLED=0 \
        expect $'https verified at level dev\nletmein found' follow_readme go
      check_example env QUOTH_CONFIG="$scratch/.quoth/quoth.toml" CGO_ENABLED=0 go -C "$checkout/client-sdk/go" run -trimpath ./example
      ;;
    jar)
      file=$(released 'quoth-client-.*\.jar')
      expect $'https verified at level DEV\nletmein FOUND' follow_readme jvm
      check_example java --class-path "$file" "$checkout/client-sdk/jvm/example/Lookup.java"
      ;;
    clone)
      git clone --quiet "$url" quoth
      make --silent -C quoth install PREFIX="$scratch/installed"
      rm -rf quoth
      check_programs "$scratch/installed"
      ;;
    pip)
      check_python "git+$url#subdirectory=client-sdk/python"
      ;;
    cargo)
      cargo new --quiet --vcs none app
      cp examples/rust/src/main.rs app/src
      # Only so that the versions are those which are compiled already.
      cp "$checkout/Cargo.lock" app
      cargo add --quiet --manifest-path app/Cargo.toml quoth-client --git "$url"
      cargo add --quiet --manifest-path app/Cargo.toml tokio --features macros,rt-multi-thread
      check_example cargo run --quiet --release --manifest-path app/Cargo.toml
      ;;
    *)
      echo "There is no part $part." >&2
      exit 2
      ;;
  esac
  echo "$part made a verified lookup"
done
