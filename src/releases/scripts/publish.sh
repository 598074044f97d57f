#!/bin/sh
# `publish.sh starter`, `publish.sh image RELEASE LINGERING` or `publish.sh folder SETTINGS`: brings the volume to what
# the pod is to serve, before its nginx starts. Cut at any step, it can be run again.
set -eu
# shellcheck source=common.sh
. /etc/doks-nginx/common.sh
# shellcheck source=link.sh
. "$scripts/link.sh"

publish_starter() {
  rm -rf "$state/current" "$state/applied"
  drop none
  rm -rf "$state/kept"
  if is_taken index.html; then return; fi
  # Its date is the same on every pod, and so is its ETag.
  { cp "$scripts/starter.html" "$root/.starter" && touch -d @1000000000 "$root/.starter" && mv "$root/.starter" "$root/index.html"; } ||
    echo "no room for the starter page"
}

publish_image() { # RELEASE LINGERING
  if [ -d "$state/next" ]; then
    sh "$scripts/stage-image.sh"
    sync -f "$state"
    mkdir -p "$state/releases"
    image=$(mktemp -u "$state/releases/$1.XXXXXX")
    mv "$state/staged" "$image"
  else
    [ -d "$state/current" ] || { echo "web.content: the volume has lost the site. Delete the pod." >&2; exit 1; }
    image=$(readlink "$state/current")
  fi
  add "${image##*/}"
  swap "${image##*/}"
  rm -rf "$state/trash" "$state/applied"
  if [ -d "$state/next" ]; then mv "$state/next" "$state/trash"; fi
  drop "$2"
  rm -rf "$state/kept"
}

# `pulumi up` sends the release to a pod that has this file. Each reason to wait is logged once.
publish_folder() { # SETTINGS
  until sh "$scripts/follow.sh" "$1"; do
    : >/dev/shm/waiting
    sleep 1
  done 2>&1 | awk '!seen[$0]++ { print; fflush() }'
  rm -f /dev/shm/waiting
}

publish() {
  # On a volume from the first version, `current` is the folder itself.
  if [ -d "$state/current" ] && [ ! -L "$state/current" ]; then
    mkdir -p "$state/releases"
    mv "$state/current" "$state/releases/first.0"
  fi
  rm -rf "$state/archives" "$state/restored"
  if [ "$1" != starter ] && cmp -s "$scripts/starter.html" "$root/index.html"; then rm "$root/index.html"; fi

  if [ "$1" = folder ]; then
    publish_folder "$2"
  else
    lock
    if [ "$1" = image ]; then publish_image "$2" "$3"; else publish_starter; fi
    point_sentinel
    unlock
  fi
  rm -rf "$state/trash" "$state/next" "$state/staged"
}

# As process 1, the shell would ignore these, and the pod would take half a minute to go. The image stops with QUIT.
trap 'exit 1' TERM QUIT
# A lock from a container before this one names a process that may exist here too.
rm -f /dev/shm/lock

# The other pods must find a new pod before its pages send visitors to them, and cluster DNS caches for 5 seconds.
# It is listed from the moment that it starts, so that time passes while it publishes.
sleep "${LEAST_SECONDS:-0}" &
# In the background, since the shell runs a trap only between commands.
publish "$@" &
wait $!
wait
