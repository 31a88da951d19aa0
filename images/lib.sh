# shellcheck shell=bash
# Functions that fill an image's root folder from this machine's files, and pack it with no daemon or registry.

# Copies files to the same paths in the root $1, following links.
add_files() {
  local root=$1
  shift
  env --chdir / cp --dereference --parents --recursive --preserve=mode,timestamps "${@#/}" "$root"
}

# Copies the shared libraries that the files need into the root $1.
add_libraries_of() {
  local root=$1 libraries
  shift
  # ldd fails on a static program, which needs nothing.
  mapfile -t libraries < <({ ldd "$@" 2>/dev/null || true; } | awk '/^\t.*\/.* \(0x/ { print $(NF - 1) }' | sort -u)
  [ ${#libraries[@]} = 0 ] || add_files "$root" "${libraries[@]}"
}

# Copies programs into /usr/bin of the root $1, with their libraries.
add_programs() {
  local root=$1
  shift
  install -D -t "$root/usr/bin" "$@"
  add_libraries_of "$root" "$@"
}

# Makes the root $1 afresh, with what any program expects to find.
new_root() {
  rm -rf "$1"
  mkdir -p "$1"/{etc,run,usr/bin} "$1/var/run"
  install -d -m 1777 "$1/tmp"
  printf '%s\n' root:x:0:0::/: nonroot:x:65532:65532::/: >"$1/etc/passwd"
  printf '%s\n' root:x:0: nonroot:x:65532: >"$1/etc/group"
}

# Writes the root $1 to the file $2 in the layout of `docker save`, under the tags that follow. COMMAND may hold its default command in JSON.
pack() {
  local root=$1 archive=$2 folder layer architecture tags
  shift 2
  folder=$(mktemp -d)
  tar -C "$root" --sort=name --owner=0 --group=0 --numeric-owner -cf "$folder/layer.tar" .
  layer=$(sha256sum <"$folder/layer.tar" | cut -d' ' -f1)
  architecture=$(dpkg --print-architecture)
  printf -v tags '"%s",' "$@"
  cat >"$folder/config.json" <<JSON
{"os": "linux", "architecture": "$architecture",
 "config": {"User": "65532", "Cmd": ${COMMAND:-null}, "Env": ["PATH=/usr/local/bin:/usr/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer"]}}
JSON
  echo "[{\"Config\": \"config.json\", \"Layers\": [\"layer.tar\"], \"RepoTags\": [${tags%,}]}]" >"$folder/manifest.json"
  tar -C "$folder" -cf "$archive" manifest.json config.json layer.tar
  rm -r "$folder"
}
