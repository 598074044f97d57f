#!/bin/sh
# Checks the files that copy.sh took from the image into .doks-nginx/next, and makes a release in .doks-nginx/staged.
set -eu
# shellcheck source=common.sh
. /etc/doks-nginx/common.sh

refuse() { echo "web.content: $1" >&2; exit 1; }

case ${1:-} in
  check-links)
    shift
    for link; do
      case $([ -e "$link" ] && realpath "$link") in
        "$state/next"/*) ;;
        *) refuse "the link $link leads out of the folder, or to a dot file" ;;
      esac
    done
    exit
    ;;
  check-small-files)
    shift
    for file; do
      case $(head -n 1 "$file" | tr -d '\0') in
        "version https://git-lfs.github.com/spec/v1") refuse "$file is a Git LFS pointer. Run 'git lfs pull' before the build." ;;
        "-----BEGIN "*"PRIVATE KEY"*) refuse "$file is a private key. Take it out of the image." ;;
        ?*) case $file in *.pem | *.key) refuse "$file is a private key. Take it out of the image." ;; esac ;;
      esac
    done
    exit
    ;;
  drop-stale-gzip)
    shift
    for file; do
      if [ ! -f "${file%.gz}" ] || gzip -dc "$file" | cmp -s - "${file%.gz}"; then continue; fi
      echo "web.content: $file is left out, since browsers would get it in place of the newer file beside it"
      rm "$file"
    done
    exit
    ;;
  check-foreign-rules)
    shift
    # These patterns match ACCESS_RULES and FORCED_REFUSAL in folder/check-files.ts.
    guards="basic-auth[\"' ]*[:=]|(^|[[:space:]{,])role *= *[^: ]|[[:space:]](40[134]|410)!"
    guards="$guards|^[[:space:]]*(authtype[[:space:]]|deny +from|require )"
    for file; do
      if sed -e '/<FilesMatch/,/<\/FilesMatch>/d' -e 's/#.*//' "$file" | grep -viE 'require +all +granted' | grep -qiE "$guards"; then
        refuse "$file restricts a path, which nginx would leave open. Restrict it in web.nginx, and remove the rule."
      fi
    done
    exit
    ;;
  date-files)
    shift
    for file; do
      hash=$(sha256sum <"$file")
      date_by_hash "$hash" "$file"
      printf '%s %s %s\0' "${hash%% *}" "$(stat -c %s "$file")" "$file"
    done
    exit
    ;;
esac

cd "$state/next"
find . -type f \( -iname _headers -o -iname _redirects -o -iname netlify.toml -o -iname .htaccess \) \
  -exec sh "$0" check-foreign-rules {} +
for rules in _redirects _headers; do
  [ ! -f $rules ] || echo "web.content: $rules is applied only from a folder. Write its rules in web.nginx."
done
find . -mindepth 1 \( -name '.*' ! -name .well-known -o -path ./lost+found -o -path ./netlify.toml -o -iname Thumbs.db -o -iname desktop.ini -o -iname '*Zone.Identifier' \
  -o -iname _headers -o -iname _redirects \
  -o -iname '_headers.[gb][zr]' -o -iname '_redirects.[gb][zr]' \) -prune -exec rm -rf {} +
find . -type l -exec sh "$0" check-links {} +
[ -z "$(find . -name "*$(printf '\037')*")" ] || refuse "a name has a control character"
[ -n "$(find . -type f | head -n 1)" ] || refuse "there is no file to publish"
# The slow check for Git LFS pointers and private keys runs only on small files that contain one of these patterns.
suspects='^version https://git-lfs|^-----BEGIN .*PRIVATE KEY'
find . -type f -size -32 -exec grep -lE "$suspects" {} + | while IFS= read -r file; do sh "$0" check-small-files "$file" || exit; done
find . -name '*.gz' ! -type d -exec sh "$0" drop-stale-gzip {} +

staged=$state/staged
rm -rf "$staged"
mkdir "$staged"
if [ -n "$(find . -type l | head -n 1)" ]; then cp -RL . "$staged/files"; else cp -Rl . "$staged/files"; fi
cd "$staged/files"
find . -type f -exec sh "$0" date-files {} + >"$staged/lines"
as_list <"$staged/lines" | sort >"$staged/manifest"
rm "$staged/lines"
