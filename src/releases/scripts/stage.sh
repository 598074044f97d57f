# shellcheck shell=sh disable=SC2154
# Assembles a release in $kept, beside the site that is served. Its manifest has a line "HASH SIZE ./PATH" for each file,
# in byte order. A file is linked from another release, unpacked from what `pulumi up` sent, or fetched from a peer.
incoming=$state/incoming
# Below this many files, fetching each is quicker than fetching an archive that may hold the whole site.
WORTH_AN_ARCHIVE=100

select_release() {
  release=$1
  kept=$state/kept/$1
}
is_staged() { [ -f "$kept/complete" ] && [ ! -s "$kept/lacking" ]; }
paths_of() { cut -d ' ' -f 3-; }

# Of the manifest's lines on standard input, those whose file the folder has (1) or lacks (0). An edited one is lacking.
lines_where() { # FOLDER 1|0
  paths_in "$1" -type f ! -newer "$edits_begin" >"$work/present"
  awk -v list="$work/present" -v wanted="$2" '
    BEGIN { while ((getline path < list) > 0) present[path] }
    (substr($0, index($0, " ./") + 1) in present) == wanted'
}
# The same for another manifest. Both are sorted, so neither is held in memory.
lines_also_in() { # MANIFEST 1|0
  awk -v other="$1" -v wanted="$2" '{ while (line "" < $0 "" && (getline line < other) > 0); } (line "" == $0 "") == wanted'
}
note_lacking() { lines_where "$kept/files" 0 <"$kept/manifest" >"$kept/lacking"; }

link_what_is_there() { link_into "$kept/files" "$@" 2>/dev/null || true; }
link_from() { # FOLDER LINES
  [ -s "$2" ] || return 0
  paths_of <"$2" | (cd "$1" && in_batches link_what_is_there)
  note_lacking
}

has_room() { # KILOBYTES INODES
  # Not every file system counts its inodes.
  df -Pk "$root" | awk -v least="$1" 'NR == 2 && $4 < least { exit 1 }' &&
    df -Pi "$root" | awk -v least="$2" 'NR == 2 && $2 > 0 && $4 < least { exit 1 }'
}
make_room() { # KILOBYTES INODES
  find "$state/kept" -maxdepth 2 -name archive.tar.gz ! -path "$kept/*" -exec rm -f {} + 2>/dev/null || true
  for spare in $(spare_releases); do
    if has_room "$1" "$2"; then return; fi
    [ "$spare" = "$release" ] || prune "$spare"
  done
  has_room "$1" "$2" || { echo "the volume is full: raise web.storage"; exit 1; }
}
# Each file is there twice for a while: in the archive, and unpacked.
make_room_for_lacking() {
  make_room "$(awk '{ sum += int($2 / 1024) + 4 * int(($2 + 4095) / 4096) } END { printf "%d", sum + 256 }' "$kept/lacking")" "$(wc -l <"$kept/lacking")"
}

# A release's id is the start of its manifest's hash.
adopt_manifest() { # FILE
  [ "$(sha256sum <"$1" | cut -c 1-12)" = "$release" ] || { echo "the manifest did not arrive intact"; return 1; }
  mkdir -p "$kept/files"
  mv "$1" "$kept/manifest"
}

# Hashes the files that are about to go live, and those that have just come in. A wrong one is dated as edited.
check_if_whole() {
  [ ! -s "$kept/lacking" ] || return 0
  live=$state/kept/$(release_at current)/manifest
  [ -f "$live" ] || live=/dev/null
  { lines_also_in "$live" 0 <"$kept/manifest" && lines_also_in "$live" 1 <"$1"; } >"$work/unchecked"
  paths_of <"$work/unchecked" | (cd "$kept/files" && in_batches sha256sum) | grep -oE '^\\?[0-9a-f]{64}' >"$work/hashes" || true
  awk -v hashes="$work/hashes" '(getline hash < hashes) < 1 || substr(hash, length(hash) - 63) != $1' "$work/unchecked" >"$work/wrong"
  if [ -s "$work/wrong" ]; then
    echo "$(head -n 1 "$work/wrong" | paths_of) does not have the hash that the release gives it"
    paths_of <"$work/wrong" | (cd "$kept/files" && in_batches touch)
    note_lacking
  elif [ ! -f "$kept/complete" ]; then
    sync -f "$state"
    : >"$kept/complete"
  fi
}

