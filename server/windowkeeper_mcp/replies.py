"""The library's answers as JSON."""

from __future__ import annotations

import base64
import json
from typing import Any

import pydantic_core


def to_json(value: object, indent: int | None = None) -> str:
    """Bytes, which Gemini's SDK holds, come out as it sends them: in URL-safe base64."""
    try:
        # Three times as fast as the standard library on a window.
        return pydantic_core.to_json(value, indent=indent, bytes_mode="base64").decode()
    except ValueError:  # a lone surrogate, which only JSON's escape can carry
        separators = None if indent else (",", ":")
        return json.dumps(value, indent=indent, separators=separators, default=_plain)


def _plain(value: object) -> Any:
    return base64.urlsafe_b64encode(value).decode() if isinstance(value, bytes) else vars(value)
