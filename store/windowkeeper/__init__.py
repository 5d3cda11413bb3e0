"""Keeps an AI agent's context window small without losing anything."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from windowkeeper.appending import Appended as Appended
    from windowkeeper.compacting import Compacted as Compacted
    from windowkeeper.conversations import WindowKeeper as WindowKeeper
    from windowkeeper.conversations import WindowView as WindowView
    from windowkeeper.elide.layout import lay_out as lay_out
    from windowkeeper.elide.shorten import shorten as shorten
    from windowkeeper.errors import HistoryConflictError as HistoryConflictError
    from windowkeeper.errors import InputError as InputError
    from windowkeeper.errors import NotFoundError as NotFoundError
    from windowkeeper.errors import PolicyError as PolicyError
    from windowkeeper.errors import StoreError as StoreError
    from windowkeeper.errors import WindowKeeperError as WindowKeeperError
    from windowkeeper.read_tool import ReadElidedTool as ReadElidedTool
    from windowkeeper.reading import Page as Page
    from windowkeeper.savings import Savings as Savings
    from windowkeeper.savings import Stats as Stats
    from windowkeeper.searching import Found as Found
    from windowkeeper.searching import Hit as Hit
    from windowkeeper.tokens import count_tokens as count_tokens
    from windowkeeper.window.policy import Distill as Distill
    from windowkeeper.window.policy import Policy as Policy
    from windowkeeper.window.policy import SlidingWindow as SlidingWindow
    from windowkeeper.window.policy import SummarizeOldest as SummarizeOldest
    from windowkeeper.window.policy import Summary as Summary
    from windowkeeper.window.policy import TokenBudget as TokenBudget
    from windowkeeper.window.record import WindowRecord as WindowRecord

# Names load on first use: hooks and `--help` import this package, and must start quickly.
_EXPORTS = {
    "appending": "Appended",
    "compacting": "Compacted",
    "conversations": "WindowKeeper WindowView",
    "elide.layout": "lay_out",
    "elide.shorten": "shorten",
    "errors": "HistoryConflictError InputError NotFoundError PolicyError StoreError "
    "WindowKeeperError",
    "read_tool": "ReadElidedTool",
    "reading": "Page",
    "savings": "Savings Stats",
    "searching": "Found Hit",
    "tokens": "count_tokens",
    "window.policy": "Distill Policy SlidingWindow SummarizeOldest Summary TokenBudget",
    "window.record": "WindowRecord",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
