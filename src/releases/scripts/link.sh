# shellcheck shell=sh disable=SC2154,SC3013
# The three steps that bring the site's root to a tree under releases/. nginx may run meanwhile, and each can be repeated.
# A file counts as published while it is a tree's own hard link, and unedited. All else is someone's, and is kept:
# where it is, or under displaced/ if it has the name of a file that the site has or had.

is_taken() { [ -e "$root/$1" ] || [ -L "$root/$1" ]; }
is_plain_file() { [ -f "$root/$1" ] && [ ! -L "$root/$1" ]; }
is_published() {
  is_plain_file "$1" && [ "$root/$1" -ot "$edits_begin" ] || return 1
  for owner in "$state"/releases/*; do [ ! "$owner/$1" -ef "$root/$1" ] || return 0; done
  return 1
}

set_aside() { # mv|ln PATH
  aside=$state/displaced/$(date -u +%Y%m%dT%H%M%S)/$2
  mkdir -p "${aside%/*}"
  while [ -e "$aside" ]; do aside=$aside~; done
  "$1" "$root/$2" "$aside"
  echo "moved $2 to $aside" >&2
}

# Prints the paths that pass a test. A site may have 100,000 files, so no test starts a process.
print_if() { # TEST PATH...
  check=$1
  shift
  for path; do if "$check" "$path"; then printf '%s\0' "$path"; fi; done
}
select_paths() { in_batches print_if "$1" | as_list; }

is_missing() { [ ! -e "$root/$1" ] && [ ! -L "$root/$1" ]; }
is_no_folder() { [ -L "$root/$1" ] || [ -f "$root/$1" ]; }
differs() { [ ! "$tree/$1" -ef "$root/$1" ] || [ -L "$root/$1" ]; }
is_gone() { [ ! -f "$state/current/$1" ]; }

clear_for_folders() {
  for path; do
    if is_published "$path"; then rm "$root/$path"; elif is_no_folder "$path"; then set_aside mv "$path"; fi
  done
}

# Adds the names that are new. No page links to them yet.
add() { # TREE
  tree=$state/releases/$1
  paths_in "$tree" -type d | select_paths is_no_folder | in_batches clear_for_folders
  paths_in "$tree" -type f | select_paths is_missing | (cd "$tree" && in_batches link_into "$root")
}

clear_folder() {
  (cd "$root" && find "$1" -type f -print0) | as_list | select_paths is_published | (cd "$root" && in_batches rm -f)
  find "$root/$1" -depth -type d -exec rmdir {} + 2>/dev/null || true
}
swap_files() {
  for file; do
    if is_plain_file "$file"; then
      is_published "$file" || cmp -s "$tree/$file" "$root/$file" || set_aside ln "$file"
    else
      [ -L "$root/$file" ] || clear_folder "$file"
      if is_taken "$file"; then set_aside mv "$file"; fi
    fi
    mv -f "$state/swap/$file" "$root/$file"
  done
}

# Replaces each file that has changed, by a rename. So no request meets a gap, or half a file.
swap() { # TREE
  tree=$state/releases/$1
  rm -rf "$state/swap"
  paths_in "$tree" -type f | select_paths differs >"$work/changed"
  (cd "$tree" && in_batches link_into "$state/swap") <"$work/changed"
  in_batches swap_files <"$work/changed"
  rm -rf "$state/swap"
  [ "$(readlink "$state/current")" = "releases/$1" ] || ln -sfn "releases/$1" "$state/current"
}

# Whether a page of the release before may still ask for this file.
lingers() {
  is_published "$1" && [ ! "$assets/$1" -ef "$root/$1" ] || return 1
  plain=${1%.gz}
  # nginx would serve an old app.js.gz in place of the new app.js.
  [ ! -e "$state/current/$plain" ] || return 1
  case $plain in
    *.html | *.htm) return 1 ;;
    *.js | *.mjs | *.cjs | *.wasm | *.css | *.map | *.woff | *.woff2 | *.ttf | *.otf | *.eot) return 0 ;;
    */_next/static/* | */_app/immutable/* | */_astro/* | */_nuxt/*) return 0 ;;
  esac
  name=${plain##*/}
  if ends_in_hex "${name%.*}"; then return 0; fi
  # A document such as report-FY2024Q1.pdf only looks like a bundler's file, and whoever removes it wants it gone.
  case $plain in
    */assets/* | *.svg | *.png | *.jpg | *.jpeg | *.gif | *.webp | *.avif | *.ico) ends_in_short_hash "${name%.*}" ;;
    *) return 1 ;;
  esac
}

# Eight or more hex digits.
ends_in_hex() {
  case ${1##*[._-]} in
    *[!0-9a-f]*) ;;
    ????????*) case ${1##*[._-]} in *[a-f]*[0-9]* | *[0-9]*[a-f]*) return 0 ;; esac ;;
  esac
  return 1
}

# Eight characters that are no word and no date.
ends_in_short_hash() {
  case $1 in *[.-]????????) ;; *) return 1 ;; esac
  case ${1#"${1%????????}"} in
    *[!A-Za-z0-9_-]*) return 1 ;;
    ?*[A-Z]* | *[0-9][a-z]*) return 0 ;;
    *) return 1 ;;
  esac
}

# The site has removed this file, so an edit must not keep it public.
withdraws() {
  if [ ! -f "$root/$1" ] || { [ "$assets/$1" -ef "$root/$1" ] && [ "$root/$1" -ot "$edits_begin" ]; }; then return 1; fi
  is_published "$1" || { set_aside mv "$1" && return 1; }
}
remove_empty_folders() { rmdir "$@" 2>/dev/null || true; }

# Removes the files that the current tree lacks. The assets of the release LINGERING stay, and those of no other:
# a volume that was away, or comes from a backup, may hold files that must not become public again.
drop() { # LINGERING
  assets=$state/releases/$1.assets-for-$(release_at current)
  for tree in "$state/releases/$1".*; do
    [ -d "$tree" ] && [ "$tree" != "$assets" ] || continue
    paths_in "$tree" -type f | select_paths is_gone | select_paths lingers | (cd "$root" && in_batches link_into "$assets")
  done
  for tree in "$state"/releases/*; do
    [ "$tree" != "$assets" ] && [ "$tree" != "$state/$(readlink "$state/current")" ] || continue
    if [ -d "$tree" ]; then
      paths_in "$tree" -type f | select_paths is_gone | select_paths withdraws | (cd "$root" && in_batches rm -f)
      paths_in "$tree" -depth -type d | (cd "$root" && in_batches remove_empty_folders)
    fi
    rm -rf "$tree"
  done

  if [ -d "$assets" ]; then
    [ "$state/previous" -ef "$assets" ] || ln -sfn "${assets#"$state"/}" "$state/previous"
    # In case someone has deleted them.
    add "${assets##*/}"
  else
    rm -f "$state/previous"
  fi
}

# The probes fail once this one file is gone, as after `rm -rf *`.
point_sentinel() {
  sentinel=index.html
  if [ -d "$state/current" ] && [ ! -f "$state/current/index.html" ]; then
    sentinel=$(cd "$state/current" && find . -type f ! -path './.*' | head -n 1)
  fi
  [ -e "$root/$sentinel" ] || sentinel=.
  [ "$(readlink /dev/shm/sentinel)" = "$root/$sentinel" ] || ln -sfn "$root/$sentinel" /dev/shm/sentinel
}
