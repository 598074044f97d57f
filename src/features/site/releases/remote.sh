# shellcheck shell=sh disable=SC2154
# `pulumi up` and the commands exec this script in a pod. It is passed to `sh -c`, after common.sh and stage.sh, since
# the pod's own scripts may be older. Each subcommand ends by printing the volume's state, as one line of JSON.
#
#   status                          prints only the state
#   check                           prints the paths of the served release that someone has deleted or edited
#   list [RELEASE]                  prints the manifest of a release, or of the served one, with its hashes cut short
#   show FILE                       prints a file under .doks-nginx, compressed and in Base64
#   rules RELEASE RULES KILOBYTES   takes compiled rules from standard input
#   offer RELEASE RULES KILOBYTES   takes a manifest from standard input, and prints the paths that the volume lacks
#   receive RELEASE RULES           takes an archive of the lacking paths from standard input
#   accept RELEASE RULES            counts an offered release as complete, if all that it lacks are edited files
#   fetch RELEASE RULES             stages a release from the volume and the peers, and prints the paths that it lacks
#   test RULES                      runs `nginx -t` on compiled rules
#   follow SETTINGS TARGET          takes a step of the live release
set -eu
# Errors go to stdout, which the client reads. Stderr stays open, since containerd closes stdin when either ends.
exec 3>&2 2>&1

# The client gives up on a command that prints nothing for a long time, so this loop prints a heartbeat.
while pause 20; do echo; done &
heartbeat=$!
upload=$state/.upload.$$
trap 'kill $heartbeat; rm -f "$upload"; unlock' EXIT

# Reads an upload from stdin. Each part follows a line with its size. A line with 0 and one with the SHA-256 end it.
read_upload() {
  rm -f "$state"/.upload.*
  while read -r size && [ "$size" -gt 0 ]; do
    dd bs="$size" count=1 iflag=fullblock >>"$upload" 2>/dev/null || { echo "the volume is full: raise web.storage"; exit 1; }
  done
  read -r hash
  [ "$(sha256sum <"$upload" | cut -c 1-64)" = "$hash" ] || { echo "the upload did not arrive intact"; exit 1; }
}

# Prints the HTTP status of / after redirects, or nothing. Doks-Nginx-Peer stops nginx from trying the other pods.
home_status() {
  set -- --header "Doks-Nginx-Peer: 1" http://127.0.0.1/
  if command -v curl >/dev/null; then within 2 curl -sIL "$@"; else within 2 wget -S --spider "$@"; fi |
    awk '$1 ~ /^HTTP\// { status = $2 } END { print status }'
}

# Locks the volume and repairs its state. Older pods lack link.sh, and are recognized by having no `served` symlink.
begin_staging() { # RELEASE RULES
  lock
  if [ -n "$served" ]; then
    # shellcheck source=../scripts/link.sh
    . "$scripts/link.sh"
    recover
  fi
  select_release "$1" "$2"
}
staged=lacking
end_staging() {
  if is_staged; then staged=whole; elif is_usable; then staged=damaged; fi
  [ ! -f "$lists/lacking" ] || paths_of <"$lists/lacking"
  [ "$release" != "$served" ] || repair
}

case $1 in
  check)
    read_served
    lines_lacking_in "$root" <"$served_manifest" | paths_of
    ;;
  list)
    read_served
    id=${2:-${served:-$(release_at current)}}
    if [ -f "$state/kept/$id/manifest" ]; then
      cut -c 1-8,65- "$state/kept/$id/manifest"
    elif [ -d "$state/current" ]; then
      (cd "$state/current" && find . -type f -exec stat -c '%Y %s %n' {} +) | awk '{ printf "%07x%s\n", $1 / 4, substr($0, index($0, " ")) }'
    fi
    ;;
  show) [ ! -f "$state/$2" ] || gzip -1 <"$state/$2" | base64 ;;
  rules | offer)
    begin_staging "$2" "$3"
    make_room "$4" 8
    unlock
    read_upload
    begin_staging "$2" "$3"
    mkdir -p "$incoming"
    gzip -dc "$upload" >"$incoming/$1"
    if [ "$1" = rules ]; then
      adopt_rules "$incoming/rules"
    else
      adopt_manifest "$incoming/offer"
      gather
      end_staging
    fi
    rm -rf "$incoming"
    ;;
  receive)
    read_upload
    begin_staging "$2" "$3"
    [ -f "$lists/needed" ] || gather
    [ ! -f "$lists/needed" ] || unpack "$upload"
    end_staging
    ;;
  accept)
    begin_staging "$2" "$3"
    [ -n "$(lines_where "$kept/files" 0 <"$lists/arriving")" ] || : >"$kept/complete"
    end_staging
    ;;
  fetch)
    begin_staging "$2" "$3"
    stage "$2" "$3" || true
    end_staging
    ;;
  test)
    lock
    # shellcheck source=../scripts/rules.sh
    . "$scripts/rules.sh"
    unpack_rules "$2"
    ;;
  follow) sh "$scripts/follow.sh" "$2" "$3" ;;
esac

read_served
complete=$(cd "$state/kept" 2>/dev/null && for id in *; do [ ! -f "$id/complete" ] || printf '%s ' "$id"; done) || true
bundles=$(cd "$state/rules" 2>/dev/null && echo *) || true
served=${served:-$(release_at current)}
printf '\n{"current":"%s","previous":"%s","applied":"%s","kept":"%s","rules":"%s","home":"%s","lingering":%s,"isWaiting":%s,"staged":"%s"}\n' \
  "${served%.*}" "$(release_at previous)" "$(readlink "$state/applied" || true)" "$complete" "$bundles" "$(home_status)" \
  "$([ -f /dev/shm/lingering ] && wc -l </dev/shm/lingering || echo 0)" "$([ -f /dev/shm/waiting ] && echo true || echo false)" $staged
