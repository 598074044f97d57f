#!/bin/sh
# The nginx container's command. Its arguments are those of publish.sh.
set -eu
edge=/etc/doks-nginx-edge/edge.conf

# Kubernetes restarts only this container when the site has gone from the volume, so the repair happens here.
[ -e /dev/shm/sentinel ] || sh /etc/doks-nginx/publish.sh "$@"

# What nginx cannot read from the pod by itself.
nameserver=$(awk '$1 == "nameserver" { print $2; exit }' /etc/resolv.conf)
cat >/dev/shm/pod.conf <<END
resolver $nameserver valid=1s ipv6=off;
map "" \$doks_peers { default "${PEERS:-}"; }
map "" \$doks_fallback { default "${FALLBACK:-}"; }
END
rm -f /dev/shm/*.sock

# The load balancer's names change without a restart, which with one replica would take the site down.
loaded=$(cat "$edge")
while sleep 2; do
  current=$(cat "$edge") || continue
  [ "$current" = "$loaded" ] || kill -HUP $$
  loaded=$current
done &

exec nginx -e stderr -c /etc/doks-nginx/nginx.conf
