"""The library's answers as JSON."""

from __future__ import annotations

import base64
import json
from typing import Any


def to_json(value: object, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    text = json.dumps(
        value, ensure_ascii=False, indent=indent, separators=separators, default=_plain
    )
    # A lone surrogate, which an export may hold, cannot be written except as JSON's escape.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _plain(value: object) -> Any:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else vars(value)
