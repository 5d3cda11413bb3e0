"""Bodies that travel compressed."""

from __future__ import annotations

import httpx2

LARGEST_BODY = 256 * 2**20  # bytes


def decoded(body: bytes, encoding: str | None) -> bytes | None:
    """None if it is damaged, or unpacks to more than any request holds."""
    if not encoding:
        return body
    headers = {"content-encoding": encoding}
    plain = bytearray()
    try:
        for chunk in httpx2.Response(200, headers=headers, content=[body]).iter_bytes():
            plain += chunk
            if len(plain) > LARGEST_BODY:
                return None
    except httpx2.DecodingError:
        return None
    return bytes(plain)
