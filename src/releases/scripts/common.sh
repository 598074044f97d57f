# shellcheck shell=sh disable=SC2034
# What the pod's scripts share. Under .doks-nginx, a volume has:
#
#   kept/ID/            a folder's release: its manifest, its files/, and the mark `complete` once they are checked
#   releases/ID.SUFFIX  each tree of files that may be in the site's root. A published file is a hard link to one of theirs
#   current, previous   links to the tree that is served, and to the one with the assets that linger
#   applied             a link whose text is the epoch and the sequence number of the last step taken
#   displaced/          what someone had put or edited under a name of the site's
export LC_ALL=C
scripts=/etc/doks-nginx
root=/usr/share/nginx/html
state=$root/.doks-nginx
work=/dev/shm/work

# A published file's mtime is the first 30 bits of its hash. So nginx's ETag follows the bytes and is the same on every
# pod, a listing tells which files differ without reading them, and any later date shows an edit.
edits_begin=/dev/shm/edits-begin
[ -f $edits_begin ] || touch -d @$((1 << 30)) $edits_begin
date_by_hash() { # HASH FILE
  touch -d "@$((0x${1%"${1#????????}"} / 4))" "$2"
}

release_at() { # LINK
  [ -d "$state/$1" ] || return 0
  name=$(readlink "$state/$1") || return 0
  name=${name#releases/}
  echo "${name%.*}"
}

# The pod's own loop and `pulumi up` may both be at work. A lock whose process is gone is broken.
lock() {
  until ln -s $$ /dev/shm/lock 2>/dev/null; do
    if holder=$(readlink /dev/shm/lock) && ! kill -0 "$holder" 2>/dev/null; then rm -f /dev/shm/lock; else sleep 0.1; fi
  done
  rm -rf $work
  mkdir -p $work "$state"
}
unlock() {
  [ "$(readlink /dev/shm/lock)" != $$ ] || rm -rf $work /dev/shm/lock
}

# For a background loop. A `sleep` that outlives the script must not hold its output open.
pause() { sleep "$1" >/dev/null 2>&1 3>&-; }

# Prints both outputs of a command. They go by way of a file, since busybox's `timeout` would hold a pipe open for a second more.
within() { # SECONDS COMMAND...
  printed=$(mktemp /dev/shm/printed.XXXXXX)
  ended=0
  timeout "$@" </dev/null >"$printed" 2>&1 3>&- || ended=$?
  cat "$printed"
  rm "$printed"
  return $ended
}

# A list has one path to a line. A line break in a name stands there as ASCII's unit separator, which no name may have.
as_list() { tr '\0\n' '\n\037'; }
paths_in() { # FOLDER FIND-ARGUMENT...
  (cd "$1" && shift && find . -mindepth 1 "$@" -print0) | as_list
}

# Runs a command on the paths of a list, many at a time. xargs would do, but busybox 1.35's garbles long lists.
in_batches() (
  batches=$(mktemp -d $work/batches.XXXXXX)
  awk -v folder="$batches" 'NR % 500 == 1 { close(batch); batch = sprintf("%s/%07d", folder, NR) } { print > batch }'
  for batch in "$batches"/*; do
    [ -f "$batch" ] || break
    (
      IFS=$(printf '\037')
      set -f
      # shellcheck disable=SC2046 # Split at the separators, and only there.
      set -- "$@" $(tr '\n\037' '\037\n' <"$batch")
      set +f
      unset IFS
      "$@"
    )
  done
  rm -r "$batches"
)

link_into() { # FOLDER PATH...
  folder=$1
  shift
  mkdir -p "$folder"
  cp -lf --parents "$@" "$folder"
}

# The kept releases that nothing serves, with the oldest first.
spare_releases() {
  # shellcheck disable=SC2045 # The names are ids.
  for id in $(ls -tr "$state/kept" 2>/dev/null); do [ -L "$state/releases/$id.kept" ] || echo "$id"; done
}
prune() { rm -rf "$state/kept/$1/complete" "$state/kept/$1"; }
