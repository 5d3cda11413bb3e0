#!/usr/bin/env bash
# Debian's Chromium, for the report page, and its sqlite3 shell, for the documented queries.
set -euo pipefail

mkdir -p .tools
for program in chromium sqlite3; do
  if ! command -v "$program" >/dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qq -o DPkg::Lock::Timeout=120 --no-install-recommends "$program" >/dev/null
  fi
  ln -sf "$(command -v "$program")" ".tools/$program"
done
