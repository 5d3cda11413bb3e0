#!/usr/bin/env bash
# Datasette, for the documented queries, in an environment of its own.
set -euo pipefail

if [ ! -x .tools/datasette/bin/datasette ]; then
  uv venv --quiet --clear .tools/datasette
  uv pip install --quiet --python .tools/datasette "datasette==0.65.7"
fi
