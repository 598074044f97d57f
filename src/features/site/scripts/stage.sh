# shellcheck shell=sh disable=SC2154
# Stages a release: collects in kept/ID/files each file that the site's root lacks, without serving it yet. A file is
# linked from another release, unpacked from an upload, or fetched from another pod. This also repairs a served release.
incoming=$state/incoming
# Below this many files, fetching each is quicker than fetching an archive that may hold the whole site.
WORTH_AN_ARCHIVE=100

select_release() { # RELEASE RULES
  release=$1 release_rules=$2
  kept=$state/kept/$1
  lists=$state/staging/$1
}
is_staged() { [ -f "$kept/complete" ] && [ ! -s "$lists/lacking" ] && has_rules "$release_rules"; }
# A release that was once complete may go live with files that someone has edited, if no peer has the originals.
is_usable() {
  [ -f "$kept/complete" ] && has_rules "$release_rules" &&
    { [ ! -s "$lists/lacking" ] || [ -z "$(lines_where "$kept/files" 0 <"$lists/arriving" | head -n 1)" ]; }
}

note_lacking() { lines_lacking_in "$kept/files" <"$lists/needed" >"$lists/lacking"; }
link_what_is_there() { link_into "$@" 2>/dev/null || true; }
link_lacking_from() { # FOLDER MANIFEST
  [ -s "$lists/lacking" ] && [ -d "$1" ] && [ -f "$2" ] || return 0
  lines_also_in "$lists/lacking" <"$2" | paths_of >"$work/shared"
  [ -s "$work/shared" ] || return 0
  (cd "$1" && in_batches link_what_is_there "$kept/files") <"$work/shared"
  note_lacking
}

# Deletes unserved releases until the volume has room. During a rollback, the last published release is spared.
make_room() { # KILOBYTES INODES
  find "$state/kept" -maxdepth 2 -name archive.tar.gz ! -path "$kept/*" -exec rm -f {} + 2>/dev/null || true
  if has_room "$1" "$2"; then return; fi
  for spare in $(
    read_target "$(cat /dev/shm/target 2>/dev/null)"
    undo=none
    [ ! -f "$kept/complete" ] || undo=${published:-none}
    spare_releases "$keep" | grep -vxF -e "$release" -e "$undo"
  ); do
    prune "$spare"
    if has_room "$1" "$2"; then return; fi
  done
  : >/dev/shm/full
  echo "the volume is full: raise web.storage"
  exit 1
}

is_new_folder() { [ ! -d "$base/$1" ]; }
count_new_folders() { # FOLDER LINES
  base=$1
  paths_of <"$2" | folders_of | select_paths is_new_folder | wc -l
}
# Frees space for the release. A new file counts twice (archive and unpacked), and a directory once in each tree.
make_room_to_go_live() {
  folders=$(($(count_new_folders "$kept/files" "$lists/needed") + 2 * $(count_new_folders "$root" "$lists/needed")))
  folders=$((folders + $(count_new_folders "$state/kept/$served/files" "$lists/leaving")))
  kilobytes=$(awk '{ sum += int($2 / 1024) + 4 * int(($2 + 4095) / 4096) + length($0) / 256 } END { printf "%d", sum }' "$lists/lacking")
  make_room $((kilobytes + 4 * folders + 64)) $(($(wc -l <"$lists/lacking") + folders + 8))
}

# Stores a received manifest, after checking that its hash starts with the release's id.
adopt_manifest() { # FILE
  [ "$(hash_of "$1" "$release")" = "$release" ] || { echo "the manifest did not arrive intact"; return 1; }
  mkdir -p "$kept"
  mv "$1" "$kept/manifest"
}
adopt_rules() { # FILE
  [ "$(hash_of "$1" "$release_rules")" = "$release_rules" ] || { echo "the rules did not arrive intact"; return 1; }
  mkdir -p "$state/rules"
  mv "$1" "$state/rules/$release_rules"
}

# Verifies the staged files' hashes. A file that fails gets the current time as its mtime, which marks it as edited.
check_files() {
  lines_where "$kept/files" 1 ! -newer "$edits_begin" <"$lists/needed" >"$work/unchecked"
  [ ! -s "$work/unchecked" ] ||
    paths_of <"$work/unchecked" | (cd "$kept/files" && in_batches sha256sum) | grep -oE '^\\?[0-9a-f]{64}' >"$work/hashes" || true
  awk -v hashes="$work/hashes" '(getline hash < hashes) < 1 || substr(hash, length(hash) - 63) != $1' "$work/unchecked" >"$work/wrong"
  if [ -s "$work/wrong" ]; then
    echo "the file $(head -n 1 "$work/wrong" | paths_of) does not have the hash that the release gives it"
    paths_of <"$work/wrong" | (cd "$kept/files" && in_batches touch)
    note_lacking
  fi
  [ -s "$lists/lacking" ] || [ -f "$kept/complete" ] || { sync -f "$state" && : >"$kept/complete"; }
}

