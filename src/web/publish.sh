#!/bin/sh
# `publish.sh site` puts the copied site in place of the last one, and `publish.sh starter` only takes the last one away.
# Each published file has a hard link under .doks-nginx/current, which is how it is told from a file that someone put
# there.
set -eu
root=/usr/share/nginx/html
state=$root/.doks-nginx
starter=/etc/doks-nginx/starter.html

# Runs a step of this script on the files under a folder, whatever their names.
each() { (cd "$1" && find . -type "$2" -exec sh /etc/doks-nginx/publish.sh "$3" {} +); }

# nginx makes the ETag of date and size, so the date is 30 bits of the file's hash: always before 2005.
date_by_hash() { touch -d "@$((0x$(sha256sum <"$1" | cut -c 1-8) / 4))" "$1"; }
is_unedited() { [ "$(stat -c %Y "$1")" -lt 1073741824 ]; }

withdraw() {
  [ -d "$state/current" ] || return 0
  each "$state/current" f withdraw-files
  rm -r "$state/current"
}

# Nothing that someone put on the volume is lost, even where the site needs its name.
set_aside() {
  aside=$state/displaced/$(date -u +%Y%m%dT%H%M%S)/$1
  mkdir -p "${aside%/*}"
  mv "$root/$1" "$aside"
  echo "moved $1 to $aside"
}

make_folder() {
  [ "$1" != . ] || return 0
  make_folder "${1%/*}"
  if [ -L "$root/$1" ] || [ -f "$root/$1" ]; then set_aside "$1"; fi
  [ -d "$root/$1" ] || mkdir "$root/$1"
}

step=$1
shift
case $step in
  starter)
    withdraw
    if [ ! -e "$root/index.html" ] && [ ! -L "$root/index.html" ]; then
      cp "$starter" "$root/.starter" && date_by_hash "$root/.starter" && mv "$root/.starter" "$root/index.html" ||
        echo "no room for the starter page"
    fi
    ;;
  site)
    find "$state/next" -mindepth 1 \( -name '.*' ! -name .well-known -o -path "$state/next/lost+found" \) -prune -exec rm -rf {} +
    if [ -n "$(find "$state/next" -type l)" ]; then
      each "$state/next" l check-links
      rm -rf "$state/plain" && cp -RL "$state/next" "$state/plain" && rm -r "$state/next" && mv "$state/plain" "$state/next"
    fi
    [ -n "$(find "$state/next" -type f)" ] || { echo "web.content: there is no file to publish" >&2; exit 1; }
    withdraw
    if cmp -s "$starter" "$root/index.html"; then rm "$root/index.html"; fi
    mv "$state/next" "$state/current"
    each "$state/current" f publish-files
    ;;
  check-links)
    for link; do
      case $([ -e "$link" ] && realpath "$link") in
        "$state/next"/*) ;;
        *) echo "web.content: the link $link leads out of the folder, or to a dot file" >&2; exit 1 ;;
      esac
    done
    ;;
  withdraw-files)
    for file; do
      if [ "$file" -ef "$root/$file" ] && is_unedited "$file"; then
        rm "$root/$file"
        (cd "$root" && rmdir -p "${file%/*}") 2>/dev/null || true
      fi
    done
    ;;
  publish-files)
    for file; do
      date_by_hash "$file"
      make_folder "${file%/*}"
      if [ -f "$root/$file" ] && cmp -s "$file" "$root/$file"; then rm "$root/$file"; fi
      if [ -e "$root/$file" ] || [ -L "$root/$file" ]; then set_aside "$file"; fi
      ln "$file" "$root/$file"
    done
    ;;
esac
