"""Images, documents and sound: what providers charge for them, and the files they leave as."""

from __future__ import annotations

import base64
import io
import re
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Literal

from windowkeeper.tokens import count_tokens

Provider = Literal["openai", "anthropic", "gemini"]

SUFFIXES = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/pdf": "pdf",
    "audio/wav": "wav",
    "audio/mp3": "mp3",
    "text/plain": "txt",
}
BASE64_OPENINGS = {
    "iVBORw0KGgo": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
    "JVBERi0": "application/pdf",
}
UNKNOWN_SIZE = (1092, 1092)  # an image behind a URL, which we never fetch
PAGE_TOKENS = {"openai": 1500, "anthropic": 2300, "gemini": 560}
GEMINI_IMAGE_TOKENS = {"LOW": 280, "MEDIUM": 560, "HIGH": 1120, "ULTRA_HIGH": 2240}
ANTHROPIC_IMAGE_CAP = 4784
ANTHROPIC_LONGEST_EDGE = 2576
SOUND_BYTES_PER_TOKEN = 500  # 32 tokens a second at 128 kbit/s
OPENAI_PATCHES, OPENAI_ORIGINAL_PATCHES = 1536, 10_000
PACKED_BYTES_PER_TOKEN = 16  # of a file that we cannot read, such as a .docx or .xlsx
SAMPLE = 200_000  # bytes of a text file that are counted; the rest is taken to be like them

_DATA_URL = re.compile(r"data:([^;,]*)[^,]*,")


@dataclass(frozen=True, slots=True)
class Media:
    mime: str
    data: str | bytes  # base64 or raw; for a link, the URL or the file's id
    tokens: int
    is_link: bool = False
    edge: int = 0  # an image's longer one in pixels, if known

    @property
    def sent_bytes(self) -> int:
        return len(self.data) if isinstance(self.data, str) else ceil(len(self.data) * 4 / 3)

    @property
    def noun(self) -> str:
        return "image" if self.mime.startswith("image") else "file"

    @property
    def suffix(self) -> str:
        return "txt" if self.is_link else SUFFIXES.get(self.mime, "bin")

    def content(self) -> bytes:
        return str(self.data).encode() if self.is_link else _decoded(self.data)


def embedded(provider: Provider, mime: str, data: str | bytes, detail: str = "") -> Media:
    """Media sent inside the message, as bytes, base64 or a data URL."""
    if isinstance(data, str) and (url := _DATA_URL.match(data)):
        mime, data = url[1], data[url.end() :]
    content = _decoded(data)
    if not mime.startswith("image"):
        return Media(mime, data, _file_tokens(provider, mime, content))
    import imagesize  # it loads urllib and ssl, which would slow every start

    width, height = imagesize.get(io.BytesIO(content))
    if min(width, height) <= 0:
        return Media(mime, data, _image_tokens(provider, *UNKNOWN_SIZE, detail))
    return Media(
        mime, data, _image_tokens(provider, width, height, detail), edge=max(width, height)
    )


def linked(provider: Provider, mime: str, link: str, detail: str = "") -> Media:
    if link.startswith("data:"):
        return embedded(provider, mime, link, detail)
    return Media(mime, link, embedded(provider, mime, b"", detail).tokens, is_link=True)


def recognised(encoded: str) -> Media | None:
    """Base64 in a block that we do not know, if it is a picture or a PDF, at the dearest price."""
    mimes = (mime for start, mime in BASE64_OPENINGS.items() if encoded.startswith(start))
    return next((embedded("anthropic", mime, encoded) for mime in mimes), None)


def _decoded(data: str | bytes) -> bytes:
    if isinstance(data, bytes):
        return data
    try:
        return base64.urlsafe_b64decode(data + "==")  # takes both alphabets
    except ValueError:
        return data.encode()


def _file_tokens(provider: Provider, mime: str, content: bytes) -> int:
    """Text goes by many types (JSON, XML, source code), so the content says what a file is."""
    if not content:
        return PAGE_TOKENS[provider]
    if mime.startswith(("audio", "video")):
        return ceil(len(content) / SOUND_BYTES_PER_TOKEN)
    sample = content[:SAMPLE]
    if content.startswith(b"%PDF") or (mime.endswith("pdf") and b"%PDF-" in sample[:1024]):
        return _pages(content) * PAGE_TOKENS[provider]
    if mime.startswith("text") or b"\0" not in sample:
        return ceil(count_tokens(sample.decode(errors="replace")) * len(content) / len(sample))
    return max(PAGE_TOKENS[provider], len(content) // PACKED_BYTES_PER_TOKEN)


def _image_tokens(provider: Provider, width: int, height: int, detail: str) -> int:
    if provider == "gemini":
        return GEMINI_IMAGE_TOKENS.get(detail.removeprefix("MEDIA_RESOLUTION_"), 1120)
    if provider == "anthropic":
        edge = max(width, height, ANTHROPIC_LONGEST_EDGE)
        across, down = (ceil(n * ANTHROPIC_LONGEST_EDGE / (28 * edge)) for n in (width, height))
        return min(ANTHROPIC_IMAGE_CAP, across * down)
    if detail == "low":
        return 85
    # The model is unknown here, so take the dearer of OpenAI's tiles and patches.
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    tiles = 85 + 170 * ceil(width * scale / 512) * ceil(height * scale / 512)
    patches = OPENAI_ORIGINAL_PATCHES if detail == "original" else OPENAI_PATCHES
    scale = min(1, sqrt(patches * 32 * 32 / (width * height)))
    return max(tiles, ceil(width * scale / 32) * ceil(height * scale / 32))


def _pages(content: bytes) -> int:
    import pypdf  # slow to import, and rarely needed

    try:
        return max(1, len(pypdf.PdfReader(io.BytesIO(content)).pages))
    except Exception:  # pypdf raises many kinds; whether the file is sound is the provider's call
        return 1
