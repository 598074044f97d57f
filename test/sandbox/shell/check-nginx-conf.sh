#!/bin/bash
# `nginx -t` on src/web/nginx.conf, in the file system of the sandbox's nginx image. Run it in the sandbox.
set -euo pipefail
root=$(mktemp -d)
tar -C "$root" -xf "$SANDBOX_RUNTIME/nginx-layer.tar"
mkdir -p "$root/dev/shm" "$root/etc/doks-nginx"
cp src/web/nginx.conf "$root/etc/doks-nginx"
touch "$root/etc/doks-nginx/custom.conf"
chmod -R a+rwX "$root"
# As in the pod, nginx is not root, and may still listen on port 80.
echo 80 > /proc/sys/net/ipv4/ip_unprivileged_port_start
chroot --userspec 10001:10001 "$root" /usr/sbin/nginx -t -e stderr -c /etc/doks-nginx/nginx.conf
