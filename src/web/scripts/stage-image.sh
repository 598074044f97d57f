#!/bin/sh
# Turns what copy.sh has left in .doks-nginx/next into .doks-nginx/staged, and prints the release's id.
set -eu
export LC_ALL=C
state=/usr/share/nginx/html/.doks-nginx

case ${1:-} in
  check-links)
    shift
    for link; do
      case $([ -e "$link" ] && realpath "$link") in
        "$state/next"/*) ;;
        *) echo "web.content: the link $link leads out of the folder, or to a dot file" >&2; exit 1 ;;
      esac
    done
    exit
    ;;
  date-files)
    shift
    # nginx makes the ETag of date and size, so a date from the file's bytes gives every pod the same one.
    for file; do
      hash=$(sha256sum <"$file")
      touch -d "@$((0x${hash%"${hash#????????}"} / 4))" "$file"
    done
    exit
    ;;
esac

cd "$state/next"
find . -mindepth 1 \( -name '.*' ! -name .well-known -o -path ./lost+found \) -prune -exec rm -rf {} +
find . -type l -exec sh "$0" check-links {} +
[ -n "$(find . -type f | head -n 1)" ] || { echo "web.content: there is no file to publish" >&2; exit 1; }

rm -rf "$state/staged"
if [ -n "$(find . -type l | head -n 1)" ]; then cp -RL . "$state/staged"; else cp -Rl . "$state/staged"; fi
cd "$state/staged"
find . -type f -exec sh "$0" date-files {} +
find . -type f -exec stat -c '%n %s %Y' {} + | sort | sha256sum | cut -c 1-64
