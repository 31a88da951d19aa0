#!/usr/bin/env bash
# Packs the Go SDK as `make go-sdk` left it, as the folder of a module proxy with the one version $1.
# The module holds compiled WebAssembly, which the repository does not, so `go get` cannot take it from git.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
module=$(sed -n 's/^module //p' "$checkout/client-sdk/go/go.mod")
version=v$1

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
files=$tree/quoth-go/$module/@v
mkdir -p "$files" "$tree/$module@$version" "$checkout/dist"
tar --create --directory "$checkout/client-sdk/go" --exclude '*_test.go' --exclude bench . |
  tar --extract --directory "$tree/$module@$version"
cp "$checkout/LICENSE" "$tree/$module@$version"

cd "$tree"
python3 -c '
import pathlib, sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for path in sorted(filter(pathlib.Path.is_file, pathlib.Path(sys.argv[2]).rglob("*"))):
        archive.write(path)
' "$files/$version.zip" "$module@$version"
cp "$module@$version/go.mod" "$files/$version.mod"
echo "{\"Version\": \"$version\"}" >"$files/$version.info"
echo "$version" >"$files/list"
tar --create --gzip --file "$checkout/dist/quoth-go-$1.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner quoth-go
