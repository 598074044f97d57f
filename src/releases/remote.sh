# shellcheck shell=sh disable=SC2154
# What `pulumi up` and the commands run in a pod. It travels as the command's own text, after common.sh and stage.sh,
# since the pod may be from an earlier version. Each command ends by printing the volume's state, as one line of JSON.
#
#   status                    prints only that
#   list TREE                 prints "MTIME SIZE ./PATH" for each file of a tree under .doks-nginx
#   offer RELEASE KILOBYTES   takes a manifest from standard input, and prints the paths that the volume lacks
#   receive RELEASE           takes an archive of those from standard input
#   fetch RELEASE             stages a release from the volume and the peers
#   follow SETTINGS TARGET    takes a step of the live release
set -eu
# Errors go to the one stream that is read. The other stays open, since containerd closes the input when either ends.
exec 3>&2 2>&1

# The client gives up on a command that is silent for long.
while pause 20; do echo; done &
heartbeat=$!
upload=$state/.upload.$$
trap 'kill $heartbeat; rm -f "$upload"; unlock' EXIT

# Each part follows a line with its size. Then come a line with 0, and one with the hash of all parts.
read_upload() {
  rm -f "$state"/.upload.*
  while read -r size && [ "$size" -gt 0 ]; do
    dd bs="$size" count=1 iflag=fullblock >>"$upload" 2>/dev/null || { echo "the volume is full: raise web.storage"; exit 1; }
  done
  read -r hash
  [ "$(sha256sum <"$upload" | cut -c 1-64)" = "$hash" ] || { echo "the upload did not arrive intact"; exit 1; }
}

# After any redirects. The header keeps nginx from asking a peer. Empty if there is no answer, or no tool to ask with.
home_status() {
  set -- --header "Doks-Nginx-Peer: 1" http://127.0.0.1/
  if command -v curl >/dev/null; then within 2 curl -sIL "$@"; else within 2 wget -S --spider "$@"; fi |
    awk '$1 ~ /^HTTP\// { status = $2 } END { print status }'
}

staged=false
case $1 in
  list)
    if [ -d "$state/$2" ]; then (cd "$state/$2" && find . -type f -exec stat -c "%Y %s %n$(printf '\037')" {} +); fi
    echo
    ;;
  offer)
    select_release "$2"
    lock
    make_room "$3" 8
    unlock
    read_upload
    lock
    clear_incoming
    gzip -dc "$upload" >"$incoming/manifest"
    adopt_manifest "$incoming/manifest"
    gather
    if is_staged; then staged=true; else make_room_for_lacking; fi
    paths_of <"$kept/lacking"
    ;;
  receive)
    select_release "$2"
    read_upload
    lock
    unpack "$upload"
    if is_staged; then staged=true; fi
    ;;
  fetch)
    lock
    if stage "$2"; then staged=true; fi
    ;;
  follow) sh "$scripts/follow.sh" "$2" "$3" ;;
esac

complete=$(cd "$state/kept" 2>/dev/null && for id in *; do [ ! -f "$id/complete" ] || printf '%s ' "$id"; done) || true
printf '{"current":"%s","previous":"%s","applied":"%s","kept":"%s","home":"%s","isWaiting":%s,"isStaged":%s}\n' \
  "$(release_at current)" "$(release_at previous)" "$(readlink "$state/applied" || true)" "$complete" "$(home_status)" \
  "$([ -f /dev/shm/waiting ] && echo true || echo false)" $staged
