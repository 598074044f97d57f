# shellcheck shell=sh disable=SC2154,SC3013
# Switches the site's root to a staged release in three repeatable steps, while nginx may be running: `add` links the
# new files, `swap` replaces the changed ones, and `drop` deletes the removed ones. A file counts as published while it
# is unedited and hard-linked in .doks-nginx/current/. Any other file is the user's and is kept. It moves to
# .doks-nginx/displaced/ if it has the name of a file that the site has or had.
current=$state/current

is_taken() { [ -e "$root/$1" ] || [ -L "$root/$1" ]; }
is_missing() { ! is_taken "$1"; }
is_plain_file() { [ -f "$root/$1" ] && [ ! -L "$root/$1" ]; }
is_published() { is_plain_file "$1" && [ "$root/$1" -ot "$edits_begin" ] && [ "$current/$1" -ef "$root/$1" ]; }

set_aside() { # mv|ln PATH
  aside=$state/displaced/$(date -u +%Y%m%dT%H%M%S)/$2
  mkdir -p "${aside%/*}"
  while [ -e "$aside" ]; do aside=$aside~; done
  "$1" "$root/$2" "$aside"
  echo "moved $2 to $aside" >&2
}

# Prints the paths of standard input that the manifest does not have.
unlisted_in() { # MANIFEST
  awk -v manifest="$1" '{ paths[$0] }
    END {
      while (NR > 0 && (getline line < manifest) > 0) delete paths[substr(line, index(line, " ./") + 1)]
      for (path in paths) print path
    }' | sort
}

is_no_folder() { [ -L "$root/$1" ] || [ -f "$root/$1" ] || [ -f "$current/$1" ]; }
clear_for_folders() {
  for path; do
    if is_published "$path"; then rm "$root/$path"; elif [ -L "$root/$path" ] || [ -f "$root/$path" ]; then set_aside mv "$path"; fi
    [ ! -f "$current/$path" ] || rm "$current/$path"
  done
}
clear_folders_for() { folders_of <"$1" | select_paths is_no_folder | in_batches clear_for_folders; }

# save_for keeps a rollback possible: it hard-links files that are about to leave the site's root into kept/RELEASE/.
is_unsaved() {
  [ -f "$source/$1" ] && [ ! "$source/$1" -ef "$copies/$1" ] && { [ ! -f "$copies/$1" ] || [ "$copies/$1" -nt "$edits_begin" ]; }
}
save_for() { # RELEASE FOLDER LINES
  copies=$state/kept/$1/files source=$2
  [ ! -s "$3" ] || [ ! -d "$source" ] || paths_of <"$3" | select_paths is_unsaved | (cd "$source" && in_batches link_into "$copies")
}

is_new_name() { is_missing "$1" && [ ! -e "$current/$1" ] && [ -f "$kept/files/$1" ]; }

# Links the release's new files into the site's root. No served page refers to them yet, so visitors see no change.
add() {
  [ -z "$served" ] || save_for "$served" "$current" "$lists/leaving"
  paths_of <"$lists/arriving" >"$work/arriving"
  clear_folders_for "$work/arriving"
  select_paths is_new_name <"$work/arriving" >"$work/new"
  cat "$work/new" >>"$state/extra"
  if [ -s "$work/new" ]; then
    for tree in "$current" "$root"; do (cd "$kept/files" && in_batches link_into "$tree") <"$work/new"; done
  fi

  for other in "$state"/kept/*; do
    other=${other##*/}
    [ "$other" != "$served" ] && [ "$other" != "$release" ] && [ -f "$state/kept/$other/complete" ] || continue
    lines_also_in "$lists/leaving" <"$state/kept/$other/manifest" >"$work/shared"
    [ -s "$work/shared" ] || continue
    folders=$(count_new_folders "$state/kept/$other/files" "$work/shared")
    if has_room $((4 * folders + 16)) $((folders + 4)); then
      save_for "$other" "$state/kept/$served/files" "$work/shared"
    else
      prune "$other"
    fi
  done
  : >"$lists/added"
}

