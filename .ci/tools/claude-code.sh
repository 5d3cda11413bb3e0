#!/usr/bin/env bash
# Claude Code, for the tests that drive it against a mock API.
set -euo pipefail

version=2.1.358
folder=.tools/claude-code
if ! grep -qs "\"version\": \"$version\"" "$folder/node_modules/@anthropic-ai/claude-code/package.json"; then
  mkdir -p "$folder"
  npm install --prefix "$folder" --no-package-lock --no-audit --no-fund --loglevel=error \
    "@anthropic-ai/claude-code@$version"
fi
