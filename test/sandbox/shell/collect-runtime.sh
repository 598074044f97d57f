#!/bin/bash
# Unpacks a container runtime, nft, an nginx root filesystem and its exporter into the current folder. Installs nothing system-wide.
set -euo pipefail

mkdir -p apt/lists/partial image
apt=(apt-get -qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o APT::Sandbox::User=root)
"${apt[@]}" update

unpack() { # FOLDER PACKAGE...
  local folder=$1 package
  shift
  (cd apt && "${apt[@]}" download "$@")
  for package; do dpkg -x apt/"$package"_*.deb "$folder"; done
}
unpack . containerd runc containernetworking-plugins
unpack image nginx nginx-common busybox-static
unpack exporter prometheus-nginx-exporter
unpack nftables nftables libnftables1 libnftnl11 libmnl0 libxtables12 libjansson4 libedit2 libbsd0 libmd0
rm -r apt

# kube-proxy runs nft from PATH. This wrapper gives it the libraries that the host may lack.
cat > usr/sbin/nft <<'END'
#!/bin/sh
root=${0%/usr/sbin/nft}/nftables
LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu exec "$root/usr/sbin/nft" "$@"
END
chmod +x usr/sbin/nft

# Like the official alpine-slim image: nginx, its libraries and busybox.
ldd image/usr/sbin/nginx | grep -o '/[^ ]*' | xargs -I{} install -D {} image{}
busybox=$(find image -type f -name busybox -path '*/bin/*')
mkdir -p image/{bin,run,tmp,var/log/nginx}
for applet in $("$busybox" --list); do [ -e "image/bin/$applet" ] || ln -s "${busybox#image}" "image/bin/$applet"; done
# As Alpine's, this prints only the first address for `hosts`, and each address twice for `ahostsv4`.
cat > image/bin/getent <<'END'
#!/bin/sh
addresses=$(nslookup -type=a "$2." 2>/dev/null | sed -n '/^Name/,$p' | grep -oE '[0-9]+(\.[0-9]+){3}') || exit 2
for address in $addresses; do
  case $1 in
    hosts) echo "$address  $2" && break ;;
    ahostsv4) printf '%s  %s %s\n' "$address" STREAM "$2" "$address" DGRAM "$2" ;;
    *) exit 1 ;;
  esac
done
END
chmod +x image/bin/getent
echo 'root:x:0:0::/:/bin/sh' > image/etc/passwd
echo 'root:x:0:' > image/etc/group
tar -C image -cf nginx-layer.tar .
rm -r image
