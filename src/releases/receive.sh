#!/bin/sh
# Runs in a pod, for `pulumi up`. It travels as the command's own text, since the pod may be from an older release.
#   status RELEASE               prints "has", "waits" or "busy"
#   receive RELEASE KILOBYTES    stores the archive from standard input, if there is room to unpack that many kilobytes
set -eu
# Errors go to the one stream that is read. The other stays open, since containerd closes the input when either ends.
exec 3>&2 2>&1
archives=/usr/share/nginx/html/.doks-nginx/archives
archive=$archives/$2.tar.gz

if [ "$1" = status ]; then
  if [ -f "$archive" ]; then echo has; elif [ -f /dev/shm/waiting ]; then echo waits; else echo busy; fi
  exit
fi

mkdir -p "$archives"
rm -f "$archives"/.upload.*
upload=$archives/.upload.$$
trap 'rm -f "$upload"' EXIT

# Each part follows a line with its size. Then come a line with 0, and one with the hash of all parts.
while read -r size && [ "$size" -gt 0 ]; do
  dd bs="$size" count=1 iflag=fullblock >>"$upload" 2>/dev/null || { echo "the volume is full: raise web.storage"; exit 1; }
done
read -r hash
[ "$(sha256sum <"$upload" | cut -c 1-64)" = "$hash" ] || { echo "the archive did not arrive intact"; exit 1; }

# Older archives go before this one is unpacked.
free=$(df -Pk "$archives" | awk 'NR == 2 { print $4 }')
older=$(find "$archives" -name '*.tar.gz' -exec du -k {} + | awk '{ sum += $1 } END { print sum + 0 }')
[ $((free + older)) -ge "$3" ] || { echo "the volume has no room to unpack the site: raise web.storage"; exit 1; }
mv "$upload" "$archive"
echo received
