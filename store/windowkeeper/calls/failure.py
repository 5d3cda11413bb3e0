"""Whether a result says that its call failed."""

from __future__ import annotations

import json
import re
from typing import Any

EDGE = 400  # characters at each end of a result, where a tool says how it went

_OPENS_WITH_FAILURE = re.compile(
    r"(?i)\W*(?:\w*[_ ])?(?:errore?|erro|erreur|fehler|ошибка|错误|エラー|오류|fatal|failed|failure"
    r"|exception|traceback|denied)\b(?!\"?: ?(?:null|false|\"\"|0))"
    r"|\w+(?:error|exception):|[^\n:]{,60}(?<!\b0 )\bfailed(?:[:.]| to | with )"
    r"|[^\n:]{,40}\bto replace (?:was )?not found"
    r"|(?:the )?user (?:doesn't want|denied|rejected|declined|cancell?ed)|unable to |could not "
)
_STATUS = re.compile(
    r"(?i)(?:exit(?:ed)?[ _]?(?:with )?(?:exit )?(?:code|status)|return[ _]?code)"
    r"[^\w,]{1,3}(-?\d{1,3})\b"
)


def says_it_failed(text: str) -> bool:
    if status := _STATUS.search(text[:EDGE]) or _STATUS.search(text[-EDGE // 4 :]):
        return int(status[1]) != 0
    if text.startswith("{"):
        try:
            return any(_is_bad_news(key.lower(), value) for key, value in json.loads(text).items())
        except (ValueError, RecursionError):
            pass
    return bool(_OPENS_WITH_FAILURE.match(text[:EDGE]))


def _is_bad_news(key: str, value: Any) -> bool:
    """Of a field at the top of a JSON result."""
    if key in ("ok", "success", "successful", "succeeded"):
        return value is False
    if key in ("error", "errors", "exception", "iserror", "is_error"):
        return bool(value)
    if key in ("status", "status_code", "statuscode") and isinstance(value, int):
        return 400 <= value < 600
    if key in ("status", "result", "outcome"):
        return str(value).lower() in ("error", "failed", "failure")
    return key == "failed" and value is True
