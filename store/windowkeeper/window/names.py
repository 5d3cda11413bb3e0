"""Tool names. A result that nothing names contributes nothing: a model would learn "unknown"."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from windowkeeper.formats.base import Part

PLAIN_NAME = re.compile(r"[A-Za-z0-9_.:-]{1,48}")


def tool_name(result: Part, name_of_nearest_call: Callable[[], str | None]) -> str | None:
    return result.name or name_of_nearest_call()


def is_among(tool: str | None, globs: Iterable[str]) -> bool:
    return tool is not None and any(fnmatchcase(tool, glob) for glob in globs)


def distinct(names: Iterable[str | None]) -> list[str]:
    """The names in order of first appearance, once each."""
    return list(dict.fromkeys(name for name in names if name))
