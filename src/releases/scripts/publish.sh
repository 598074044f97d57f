#!/bin/sh
# `publish.sh starter`, or `publish.sh image|folder RELEASE LINGERING`: brings the volume to what the pod is to serve.
# LINGERING is the release whose assets may linger, "none", or "kept" for those that linger on the volume already.
# nginx is not running meanwhile. Cut at any step, it can be run again. Under .doks-nginx it keeps:
#
#   releases/ID.XXXXXX   the files of a release; each one that is served is a hard link to its file here
#   current, previous    links to the release that is served, and to the one whose assets linger
#   archives/ID.tar.gz   a folder as it was sent, for the other pods
#   displaced/           what someone had put or edited under a name of the site's
set -eu
settings=/etc/doks-nginx
root=/usr/share/nginx/html
state=$root/.doks-nginx
# As process 1, the shell would ignore this, and the pod would take half a minute to go.
trap 'exit 1' TERM

# The other pods must find a new pod before its pages send visitors to them, and cluster DNS caches for 5 seconds.
# It is listed from the moment that it starts, so that time passes while it publishes.
sleep "${LEAST_SECONDS:-0}" &

# A published file is dated by 30 bits of its hash, so always before this. An edit gives it a later date.
touch -d @1073741824 /dev/shm/edits-begin

lingering=${3:-none}

release_at() { # LINK
  [ -d "$state/$1" ] || return 0
  name=$(readlink "$state/$1")
  name=${name#releases/}
  echo "${name%.*}"
}

# Makes .doks-nginx/staged the current release, under the id $1.
adopt() {
  sync -f "$state"
  served=$(release_at current)
  if [ "$served" = "$lingering" ]; then
    ln -sfn "$(readlink "$state/current")" "$state/previous"
  elif [ -n "$served" ] && [ "$served" != "$1" ] && [ "$lingering" = kept ]; then
    rm -f "$state/previous"
  fi
  mkdir -p "$state/releases"
  folder=$(mktemp -u "$state/releases/$1.XXXXXX")
  # The link comes first. If it leads nowhere, the next run starts over, and does not take the old site for the new.
  ln -sfn "${folder#"$state"/}" "$state/current"
  mv "$state/staged" "$folder"
}

# On a volume from before there were generations, `current` is the folder itself.
if [ -d "$state/current" ] && [ ! -L "$state/current" ]; then
  mkdir -p "$state/releases"
  ln -sfn releases/first.0 "$state/previous"
  mv "$state/current" "$state/releases/first.0"
fi

case $1 in
  starter)
    rm -rf "$state/current" "$state/previous" "$state/archives"
    ;;
  image)
    if [ -d "$state/next" ]; then
      sh "$settings/stage-image.sh"
      adopt "$2"
      rm -rf "$state/archives" "$state/trash"
      mv "$state/next" "$state/trash"
    fi
    [ -d "$state/current" ] || { echo "web.content: the volume has lost the site. Delete the pod." >&2; exit 1; }
    ;;
  folder)
    # An edited file is replaced from the archive, if that is at hand.
    edited=$(find "$state/current/" -type f -newer /dev/shm/edits-begin 2>/dev/null | head -n 1)
    if [ "$(release_at current)" != "$2" ] || { [ -n "$edited" ] && [ -f "$state/archives/$2.tar.gz" ]; }; then
      sh "$settings/stage-archive.sh" "$2" &
      wait $!
      adopt "$2"
    fi
    ;;
esac
# A volume that was away, or comes from a backup, may hold a release whose files must not become public again.
[ "$lingering" = kept ] || [ "$lingering" = "$(release_at previous)" ] || rm -f "$state/previous"
rm -rf "$state/trash" "$state/next" "$state/staged" "$state/incoming" "$state/restored"
sh "$settings/link.sh"

if [ "$1" = starter ] && [ ! -e "$root/index.html" ] && [ ! -L "$root/index.html" ]; then
  # Its date is the same on every pod, and so is its ETag.
  { cp "$settings/starter.html" "$root/.starter" && touch -d @1000000000 "$root/.starter" && mv "$root/.starter" "$root/index.html"; } ||
    echo "no room for the starter page"
fi

# The probes fail once this one file is gone, as after `rm -rf *`.
sentinel=index.html
if [ -d "$state/current" ] && [ ! -f "$state/current/index.html" ]; then
  sentinel=$(cd "$state/current" && find . -type f ! -path './.*' | head -n 1)
fi
[ -e "$root/$sentinel" ] || sentinel=.
ln -sfn "$root/$sentinel" /dev/shm/sentinel
wait
