#!/usr/bin/env bash
# Real MCP servers to wrap, and the protocol's conformance suite.
set -euo pipefail
npm install --prefix .tools/mcp-servers --silent --no-audit --no-fund --no-package-lock --save-exact \
  @modelcontextprotocol/server-everything@2026.8.31 \
  @modelcontextprotocol/server-filesystem@2026.8.31 \
  @modelcontextprotocol/conformance@0.1.16 \
  @playwright/mcp@0.0.88 \
  node@22.24.0 # the conformance suite needs 22
