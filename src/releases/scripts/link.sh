#!/bin/sh
# Takes every published file out of the site's root, and links back the current release and the previous one's assets.
# A file counts as published while it is a release's own hard link, and unedited. All else is someone's, and is kept:
# where it is, or under displaced/ if it has the name of a file that the site has or had.
# A site may have 100,000 files, so no step starts a process for each.
set -eu
export LC_ALL=C
root=/usr/share/nginx/html
state=$root/.doks-nginx

# Runs a step of this script on the paths that `find` gives in a folder, whatever their names.
each() { # FOLDER STEP FIND-ARGUMENT...
  (cd "$1" && step=$2 && shift 2 && find . -mindepth 1 "$@" -exec sh "$0" "$step" {} +)
}

# Paths are marked by printing them, and then removed in one go. xargs would do, but busybox 1.35's garbles long lists.
newline='
'
mark() {
  case $1 in
    *"$newline"*) rm -rf "$1" ;;
    *) printf '%s\n' "$1" ;;
  esac
}
remove() ( # MARKED
  IFS=$newline
  set -f
  # shellcheck disable=SC2086 # Split at the newlines, and only there.
  rm -rf $1
)

is_taken() { [ -e "$root/$1" ] || [ -L "$root/$1" ]; }
is_no_folder() { [ -L "$root/$1" ] || [ -f "$root/$1" ]; }

set_aside() {
  aside=$state/displaced/$(date -u +%Y%m%dT%H%M%S)/$1
  mkdir -p "${aside%/*}"
  mv "$root/$1" "$aside"
  echo "moved $1 to $aside"
}

# Whether a page of the release before may still ask for this file.
lingers() {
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

# shellcheck disable=SC3013 # Every shell has -ef and -ot, and POSIX has had them since 2024.
mark_published() {
  for file; do
    if [ "$file" -ef "$root/$file" ] && [ "$file" -ot /dev/shm/edits-begin ]; then mark "$root/$file"; fi
  done
}

mark_all_but_assets() {
  for path; do
    if [ -d "$path" ]; then
      if is_no_folder "$path"; then mark "$path"; fi
    elif is_taken "$path" || ! lingers "$path"; then
      mark "$path"
    fi
  done
}

# The site has removed these, so an edit must not keep them public.
set_edited_aside() {
  for file; do
    if [ -f "$root/$file" ] && [ ! -e "$state/current/$file" ]; then
      set_aside "$file"
      rm "$file"
    fi
  done
}

case ${1:-} in
  withdraw)
    shift
    marked=$(mark_published "$@")
    remove "$marked"
    set_edited_aside "$@"
    exit
    ;;
  withdraw-folders)
    shift
    cd "$root"
    rmdir "$@" 2>/dev/null || true
    exit
    ;;
  make-way)
    shift
    for path; do
      if [ -d "$path" ]; then
        if is_no_folder "$path"; then set_aside "$path"; fi
      elif is_taken "$path"; then
        if [ -f "$root/$path" ] && cmp -s "$path" "$root/$path"; then rm "$root/$path"; else set_aside "$path"; fi
      fi
    done
    exit
    ;;
  keep-assets)
    shift
    marked=$(mark_all_but_assets "$@")
    remove "$marked"
    exit
    ;;
esac

for release in "$state"/releases/*; do
  [ -d "$release" ] || continue
  each "$release" withdraw -type f
  each "$release" withdraw-folders -depth -type d
  case ${release#"$state"/} in
    "$(readlink "$state/current")" | "$(readlink "$state/previous")") ;;
    *) rm -rf "$release" ;;
  esac
done
[ -d "$state/current" ] || exit 0

if cmp -s /etc/doks-nginx/starter.html "$root/index.html"; then rm "$root/index.html"; fi
each "$state/current" make-way
cp -Rl "$state/current/." "$root"

# They are the same after a release that was cut short, and then taken back.
[ -d "$state/previous" ] && [ "$(readlink "$state/previous")" != "$(readlink "$state/current")" ] || exit 0
each "$state/previous" keep-assets -depth
find "$state/previous/" -mindepth 1 -depth -type d -exec rmdir {} + 2>/dev/null || true
cp -Rl "$state/previous/." "$root"
