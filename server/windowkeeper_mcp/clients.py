"""The most that each host shows its model of one result, by the name that it has as a client."""

from __future__ import annotations

RESULT_BYTES = {
    "Visual Studio Code": 8_000,  # it moves a larger result to a file
    "codex": 10_000,  # it cuts out the middle: at this size for a model that it does not know
    "opencode": 50_000,
}


def result_bytes(client: str) -> int | None:
    """None if it takes any page of `read_elided`."""
    return next((size for name, size in RESULT_BYTES.items() if client.startswith(name)), None)
