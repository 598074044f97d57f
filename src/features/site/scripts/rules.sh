# shellcheck shell=sh disable=SC2154
# Loads a release's compiled _redirects and _headers. Sidecars can write to the volume, so nginx reads a verified copy.
rules=/dev/shm/rules

# Sets $master, and fails unless nginx runs. The pid file may be left over from the previous container.
nginx_master() { master=$(cat /dev/shm/nginx.pid 2>/dev/null) && grep -qs '^nginx: master' "/proc/$master/cmdline"; }

# Runs `nginx -t` on a copy of the pod's settings that includes the rules in FOLDER.
test_rules() { # FOLDER
  mkdir -p "$work/test"
  for file in "$scripts"/*.conf; do sed "s|$scripts/|$work/test/|g; s|$rules/live/|$1/|g" "$file" >"$work/test/${file##*/}"; done
  verdict=$(nginx -t -q -e stderr -c "$work/test/nginx.conf" 2>&1) && return
  echo "nginx refuses the rules: $(echo "$verdict" | sed -n 's/.*\[emerg\]\( [0-9#]*:\)\{0,1\} //p' | head -n 1)"
  return 1
}

# Unpacks a release's compiled rules into /dev/shm. In the packed file, each part follows a line "#file NAME".
unpack_rules() { # HASH
  [ ! -d "$rules/$1" ] || return 0
  mkdir -p "$rules" "$work/rules"
  if [ "$1" != none ]; then
    cp "$state/rules/$1" "$work/bundle"
    [ "$(hash_of "$work/bundle" "$1")" = "$1" ] || { echo "the rules on the volume do not have their hash"; return 1; }
    awk -v folder="$work/rules" '/^#file / { file = $2 == "source.json" ? "/dev/null" : folder "/" $2; next } { print > file }' "$work/bundle"
    if nginx_master; then test_rules "$work/rules"; fi
  fi
  for other in "$rules"/*; do [ -L "$other" ] || [ "${other##*/}" = "$(readlink "$rules/live")" ] || rm -rf "$other"; done
  mv "$work/rules" "$rules/$1"
}

forced_patterns() { # HASH
  [ ! -f "$state/rules/$1" ] || awk '/^#file / { is_wanted = $2 == "forced"; next } is_wanted' "$state/rules/$1"
}

# Prints `grep -E` patterns for the files to delete before the rules change: those that the new rules hide, and those
# that an old forced (!) rule covered, if the new rules no longer have that rule.
patterns_to_withhold() { # NEW-HASH OLD-HASH...
  [ ! -f "$rules/$1/hidden" ] || cat "$rules/$1/hidden"
  forced_patterns "$1" >"$work/forced"
  shift
  for old; do forced_patterns "$old"; done |
    awk -v list="$work/forced" 'BEGIN { while ((getline line < list) > 0) seen[line] } !($0 in seen) { seen[$0]; print }'
}

is_accepting() { grep -qs '^nginx: worker' "$1/cmdline" && ! grep -qs 'shutting down' "$1/cmdline"; }

# Reloads nginx and waits until the old workers accept no new requests, so that no later step meets the old rules.
reload_nginx() {
  workers=$(grep -ls "^PPid:.$master\$" /proc/[0-9]*/status | sed 's|/status$||')
  old_workers=$(for worker in $workers; do if is_accepting "$worker"; then echo "$worker"; fi; done)
  kill -HUP "$master"
  deadline=$(($(date +%s) + 60))
  for worker in $old_workers; do
    while is_accepting "$worker"; do
      [ "$(date +%s)" -lt $deadline ] || return 1
      sleep 0.05
    done
  done
}

load_rules() { # HASH
  [ "$(cat /dev/shm/loaded-rules 2>/dev/null)" != "$1" ] || return 0
  unpack_rules "$1"
  before=$(readlink "$rules/live") || before=none
  rm -f /dev/shm/loaded-rules
  ln -sfn "$1" "$rules/live"
  if nginx_master && ! reload_nginx; then
    ln -sfn "$before" "$rules/live"
    echo "nginx did not load the rules: see its log"
    return 1
  fi
  echo "$1" >/dev/shm/loaded-rules
}