differs() { [ -f "$tree/$1" ] && { [ ! "$tree/$1" -ef "$root/$1" ] || [ -L "$root/$1" ]; }; }
is_not_in_current() { [ -f "$tree/$1" ] && [ ! "$tree/$1" -ef "$current/$1" ]; }
make_way() {
  for file; do
    if is_plain_file "$file"; then
      # Keep a hand-edited file in displaced/. If current/ already has the new file, an interrupted run has done that.
      is_published "$file" || { [ "$tree/$file" -ef "$current/$file" ] && [ "$root/$file" -ot "$edits_begin" ]; } ||
        cmp -s "$tree/$file" "$root/$file" || set_aside ln "$file"
    elif [ -d "$root/$file" ] && [ ! -L "$root/$file" ]; then
      (cd "$root" && find "$file" -type f -print0) | as_list | select_paths is_published | (cd "$root" && in_batches rm -f)
      find "$root/$file" -depth -type d -exec rmdir {} + 2>/dev/null || true
    fi
    if is_taken "$file" && ! is_plain_file "$file"; then set_aside mv "$file"; fi
    [ ! -d "$current/$file" ] || rm -r "${current:?}/$file"
  done
}
move_into_root() {
  for file; do
    [ -d "$root/${file%/*}" ] || mkdir -p "$root/${file%/*}"
    mv -f "$tree/$file" "$root/$file"
  done
}

# Moves the served release's pending files into the site's root, by rename so that none is ever missing. It can resume.
settle() {
  placing=$state/staging/$served/placing tree=$state/kept/$served/files
  [ -f "$placing" ] || return 0
  if [ -d "$tree" ]; then
    select_paths differs <"$placing" >"$work/changed"
    clear_folders_for "$work/changed"
    in_batches make_way <"$work/changed"
    select_paths is_not_in_current <"$placing" | (cd "$tree" && in_batches link_into "$current")
    in_batches move_into_root <"$work/changed"
  fi
  # The lists under staging/ were computed against the previously served release, so they are out of date now.
  rm -rf "$state/staging" "$tree"
}

# Replaces the served release's deleted or edited files with the intact copies that stage.sh has collected.
repair() {
  [ -f "$lists/needed" ] || return 0
  lines_where "$kept/files" 1 ! -newer "$edits_begin" <"$lists/needed" | paths_of >"$lists/list"
  mv "$lists/list" "$lists/placing"
  settle
}

# Deletes files that the site no longer has. A hand-edited one moves to displaced/, so it is kept but not public.
remove_from_root() {
  for path; do if is_plain_file "$path" && ! is_published "$path"; then set_aside mv "$path"; fi; done
  (cd "$root" && rm -f "$@")
}
is_in_current() { [ -f "$current/$1" ]; }
remove_empty_folders() { rmdir "$@" 2>/dev/null || true; }
withdraw() { # LIST
  [ -s "$1" ] || return 0
  mkdir -p "$current"
  select_paths is_plain_file <"$1" | in_batches remove_from_root
  select_paths is_in_current <"$1" | (cd "$current" && in_batches rm -f)
  for tree in "$root" "$current"; do folders_of <"$1" | sort -r | (cd "$tree" && in_batches remove_empty_folders); done
}

# Deletes the old files that match PATTERNS before the rules change, so that the new rules never expose them.
withhold() { # PATTERNS
  paths_of <"$lists/leaving" | unlisted_in "$lists/arriving" >>"$state/extra"
  [ -s "$1" ] || return 0
  unlisted_in "$kept/manifest" <"$state/extra" | { grep -Ef "$1" || true; } >"$work/withheld"
  withdraw "$work/withheld"
}

# Points the `served` symlink at the selected release, and moves its changed files into the site's root.
swap() {
  paths_of <"$lists/needed" >"$lists/placing"
  ln -sfn "$release" "$state/served.next"
  mv -f "$state/served.next" "$state/served"
  read_served
  settle
}

