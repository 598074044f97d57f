#!/bin/sh
# `follow.sh SETTINGS [TARGET]` brings the volume to the live release. SETTINGS is the hash of this pod's settings.
# TARGET is the `target` line of the ConfigMap doks-nginx-live. A starting pod omits it, and reads the mounted copy.
# If that fails for lack of room, the pod passes the word `last`, and serves the release that it already has.
set -eu
# shellcheck source=common.sh
. /etc/doks-nginx/common.sh
# shellcheck source=stage.sh
. "$scripts/stage.sh"
# shellcheck source=link.sh
. "$scripts/link.sh"
# shellcheck source=rules.sh
. "$scripts/rules.sh"
# shellcheck source=convert.sh
. "$scripts/convert.sh"
own_settings=$1
given=${2:-}
trap unlock EXIT
lock

# Compares two versions of doks-nginx-live, given as EPOCH.SEQUENCE. A recreated ConfigMap has a new, unordered epoch.
is_later() { [ "${1%%.*}" = "${2%%.*}" ] && [ "${1#*.}" -gt "${2#*.}" ]; }

# The mounted ConfigMap can lag by a minute or two behind what `pulumi up` has told this pod.
mounted=$(cat /etc/doks-nginx-live/target 2>/dev/null) || true
target=${given#last}
[ -n "$target" ] || target=$(cat /dev/shm/target 2>/dev/null) || true
if [ -z "$target" ] || is_later "${mounted%% *}" "${target%% *}"; then target=$mounted; fi
read_target "$target"

# $details lists "ID:RULES-HASH:SETTINGS-HASH" for each release. This function prints the two hashes of one release.
detail_of() { echo "$details" | tr , '\n' | sed -n "s/^$1://p"; }
rules_of() {
  detail=$(detail_of "$1")
  detail=${detail%:*}
  echo "${detail:-none}"
}

wait_for() {
  echo "no pod has $1 yet; waiting for 'pulumi up' to send it"
  exit 1
}

# On a full volume, keep serving the old release, but only if doks-nginx-live lists it with this pod's settings hash.
if [ "$given" = last ]; then
  [ -f /dev/shm/full ] || ! has_room 64 8 || exit 1
  [ -n "$served" ] && [ "$(detail_of "$served")" = "$(rules_of "$served"):$own_settings" ] || exit 1
  echo "the volume is full, so this pod serves the release $served. Raise web.storage."
  put_back_deleted
  if [ -s "$state/extra" ]; then
    unlisted_in "$served_manifest" <"$state/extra" | select_paths lingers >/dev/shm/lingering
    echo "${lingers_until:-0}" >/dev/shm/lingers-until
  fi
  load_rules "$(rules_of "$served")"
  point_sentinel
  exit
fi

rm -f /dev/shm/full
convert
recover
[ -n "$given" ] || put_back_deleted

if [ -z "$target" ] || is_later "$(readlink "$state/applied" || true)" "$mark"; then
  [ -n "$served" ] || wait_for "a release of the site"
  [ -z "$given" ] || exit 0
  if [ -n "$target" ] && [ -z "$(detail_of "$served")" ] && grep -q '^rules' "$served_manifest"; then
    wait_for "the record of the release $served"
  fi
  load_rules "$(rules_of "$served")"
  point_sentinel
  exit
fi
# Exit if this target is already applied. start.sh passes each one again when the mounted ConfigMap catches up.
[ -z "$given" ] || [ "$(cat /dev/shm/followed 2>/dev/null)" != "$target" ] || [ ! -L "$state/applied" ] || exit 0
echo "$target" >/dev/shm/target

# A pod with other nginx settings might expose the new release's hidden files, so it keeps its release until it rolls.
to_rules=$(rules_of "$to")
if [ "$settings" != "$own_settings" ]; then
  [ -z "$given" ] || exit 0
  # An empty $details means an earlier program version's release, whose private files only that version's nginx hid.
  [ -n "$details" ] || wait_for "a release for these settings"
  [ "$outgoing_settings" != "$own_settings" ] || { to=$outgoing to_rules=$outgoing_rules; }
  mark='' step=drop lingering=none
fi

# Switches to the staged release. If STEP is `add`, it only links the new files, and the old release stays served.
advance_to() { # STEP
  if [ "$release" = "$served" ]; then
    repair
  else
    [ -f "$lists/added" ] || add
    [ "$1" != add ] || return 0
    unpack_rules "$release_rules"
    patterns_to_withhold "$release_rules" "$(rules_of "$served")" "$(rules_of "$lingering")" >"$work/patterns"
    withhold "$work/patterns"
  fi
  load_rules "$release_rules"
  [ "$release" = "$served" ] || swap
}

# A pod that starts mid-release first serves the old release, like the other pods. If it cannot, it takes the new one.
if [ -z "$given" ] && [ "$step" != drop ] && [ "$served" != "$to" ]; then
  if [ "$from" != - ] && (stage "$from" "$(rules_of "$from")"); then
    select_release "$from" "$(rules_of "$from")"
    was_served=$served
    advance_to swap
    [ "$was_served" = "$from" ] || drop none 0
  else
    step=drop
  fi
fi

# A starting pod also looks for edited files. A running pod skips that, since `pulumi up` has just staged the release.
select_release "$to" "$to_rules"
is_listed=true
[ "$to" = "$served" ] || [ -f "$lists/needed" ] || is_listed=false
# An abandoned release's `add` step may have deleted a served file to create a directory, so the lists are rebuilt.
for mark_of_add in "$state"/staging/*/added; do
  [ ! -f "$mark_of_add" ] || [ "$mark_of_add" = "$lists/added" ] || { is_listed=false && rm "$mark_of_add"; }
done
if [ -z "$given" ] || ! $is_listed || ! is_usable; then
  stage "$to" "$to_rules" || wait_for "the release $to"
fi
advance_to "$step"
point_sentinel
if [ "$step" = drop ]; then
  assets=none
  for manifest in "$state/kept/$lingering/manifest" "$state/kept/$lingering".*/manifest; do [ ! -f "$manifest" ] || assets=$manifest; done
  drop "$assets" "${lingers_until:-0}"
fi
[ -n "$mark" ] || exit 0
[ "$(readlink "$state/applied")" = "$mark" ] || ln -sfn "$mark" "$state/applied"
echo "$target" >/dev/shm/followed
[ "$step" = drop ] || exit 0

is_four_fifths_full() { df "$1" "$root" | awk 'NR == 2 && $2 > 0 && $4 < $2 / 5 { found = 1 } END { exit !found }'; }

# Delete the releases that doks-nginx-live does not list, and older listed ones if the volume is 80% full. Keep those
# that can undo this release, supply the removed assets, or may still be uploading.
for spare in $(spare_releases "$keep"); do
  case ,$keep, in
    *",$spare,"*)
      [ "$spare" != "$from" ] && [ "$spare" != "$published" ] && [ "$spare" != "$lingering" ] || continue
      if is_four_fifths_full -Pk || is_four_fifths_full -Pi; then prune "$spare"; fi
      ;;
    *) [ "$state/kept/$spare/manifest" = "$assets" ] || [ -f "$state/kept/$spare/archive.tar.gz" ] || prune "$spare" ;;
  esac
done
for bundle in "$state"/rules/*; do
  case "$target " in *"${bundle##*/}"[:\ ]*) ;; *) rm -f "$bundle" ;; esac
done
