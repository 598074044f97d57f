# shellcheck shell=sh disable=SC2034
# The pod's scripts share these functions. Under .doks-nginx, a volume has:
#
#   served        a link whose text is the id of the release that the site's root holds
#   current/      a hard link to each published file in the site's root, which tells it from a user's file
#   extra         the paths in current/ that the served release may lack: files added for the next, or to be dropped
#   kept/ID/      a release: its manifest, the files/ that differ from the served one's, and the flag file `complete`
#   staging/ID/   the lists of what a release changes, from the time that it is staged until it is served
#   rules/HASH    a release's _redirects and _headers, compiled and as their source
#   applied       a link whose text is the last applied version of the ConfigMap doks-nginx-live, as EPOCH.SEQUENCE
#   displaced/    files that someone had added or edited under one of the site's names
#
# A manifest has a line "HASH SIZE ./PATH" for each file, in byte order. With rules, its last line is "rules HASH".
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

read_served() {
  served=$(readlink "$state/served") || served=''
  served_manifest=$state/kept/$served/manifest
  [ -f "$served_manifest" ] || served_manifest=/dev/null
}

# Prints the release id in a symlink. `current` and `previous` are symlinks only on an earlier program version's volume.
release_at() { # LINK
  [ -d "$state/$1" ] || return 0
  name=$(readlink "$state/$1") || return 0
  name=${name#releases/}
  echo "${name%.*}"
}

# Locks the volume, so that start.sh's loops and `pulumi up` never change it at once. A dead process's lock is removed.
lock() {
  until ln -s $$ /dev/shm/lock 2>/dev/null; do
    if holder=$(readlink /dev/shm/lock) && ! kill -0 "$holder" 2>/dev/null; then rm -f /dev/shm/lock; else sleep 0.1; fi
  done
  rm -rf $work
  mkdir -p $work "$state"
  read_served
}
unlock() {
  [ "$(readlink /dev/shm/lock)" != $$ ] || rm -rf $work /dev/shm/lock
}

# Sleeps with its output closed. A plain background `sleep` would outlive the script and keep the exec stream open.
pause() { sleep "$1" >/dev/null 2>&1 3>&-; }

# Runs a command with a timeout and prints its output through a file, since busybox's `timeout` keeps a pipe open.
within() { # SECONDS COMMAND...
  printed=$(mktemp /dev/shm/printed.XXXXXX)
  ended=0
  timeout "$@" </dev/null >"$printed" 2>&1 3>&- || ended=$?
  cat "$printed"
  rm "$printed"
  return $ended
}

# Converts NUL-separated paths to one per line. A newline in a name becomes \037, which no file name may contain.
as_list() { tr '\0\n' '\n\037'; }
paths_in() { # FOLDER FIND-ARGUMENT...
  (cd "$1" && shift && find . -mindepth 1 "$@" -print0) | as_list
}

# Runs a command on the paths of a list in batches. xargs is not used, because busybox 1.35's garbles long lists.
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

paths_of() { cut -d ' ' -f 3-; }
# Prints every folder above the listed paths, each before those inside it.
folders_of() { awk '{ while (sub(/\/[^\/]*$/, "") && $0 != "." && !seen[$0]++) print }' | sort; }

# Prints the paths that pass a test. A site may have 100,000 files, so no test starts a process.
print_if() { # TEST PATH...
  check=$1
  shift
  for path; do if "$check" "$path"; then printf '%s\0' "$path"; fi; done
}
select_paths() { in_batches print_if "$1" | as_list; }

# Prints the lines of stdin that FILE has too. FILE is held in memory, so it should be the shorter list.
lines_also_in() { # FILE
  [ ! -s "$1" ] || awk -v list="$1" 'BEGIN { while ((getline line < list) > 0) listed[line] } $0 in listed'
}

# Filters the manifest lines on stdin, keeping those whose file is in FOLDER (1) or is missing from it (0).
lines_where() { # FOLDER 1|0 FIND-ARGUMENT...
  present=$(mktemp /dev/shm/present.XXXXXX)
  (folder=$1 && shift 2 && [ ! -d "$folder" ] || paths_in "$folder" -path ./.doks-nginx -prune -o -type f "$@") >"$present"
  awk -v list="$present" -v wanted="$2" '
    BEGIN { while ((getline path < list) > 0) present[path] }
    $1 != "rules" && (substr($0, index($0, " ./") + 1) in present) == wanted'
  rm "$present"
}
lines_lacking_in() { lines_where "$1" 0 ! -newer "$edits_begin"; }

# Parses the `target` line of the ConfigMap doks-nginx-live, which targetOf in releases/live.ts writes.
read_target() { # LINE
  read -r mark step to settings from lingering outgoing_settings outgoing keep outgoing_rules lingers_until published details <<END
$1
END
}

# Prints the unserved releases in the order to delete them: first those that are not among IDS, then the oldest.
spare_releases() { # IDS, WITH THE NEWEST FIRST
  unlisted=$(for id in "$state"/kept/*; do case ,$1, in *",${id##*/},"*) ;; *) echo "${id##*/}" ;; esac; done)
  for id in $unlisted $(echo "$1" | awk -F , '{ for (at = NF; at > 0; at--) print $at }'); do
    [ ! -d "$state/kept/$id" ] || [ "$id" = "$served" ] || [ -L "$state/releases/$id.kept" ] || echo "$id"
  done
}
prune() { rm -rf "$state/kept/$1/complete" "$state/staging/$1" "$state/kept/$1"; }

# Tells whether the volume has this much room. The inode test is skipped on a file system that counts none.
has_room() { # KILOBYTES INODES
  df -Pk "$root" | awk -v least="$1" 'NR == 2 && $4 < least { exit 1 }' &&
    df -Pi "$root" | awk -v least="$2" 'NR == 2 && $2 > 0 && $4 < least { exit 1 }'
}

hash_of() { sha256sum <"$1" | cut -c "1-${#2}"; } # FILE HASH-OF-THAT-LENGTH
has_rules() { [ "$1" = none ] || { [ -f "$state/rules/$1" ] && [ "$(hash_of "$state/rules/$1" "$1")" = "$1" ]; }; }
