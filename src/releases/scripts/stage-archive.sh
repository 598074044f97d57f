#!/bin/sh
# Unpacks the release $1 to .doks-nginx/staged. Its archive is on the volume, or on another pod, or `pulumi up` sends it.
set -eu
release=$1
state=/usr/share/nginx/html/.doks-nginx
archive=$state/archives/$release.tar.gz
download=$state/archives/.download
# `pulumi up` looks for this file, and sends the archive to a pod that has it.
waiting=/dev/shm/waiting

# The Debian and Alpine builds of the nginx image have different tools.
peers() {
  { timeout 3 getent hosts "$PEERS" || timeout 3 nslookup -type=a "$PEERS." | sed -n '/^Name/,$p'; } 2>/dev/null |
    grep -oE '[0-9]+(\.[0-9]+){3}' | shuf
}
if command -v curl >/dev/null; then
  has() { timeout 2 curl -fsI "$1" >/dev/null; }
  start_download() { exec curl -fsS -o "$download" "$1"; }
else
  has() { timeout 2 wget -q --spider "$1" 2>/dev/null; }
  start_download() { exec wget -q -O "$download" "$1"; }
fi

# A peer that is deleted loses its network with the connection still open, so no end ever arrives.
# This watches the file's size, since not every build of busybox has a wget with a time limit.
stop_when_stalled() { # PID
  size=0
  while sleep 5; do
    before=$size
    size=$(stat -c %s "$download")
    [ "$size" -gt "$before" ] || break
  done
  echo "the peer has stopped sending" >&2
  kill "$1"
}

get() {
  : >"$download"
  start_download "$1" &
  client=$!
  stop_when_stalled $client &
  status=0
  wait $client || status=$?
  kill $! 2>/dev/null
  return $status
}

fetch() {
  for peer in $(peers); do
    url=http://$peer:8082/archives/$release.tar.gz
    has "$url" || continue
    rm -f "$waiting"
    echo "fetching the site from $peer"
    get "$url" && mv "$download" "$archive" && return
  done
  return 1
}

# Runs a command on all of the release's files, in order. Each batch has their names between unit separators.
on_all_files() (
  IFS=$(printf '\037')
  for batch in ../names/*; do
    set -f
    # shellcheck disable=SC2046 # Split at the separators, and only there.
    "$@" $(cat "$batch")
  done
)

# The same sum as in src/releases/release.ts: the names, the sizes, and then the contents.
hash_of_incoming() {
  cd "$state/incoming/site"
  { cat ../names/* && on_all_files stat -c %s && on_all_files cat; } | sha256sum | cut -c 1-64
}

unpack() {
  rm -rf "$waiting" "$state/incoming" "$state/staged"
  find "$state/archives" -name '*.tar.gz' ! -path "$archive" -exec rm -f {} +
  mkdir "$state/incoming" || exit
  if tar -xzf "$archive" -C "$state/incoming"; then
    [ "$(hash_of_incoming)" != "$release" ] || return 0
  elif gzip -t "$archive"; then
    echo "web.content: cannot unpack the site. If the volume is full, raise web.storage." >&2
    exit 1
  fi
  echo "the archive does not have the release's hash, and is thrown away" >&2
  rm "$archive"
  return 1
}

mkdir -p "$state/archives"
until { [ -f "$archive" ] || fetch; } && unpack; do
  [ -f "$waiting" ] || echo "no pod has this release of the site yet; waiting for 'pulumi up' to send it"
  : >"$waiting"
  sleep 1
done
rm -f "$download"
mv "$state/incoming/site" "$state/staged"
