"""Outside programs, which the scripts in .ci/tools install under .tools."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def installed(path, script):
    """The program at this path under .tools. Without it the test skips, or in CI fails."""
    program = ROOT / ".tools" / path
    if not program.exists():
        stop = pytest.fail if os.environ.get("WINDOWKEEPER_TESTS_NEED_TOOLS") else pytest.skip
        stop(f"{program.name} is not installed: run `bash .ci/tools/{script}`")
    return program