# Diffs the release's manifest against the served one, into the lists `arriving`, `leaving` and `needed` (arriving or
# damaged files). It returns 1, having written nothing, if the release is already served and intact.
list_changes() {
  rm -rf "$lists"
  lines_lacking_in "$root" <"$served_manifest" >"$work/damaged"
  [ "$release" != "$served" ] || [ -s "$work/damaged" ] || return 1
  # shellcheck disable=SC2016 # Both manifests are sorted, so awk holds neither in memory.
  compare='function advance() { more = (getline old < served) > 0 && old !~ /^rules/ }
    BEGIN { advance() }
    more && old == $0 "" { advance(); next }
    $1 == "rules" { next }
    { for (; more && old < $0 ""; advance()) print old > leaving; if (more && old == $0 "") advance(); else print }
    END { for (; more; advance()) print old > leaving }'
  make_room 64 8
  if ! { mkdir -p "$lists" && : >"$lists/leaving" &&
    awk -v served="$served_manifest" -v leaving="$lists/leaving" "$compare" "$kept/manifest" >"$lists/arriving" &&
    { cat "$lists/arriving" && lines_also_in "$work/damaged" <"$kept/manifest"; } >"$lists/needed" && note_lacking; }; then
    # The disk is full. Delete the lists, because a truncated one would look like a release with fewer changes.
    rm -rf "$lists"
    : >/dev/shm/full
    echo "the volume is full: raise web.storage"
    exit 1
  fi
}

# Collects the release's files that the volume already has, from the served release and from the kept ones.
gather() {
  list_changes || { [ -f "$kept/complete" ] || : >"$kept/complete"; return 0; }
  link_lacking_from "$state/current" "$served_manifest"
  for other in "$state"/kept/*; do
    [ "$other" = "$kept" ] || link_lacking_from "$other/files" "$other/manifest"
  done
  make_room_to_go_live
  check_files
}

# Unpacks an archive, and keeps it for other pods to fetch. tar replaces a file, so it never edits a hard-linked copy.
unpack() { # ARCHIVE
  mv "$1" "$kept/archive.tar.gz"
  mkdir -p "$kept/files"
  tar -xzf "$kept/archive.tar.gz" -C "$kept/files" || rm "$kept/archive.tar.gz"
  note_lacking
  check_files
}

# Prints the site's pod IPs in random order. It needs `getent ahostsv4` or nslookup: Alpine's `getent hosts` prints one.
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

# A deleted peer loses its network while the connection is still open, so a download from it would hang for ever.
# This function stops a download that makes no progress, because not every busybox has a wget with a timeout.
unless_stalled() {
  (
    while before=$(du -ak "$incoming" "$kept" 2>&1 | sha256sum) && pause 5; do
      [ "$(du -ak "$incoming" "$kept" 2>&1 | sha256sum)" != "$before" ] || break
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
    file=$kept/files/${rest#* }
    [ -d "${file%/*}" ] || mkdir -p "${file%/*}"
    if [ -f "$work/gave-up" ] || ! download "$url/files/${rest%% *}" "$incoming/file"; then
      : >"$work/gave-up"
      return 0
    fi
    date_by_hash "${line%% *}" "$incoming/file"
    mv -f "$incoming/file" "$file"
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
    }' "$lists/lacking" | in_batches download_files
}

fetch_from() { # PEER
  url=http://$1:8082/kept/$release
  exists "$url/complete" || return 0
  echo "fetching the site from $1"
  make_room 1024 8
  mkdir -p "$incoming" "$kept"
  if ! has_rules "$release_rules"; then
    unless_stalled download "http://$1:8082/rules/$release_rules" "$incoming/rules" && adopt_rules "$incoming/rules" || return 0
  fi
  if [ ! -f "$kept/manifest" ]; then
    unless_stalled download "$url/manifest" "$incoming/manifest" && adopt_manifest "$incoming/manifest" || return 0
    gather
  fi
  if is_staged; then return; fi
  if [ "$(wc -l <"$lists/lacking")" -gt $WORTH_AN_ARCHIVE ] && exists "$url/archive.tar.gz"; then
    unless_stalled download "$url/archive.tar.gz" "$incoming/archive" || return 0
    unpack "$incoming/archive"
    if is_staged; then return; fi
  fi
  unless_stalled download_lacking
  note_lacking
  check_files
}

# Stages a release from the volume and the peers. It fails if the release was never complete on this volume, or if its
# rules, or a file that it adds or changes, are still missing.
stage() { # RELEASE RULES
  select_release "$1" "$2"
  if [ -f "$kept/manifest" ]; then gather; fi
  is_staged || for peer in $(peers); do
    is_staged || fetch_from "$peer"
  done
  rm -rf "$incoming"
  is_usable
}
