#!/usr/bin/env bash
# Codex, Gemini CLI, opencode, the MCP Inspector, the bundle validator, and a Node to run them.
set -euo pipefail

packages=(
  @anthropic-ai/mcpb@2.1.2
  @google/gemini-cli@0.72.0
  @modelcontextprotocol/inspector@2.19.0
  @openai/codex@0.177.4
  node@22.24.0
  opencode-ai@1.19.5
)
folder=.tools/hosts
if [ "$(cat "$folder/installed" 2>/dev/null)" != "${packages[*]}" ]; then
  npm install --prefix "$folder" --no-package-lock --no-audit --no-fund --loglevel error "${packages[@]}"
  echo "${packages[*]}" >"$folder/installed"
fi