# Tells whether a file is a content-hashed asset, which a page of the previous release may still request.
lingers() {
  is_published "$1" || return 1
  plain=${1%.gz}
  case $plain in
    *.html | *.htm | *.map | *.map.br) return 1 ;;
    */_next/static/* | */_app/immutable/* | */_astro/* | */_nuxt/*) return 0 ;;
  esac
  name=${plain##*/}
  while [ "$name" != "${name%.*}" ]; do
    name=${name%.*}
    if ends_in_hex "$name"; then return 0; fi
    # A short hash counts only for asset types, so that a removed document such as report-FY2024Q1.pdf goes at once.
    case $plain in
      */assets/* | *.js | *.mjs | *.cjs | *.wasm | *.css | *.woff | *.woff2 | *.ttf | *.otf | *.eot) ;;
      *.svg | *.png | *.jpg | *.jpeg | *.gif | *.webp | *.avif | *.ico) ;;
      *) return 1 ;;
    esac
    if ends_in_short_hash "$name"; then return 0; fi
  done
  return 1
}

# Tells whether a name ends in a hex hash: eight or more hex digits, with both a letter and a digit among them.
ends_in_hex() {
  case ${1##*[._-]} in
    *[!0-9a-f]*) ;;
    ????????*) case ${1##*[._-]} in *[a-f]*[0-9]* | *[0-9]*[a-f]*) return 0 ;; esac ;;
  esac
  return 1
}

# Tells whether a name ends in a bundler's short hash: eight characters that are neither a word nor a date.
ends_in_short_hash() {
  case $1 in *[.-]????????) ;; *) return 1 ;; esac
  case ${1#"${1%????????}"} in
    *[!A-Za-z0-9_-]*) return 1 ;;
    ?*[A-Z]* | *[0-9][a-z]*) return 0 ;;
    *[!0-9]* | 19* | 20*) return 1 ;;
    *) return 0 ;;
  esac
}

# Deletes the files that the served release lacks. Only the hashed assets in MANIFEST stay served until DEADLINE, since
# a volume that missed releases, or comes from a backup, may hold other files that must not become public again.
drop() { # MANIFEST DEADLINE
  rm -f /dev/shm/lingering /dev/shm/lingers-until
  [ -s "$state/extra" ] || return 0
  unlisted_in "$served_manifest" <"$state/extra" >"$work/gone"
  : >"$work/lingering"
  if [ -f "$1" ] && [ "$(date +%s)" -lt "$2" ]; then
    select_paths lingers <"$work/gone" >"$work/assets"
    # An old app.js.gz is not kept if the release has an app.js, because gzip_static would serve the old file instead.
    sed 's/\.gz$//' "$work/assets" | unlisted_in "$served_manifest" | sed 'p;s/$/.gz/' | lines_also_in "$work/assets" >"$work/free"
    paths_of <"$1" | lines_also_in "$work/free" | sort -u >"$work/lingering"
  fi
  sort "$work/gone" "$work/lingering" | uniq -u >"$work/dropped"
  withdraw "$work/dropped"
  cmp -s "$work/lingering" "$state/extra" || { cat "$work/lingering" >"$state/extra.next" && mv "$state/extra.next" "$state/extra"; }
  [ -s "$work/lingering" ] || return 0
  mv "$work/lingering" /dev/shm/lingering
  echo "$2" >/dev/shm/lingers-until
}

# Deletes the previous release's assets that were kept for open tabs. start.sh calls this function when they expire.
drop_lingering() {
  [ -f /dev/shm/lingering ] && [ "$(date +%s)" -ge "$(cat /dev/shm/lingers-until)" ] || return 0
  unlisted_in "$served_manifest" </dev/shm/lingering >"$work/dropped"
  withdraw "$work/dropped"
  rm /dev/shm/lingering /dev/shm/lingers-until
}

# Restores deleted files as hard links from current/. Only directories need new inodes, so it works on a full volume.
put_back_deleted() {
  [ ! -d "$current" ] || paths_in "$current" -type f | select_paths is_missing | (cd "$current" && in_batches link_what_is_there "$root")
}

# Forgets the served release, so that the next drop removes every published file that the next release lacks.
forget_served() {
  [ ! -d "$current" ] || paths_in "$current" -type f >>"$state/extra"
  rm -rf "$state/served" "$state/staging"
  read_served
}

# Repairs the state files in .doks-nginx after a script was killed, or after someone has deleted some of them.
recover() {
  [ -n "$served" ] || return 0
  if [ "$served_manifest" = /dev/null ]; then
    forget_served
  elif [ ! -d "$current" ] && [ ! -f "$state/staging/$served/placing" ]; then
    grep -v '^rules' "$served_manifest" | paths_of | (cd "$root" && in_batches link_what_is_there "$current")
  fi
  settle
}

# Points the symlink /dev/shm/sentinel at one published file. The readiness probe fails once that file is deleted.
point_sentinel() {
  sentinel=index.html
  if [ -n "$served" ] && [ ! -f "$current/index.html" ]; then
    sentinel=$(grep -m 1 '^[^ ]* [^ ]* \./[^.]' "$served_manifest" | paths_of)
  fi
  [ -e "$root/$sentinel" ] || sentinel=.
  [ "$(readlink /dev/shm/sentinel)" = "$root/$sentinel" ] || ln -sfn "$root/$sentinel" /dev/shm/sentinel
}
