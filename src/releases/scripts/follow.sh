#!/bin/sh
# `follow.sh SETTINGS [TARGET]`: brings the volume to the live release. SETTINGS is the hash of this pod's own.
# TARGET is the line that the ConfigMap `live` has for the pods. A pod that is starting gives none, and reads it there.
set -eu
# shellcheck source=common.sh
. /etc/doks-nginx/common.sh
# shellcheck source=stage.sh
. "$scripts/stage.sh"
# shellcheck source=link.sh
. "$scripts/link.sh"
own_settings=$1
given=${2:-}
trap unlock EXIT
lock

# A target starts with "EPOCH.SEQUENCE". Those of two epochs have no order.
is_later() { [ "${1%%.*}" = "${2%%.*}" ] && [ "${1#*.}" -gt "${2#*.}" ]; }

# The mounted ConfigMap can lag by a minute or two behind what `pulumi up` has told this pod.
mounted=$(cat /etc/doks-nginx-live/target 2>/dev/null) || true
target=${given:-$(cat /dev/shm/target 2>/dev/null)} || true
if [ -z "$target" ] || is_later "${mounted%% *}" "${target%% *}"; then target=$mounted; fi
read -r mark step to settings from lingering outgoing_settings outgoing keep <<END
$target
END

wait_for() {
  echo "no pod has $1 yet; waiting for 'pulumi up' to send it"
  exit 1
}

if [ -z "$target" ] || is_later "$(readlink "$state/applied" || true)" "$mark"; then
  [ -d "$state/current" ] || wait_for "a release of the site"
  [ -n "$given" ] || add "$(basename "$(readlink "$state/current")")"
  point_sentinel
  exit
fi
# The pod's own loop comes second to `pulumi up`.
[ -z "$given" ] || [ "$(readlink "$state/applied")" != "$mark" ] || exit 0
echo "$target" >/dev/shm/target

# Files come with the rules that hide them. So a pod on the settings before keeps its release until it is replaced.
if [ "$settings" != "$own_settings" ]; then
  [ -z "$given" ] || exit 0
  [ "$outgoing_settings" != "$own_settings" ] || to=$outgoing
  mark='' step=drop lingering=none
fi

add_release() {
  mkdir -p "$state/releases"
  [ -L "$state/releases/$1.kept" ] || ln -s "../kept/$1/files" "$state/releases/$1.kept"
  add "$1.kept"
}

# A pod that starts in the middle of a release needs what the others serve. If it cannot get that, it goes ahead of them.
served=$(release_at current)
if [ -z "$given" ] && [ "$step" != drop ] && [ "$served" != "$from" ] && [ "$served" != "$to" ]; then
  if (stage "$from"); then
    add_release "$from"
    swap "$from.kept"
    drop none
  else
    step=drop
  fi
fi

# A start also puts back the files that someone has edited, if a peer has them.
if [ -z "$given" ] || [ ! -f "$state/kept/$to/complete" ]; then
  stage "$to" || [ "$served" = "$to" ] || wait_for "the release $to"
fi

# A running pod that has taken the step before this one need not look at every file again.
is_next() {
  [ -n "$given" ] && [ -L "$state/releases/$to.kept" ] && { [ "$step" != drop ] || [ "$served" = "$to" ]; } &&
    [ "$(readlink "$state/applied")" = "${mark%%.*}.$((${mark#*.} - 1))" ]
}
if ! is_next || [ "$step" = add ]; then add_release "$to"; fi
if [ "$step" = swap ] || { [ "$step" = drop ] && ! is_next; }; then swap "$to.kept"; fi
point_sentinel
if [ "$step" = drop ]; then drop "$lingering"; fi
[ -n "$mark" ] || exit 0
[ "$(readlink "$state/applied")" = "$mark" ] || ln -sfn "$mark" "$state/applied"
[ "$step" = drop ] || exit 0

# The other releases give way once a fifth of the volume is no longer free. One with an archive may be on its way in.
touch "$state/kept/$to"
for spare in $(spare_releases); do
  case ",$keep," in
    *",$spare,"*) if df -Pk "$root" | awk 'NR == 2 && $4 > $2 / 5 { exit 1 }'; then prune "$spare"; fi ;;
    *) [ -f "$state/kept/$spare/archive.tar.gz" ] || prune "$spare" ;;
  esac
done
