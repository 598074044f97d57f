#!/bin/sh
# This script is the command of the nginx container. It takes the same arguments as publish.sh.
set -eu
edge=/etc/doks-nginx-edge/edge.conf

# A container restart does not rerun the init containers, so publish.sh runs here if the site's files were deleted.
trap 'exit 1' TERM QUIT
if [ ! -e /dev/shm/sentinel ]; then
  sh /etc/doks-nginx/publish.sh "$@" &
  wait $!
fi
# Remove a lock that the previous container left, because its process id may now belong to another process.
rm -f /dev/shm/lock

# nginx cannot read the pod's name server or environment by itself, so pod.conf passes them on.
nameserver=$(awk '$1 == "nameserver" { print $2; exit }' /etc/resolv.conf)
cat >/dev/shm/pod.conf <<END
resolver $nameserver valid=1s ipv6=off;
map "" \$doks_peers { default "${PEERS:-}"; }
map "" \$doks_fallback { default "${FALLBACK:-}"; }
END
# nginx would not start with a missing CA bundle, so in an image without one, https:// upstreams answer 502 instead.
authorities=/etc/ssl/certs/ca-certificates.crt
if grep -qs 'BEGIN CERTIFICATE' $authorities; then
  echo "proxy_ssl_verify on; proxy_ssl_trusted_certificate $authorities;"
else
  echo 'return 502;'
  if grep -qs /dev/shm/tls.conf /etc/doks-nginx/proxy-*.conf; then
    echo "the image has no $authorities, so each https:// address of web.proxy answers 502" >&2
  fi
fi >/dev/shm/tls.conf
rm -f /dev/shm/*.sock

# This loop reloads nginx when the load balancer's host names change, since a rollout would take a one-pod site down.
loaded=$(cat "$edge")
while sleep 2; do
  current=$(cat "$edge") || continue
  [ "$current" = "$loaded" ] || kill -HUP $$
  loaded=$current
done &

# Ends the container, so that Kubernetes restarts it, if the site is gone from the volume or nginx hangs. A hung nginx
# lets a request time out, whereas an overloaded one closes the connection at once. No probe can tell the two apart.
is_hung() {
  if command -v curl >/dev/null; then set -- curl -s; else set -- wget -q --spider; fi
  ended=0
  timeout 3 "$@" http://127.0.0.1:8081/alive >/dev/null 2>&1 || ended=$?
  [ $ended = 124 ] || [ $ended = 143 ]
}
failures=0
while sleep 3; do
  if [ ! -e /dev/shm/sentinel ] || is_hung 2>/dev/null; then failures=$((failures + 1)); else failures=0; fi
  [ $failures -lt 3 ] || { echo "nginx hangs, or the site is gone from the volume: restarting" >&2 && kill -TERM $$; }
done &

# This loop deletes the previous release's assets when they expire, because the next release may be days away.
while sleep 2; do
  [ -f /dev/shm/lingers-until ] && [ "$(date +%s)" -ge "$(cat /dev/shm/lingers-until)" ] || continue
  sh -ec '. /etc/doks-nginx/common.sh; . $scripts/link.sh; trap unlock EXIT; lock; drop_lingering' || sleep 60
done &

# This loop applies the mounted ConfigMap doks-nginx-live, in case `pulumi up` could not update this pod by exec.
if [ "$1" = folder ]; then
  followed=$(cat /dev/shm/followed 2>/dev/null) || true
  mounted=$(cat /etc/doks-nginx-live/target 2>/dev/null) || true
  told=$(cat /dev/shm/target 2>/dev/null) || true
  # If doks-nginx-live was recreated, the mounted copy may have the old epoch (its random id), and must not be applied.
  [ -z "$told" ] || [ "${mounted%%.*}" = "${told%%.*}" ] || followed=$mounted
  while sleep 2; do
    mounted=$(cat /etc/doks-nginx-live/target 2>/dev/null) || continue
    # Wait until nginx is running, because it would never load rules that change while it is reading its configuration.
    if [ "$mounted" = "$followed" ] || ! grep -qs '^nginx: master' /proc/$$/cmdline; then continue; fi
    if sh /etc/doks-nginx/follow.sh "$2" "$mounted"; then followed=$mounted; else sleep 10; fi
  done &
fi

exec nginx -e stderr -c /etc/doks-nginx/nginx.conf