# From the releases that the volume has, the live one first.
gather() {
  note_lacking
  for other in "$state/kept/$(release_at current)" "$state"/kept/*; do
    [ -s "$kept/lacking" ] || break
    [ "$other" != "$kept" ] && [ -f "$other/manifest" ] || continue
    lines_also_in "$other/manifest" 1 <"$kept/lacking" >"$work/shared"
    link_from "$other/files" "$work/shared"
  done
  check_if_whole /dev/null
}

clear_incoming() { rm -rf "$incoming" && mkdir "$incoming"; }
take_incoming() {
  lines_where "$incoming" 1 <"$kept/lacking" >"$work/arrived"
  link_from "$incoming" "$work/arrived"
  clear_incoming
  check_if_whole "$work/arrived"
}

# The archive stays for the peers, until the next release.
unpack() { # ARCHIVE
  mv "$1" "$kept/archive.tar.gz"
  clear_incoming
  if tar -xzf "$kept/archive.tar.gz" -C "$incoming"; then take_incoming; else rm -rf "$kept/archive.tar.gz" "$incoming"; fi
}

# The Debian and Alpine builds of the nginx image have different tools. Alpine's `getent hosts` prints only one address.
peers() {
  { within 3 getent ahostsv4 "$PEERS" || within 3 nslookup -type=a "$PEERS." | sed -n '/^Name/,$p'; } |
    grep -oE '[0-9]+(\.[0-9]+){3}' | sort -u | shuf
}
if command -v curl >/dev/null; then
  exists() { within 2 curl -fsI "$1" >/dev/null; }
  start_download() { exec curl -gfsS -o "$2" "$1"; }
else
  exists() { within 2 wget -q --spider "$1" >/dev/null; }
  start_download() { exec wget -q -O "$2" "$1"; }
fi

download() { # URL FILE
  start_download "$1" "$2" &
  echo $! >"$work/client"
  wait $!
}

# A peer that is deleted loses its network with the connection still open, so no end ever arrives.
# This watches what comes in, since not every build of busybox has a wget with a time limit.
unless_stalled() {
  (
    while before=$(du -ak "$incoming" | sha256sum) && pause 5; do
      [ "$(du -ak "$incoming" | sha256sum)" != "$before" ] || break
    done 2>/dev/null
    echo "the peer has stopped sending"
    kill "$(cat "$work/client")"
  ) &
  watchdog=$!
  outcome=0
  "$@" || outcome=$?
  kill $watchdog 2>/dev/null
  return $outcome
}

download_files() { # "HASH ENCODED-PATH PATH"...
  for line; do
    rest=${line#* }
    file=$incoming/${rest#* }
    [ -d "${file%/*}" ] || mkdir -p "${file%/*}"
    if [ -f "$work/gave-up" ] || ! download "$url/files/${rest%% *}" "$file"; then
      : >"$work/gave-up"
      return 0
    fi
    date_by_hash "${line%% *}" "$file"
  done
}
download_lacking() {
  rm -f "$work/gave-up"
  awk 'BEGIN { for (code = 1; code < 256; code++) encoded[sprintf("%c", code)] = sprintf("%%%02X", code == 31 ? 10 : code) }
    {
      url = path = substr($0, index($0, " ./") + 3)
      if (path ~ /[^A-Za-z0-9._\/-]/) {
        url = ""
        for (at = 1; at <= length(path); at++) url = url encoded[substr(path, at, 1)]
      }
      print $1, url, path
    }' "$kept/lacking" | in_batches download_files
}

fetch_from() { # PEER
  url=http://$1:8082/kept/$release
  exists "$url/complete" || return 0
  echo "fetching the site from $1"
  if [ ! -f "$kept/manifest" ]; then
    make_room 256 8
    clear_incoming
    unless_stalled download "$url/manifest" "$incoming/manifest" && adopt_manifest "$incoming/manifest" || return 0
    gather
  fi
  if is_staged; then return; fi
  make_room_for_lacking
  clear_incoming
  if [ "$(wc -l <"$kept/lacking")" -gt $WORTH_AN_ARCHIVE ] && exists "$url/archive.tar.gz"; then
    unless_stalled download "$url/archive.tar.gz" "$incoming/archive" || return 0
    unpack "$incoming/archive"
    if is_staged; then return; fi
  fi
  unless_stalled download_lacking
  take_incoming
}

# From what the volume and the peers have. Fails if that is not enough.
stage() { # RELEASE
  select_release "$1"
  if [ -f "$kept/manifest" ]; then gather; fi
  is_staged || for peer in $(peers); do
    is_staged || fetch_from "$peer"
  done
  rm -rf "$incoming"
  is_staged
}
