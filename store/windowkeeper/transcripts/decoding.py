"""From a file to JSON values: one document, or one value on each line."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from windowkeeper.errors import InputError, NoConversationError

LARGEST_FILE = 2**30  # bytes, once unpacked
CHUNK = 2**20
GZIP, ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_BARE_CR = re.compile(rb"\}[ \t]*\r\s*\{")


@dataclass(frozen=True)
class Decoded:
    values: list[Any]
    faults: dict[int, str]  # by line number
    unfinished: int | None = None  # the last line, if a writer may still be at it


def decode(path: Path) -> Decoded:
    data = _as_utf8(_read(path))
    if not data or data.isspace():
        raise NoConversationError("it is empty")
    try:
        return Decoded([_parse(data)], {})
    except ValueError as error:
        whole = _describe(error)
    values: list[Any] = []
    faults, number, line = {}, 0, b""
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            # The lines of an indented document must not pass for rows.
            if values or line.lstrip().startswith((b'{"', b'{ "')):
                values += [_parse(line)] if line.strip() else []
            elif line.strip() in (b"{", b"[") or line.lstrip().startswith(b"["):
                break
            elif line.strip():
                faults[number] = "it is not a JSON object"
        except ValueError as error:
            if _BARE_CR.search(line):
                raise InputError("its lines end in a bare CR; save it with LF or CRLF") from None
            faults[number] = getattr(error, "msg", None) or _describe(error)
    if not values:
        raise InputError(f"it is not JSON: {whole}")
    return Decoded(values, faults, None if line.endswith(b"\n") else number)


def _read(path: Path) -> bytes:
    import pyzstd  # here, since most programs that load the library read no file

    try:
        with path.open("rb") as file:
            source: io.BufferedIOBase = file
            if file.peek(4).startswith(GZIP):
                source = gzip.GzipFile(fileobj=file)
            elif file.peek(4).startswith(ZSTANDARD):
                source = pyzstd.ZstdFile(file)
            data = io.BytesIO()
            while chunk := source.read(CHUNK):
                data.write(chunk)
                if data.tell() > LARGEST_FILE:
                    raise InputError(f"it is larger than {LARGEST_FILE:,} bytes, the limit")
            return data.getvalue()
    except (OSError, EOFError, zlib.error, pyzstd.ZstdError) as error:
        raise InputError(f"it cannot be read: {getattr(error, 'strerror', 0) or error}") from None


def _as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data.removeprefix(b"\xef\xbb\xbf")
    try:
        return data.decode(encoding, "surrogatepass").encode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise InputError("it is not text in UTF-8, UTF-16 or UTF-32") from None


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data.decode("utf-8", "surrogatepass"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _describe(error: ValueError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"byte {error.start:,} is not UTF-8; save the file as UTF-8"
    return str(error)
