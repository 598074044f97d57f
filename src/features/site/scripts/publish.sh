#!/bin/sh
# `publish.sh starter`, `publish.sh image RELEASE LINGERING` or `publish.sh folder SETTINGS`: brings the volume to what
# the pod is to serve, before its nginx starts. An interrupted run can be repeated.
set -eu
# shellcheck source=common.sh
. /etc/doks-nginx/common.sh
# shellcheck source=stage.sh
. "$scripts/stage.sh"
# shellcheck source=link.sh
. "$scripts/link.sh"
# shellcheck source=convert.sh
. "$scripts/convert.sh"

publish_starter() {
  forget_served
  drop none 0
  rm -rf "$state/applied" "$state/kept" "$state/rules" "$current" "$state/extra"
  if is_taken index.html; then return; fi
  # The starter page gets a fixed mtime, so that its ETag is the same on every pod.
  { cp "$scripts/starter.html" "$root/.starter" && touch -d @1000000000 "$root/.starter" && mv "$root/.starter" "$root/index.html"; } ||
    echo "no room for the starter page"
}

# An image tag may be pushed again with other files, so the release's id on the volume ends in its manifest's hash.
publish_image() { # RELEASE LINGERING
  if [ -d "$state/next" ]; then
    sh "$scripts/stage-image.sh"
    select_release "$1.$(hash_of "$state/staged/manifest" 00000000)" none
    mkdir -p "$kept"
    rm -rf "$kept/files"
    mv "$state/staged/manifest" "$state/staged/files" "$kept"
    sync -f "$state"
    if list_changes && [ "$release" != "$served" ]; then
      add
      withhold none
      swap
    else
      repair
    fi
    rm -rf "$state/trash" "$state/applied"
    mv "$state/next" "$state/trash"
  fi
  [ -n "$served" ] || { echo "web.content: the volume has lost the site. Delete the pod." >&2; exit 1; }
  put_back_deleted

  # Image content has no rollback, so keep only two manifests: the served one, and the one whose removed assets stay.
  assets=none
  for other in "$state"/kept/*; do
    rm -rf "$other/complete" "$other/files" "$other/archive.tar.gz"
    case ${other##*/} in "$served") ;; "$2" | "$2".*) assets=$other/manifest ;; *) rm -rf "$other" ;; esac
  done
  rm -rf "$state/rules"
  # Removed assets stay served for a day after this pod switched, since image content has no ConfigMap with a deadline.
  drop "$assets" $(($(stat -c %Y "$state/served") + 86400))
}

# Retries until the pod has the release. /dev/shm/waiting asks `pulumi up` to upload it. awk drops repeated log lines.
publish_folder() { # SETTINGS
  until sh "$scripts/follow.sh" "$1" || sh "$scripts/follow.sh" "$1" last; do
    : >/dev/shm/waiting
    sleep 1
  done 2>&1 | awk '!seen[$0]++ { print; fflush() }'
  rm -f /dev/shm/waiting
}

publish() {
  if [ "$1" != starter ] && cmp -s "$scripts/starter.html" "$root/index.html"; then rm "$root/index.html"; fi

  if [ "$1" = folder ]; then
    publish_folder "$2"
  else
    lock
    convert
    recover
    if [ "$1" = image ]; then publish_image "$2" "$3"; else publish_starter; fi
    point_sentinel
    unlock
  fi
  rm -rf "$state/trash" "$state/next" "$state/staged"
}

# Process 1 ignores TERM and the image's stop signal QUIT unless it traps them, so the pod would take 30 s to stop.
trap 'exit 1' TERM QUIT
# Remove a lock that the previous container left, because its process id may now belong to another process.
rm -f /dev/shm/lock

# Other pods fetch a new page's assets from this pod, so they must resolve it first, and cluster DNS caches for 5 s.
# DNS lists a pod from the moment that it starts, so this delay runs while the pod publishes.
sleep "${LEAST_SECONDS:-0}" &
# publish runs in the background, because the shell runs a trap only between commands.
publish "$@" &
wait $!
wait
