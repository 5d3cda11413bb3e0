"""Keeps an AI agent's context window small without losing anything."""

from importlib import import_module
from typing import TYPE_CHECKING

import windowkeeper.tuning  # noqa: F401  # so that importing it by name loads nothing else
from windowkeeper.errors import *  # noqa: F403
from windowkeeper.home import find_home as find_home

# The rest loads on first use: `--help` and `wrap` import this package, and must start quickly.
if TYPE_CHECKING:
    from windowkeeper.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        exports = vars(import_module("windowkeeper.exports"))
        public = {key: value for key, value in exports.items() if not key.startswith("_")}
        if name not in ("__all__", *public):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return public.get(name, list(public))
