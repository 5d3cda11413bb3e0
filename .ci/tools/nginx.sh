#!/usr/bin/env bash
# Debian's nginx, for the test of several proxies. It is only unpacked, so no service starts.
set -euo pipefail

if [ ! -x .tools/nginx/usr/sbin/nginx ]; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  mkdir -p .tools/nginx
  cd .tools/nginx
  apt-get download -qq nginx
  dpkg-deb --extract nginx_*.deb .
  rm nginx_*.deb
fi
