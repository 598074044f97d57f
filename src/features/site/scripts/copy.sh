#!/bin/sh
# Copies the folder $1 to .doks-nginx/next on the volume. It runs in web.content.image, so it uses only basic tools.
set -e
next=/usr/share/nginx/html/.doks-nginx/next
[ -d "$1" ] || { echo "web.content.path: the image has no folder $1" >&2; exit 1; }
[ ! -d $next ] || chmod -R u+rwX $next
rm -rf $next
mkdir -p $next
cp -RP "$1/." $next
chmod -R u+rwX $next
