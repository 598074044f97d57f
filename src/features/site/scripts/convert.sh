# shellcheck shell=sh disable=SC2154,SC3013
# Migrates a volume from an earlier program version's layout, in place. There, each release was a tree of hard links
# under releases/ or kept/, and `current` was a symlink to one of them. An interrupted migration can be run again.

is_only_here() { [ ! -e "$current/$1" ] && [ "$tree/$1" -ef "$root/$1" ]; }
is_not_in_root() { [ ! "$current/$1" -ef "$root/$1" ] && [ -f "$current/$1" ]; }
is_in_tree() { [ -f "$tree/$1" ]; }

convert() {
  # In the program's first volume layout, `current` was a folder with the site's files, not a link to a release.
  if [ -d "$current" ] && [ ! -L "$current" ] && [ ! -f "$state/extra" ] && [ -z "$served" ]; then
    mkdir -p "$state/releases"
    mv "$current" "$state/releases/first.0"
  fi
  rm -rf "$state/archives" "$state/restored" "$state/swap"
  [ -d "$state/releases" ] || return 0
  rm -rf "$state/staging" "$state/previous"

  # First delete the older releases' copies of served files, which frees the inodes of their duplicate directories.
  old=$(release_at current)
  for other in "$state"/kept/*; do
    tree=$other/files
    rm -f "$other/lacking"
    [ -f "$state/kept/$old/complete" ] && [ "${other##*/}" != "$old" ] && [ -f "$other/manifest" ] && [ -d "$tree" ] || continue
    lines_also_in "$state/kept/$old/manifest" <"$other/manifest" | paths_of | select_paths is_in_tree | (cd "$tree" && in_batches rm -f)
    find "$tree" -depth -type d -exec rmdir {} + 2>/dev/null || true
  done

  # An old release with no manifest gets one without hashes, so that its removed assets can still be served for a day.
  for tree in "$state"/releases/*; do
    [ -d "$tree" ] || continue
    paths_in "$tree" -type f | tee "$work/paths" >>"$state/extra"
    id=${tree##*/}
    id=${id%.*}
    [ -f "$state/kept/$id/manifest" ] || { mkdir -p "$state/kept/$id" && sed 's/^/- 0 /' "$work/paths" | sort >"$state/kept/$id/manifest"; }
  done

  if [ -L "$current" ]; then
    [ -z "$old" ] || [ ! -f "$state/kept/$old/complete" ] || ln -sfn "$old" "$state/served"
    mv "$current" "$state/converting"
  fi
  [ ! -d "$state/converting" ] || mv "$(readlink -f "$state/converting")" "$current"
  mkdir -p "$current"
  for tree in "$state"/releases/*; do
    [ ! -d "$tree" ] || paths_in "$tree" -type f | select_paths is_only_here | (cd "$tree" && in_batches link_what_is_there "$current")
  done

  # An interrupted release may have left its files in the site's root. List the served files for `settle` to put back.
  read_served
  if [ -n "$served" ]; then
    paths_of <"$served_manifest" | select_paths is_not_in_root >"$work/paths"
    (cd "$current" && in_batches link_what_is_there "$state/kept/$served/files") <"$work/paths"
    mkdir -p "$state/staging/$served"
    cp "$work/paths" "$state/staging/$served/placing"
  fi
  : >>"$state/extra"
  rm -rf "$state/converting" "$state/releases"
}
