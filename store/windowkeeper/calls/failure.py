"""Whether a result says that its call failed."""

from __future__ import annotations

import re

EDGE = 400  # characters at each end of a result, where a tool says how it went

_OPENS_WITH_FAILURE = re.compile(
    r"(?i)\W*(?:\w*[_ ])?(?:error|fatal|failed|failure|exception|traceback|denied)\b"
    r"(?!\"?: ?(?:null|false|\"\"|0))"
    r"|[^\n:]{,60}\bfailed\b[:.]|The user doesn't want"
)
_STATUS = re.compile(
    r"(?i)(?:exit(?:ed)?|return)[ _]?(?:with )?(?:exit )?(?:code|status)\W{1,3}(-?\d{1,3})\b"
)


def says_it_failed(text: str) -> bool:
    if status := _STATUS.search(text[:EDGE]) or _STATUS.search(text[-EDGE // 4 :]):
        return int(status[1]) != 0
    return bool(_OPENS_WITH_FAILURE.match(text[:EDGE]))
