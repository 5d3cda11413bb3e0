"""Printing. Conversation text is untrusted, so it never reaches a terminal as control codes."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from windowkeeper_mcp.replies import to_json

STDOUT = Path("-")  # as the value of --output
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # and bidi


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text.replace("\r\n", "\n"))


def print_text(text: str) -> None:
    """Exact bytes into a pipe or a file, and escaped control codes on a terminal."""
    sys.stdout.flush()
    sys.stdout.buffer.write((harmless(text) if sys.stdout.isatty() else text).encode())
    sys.stdout.buffer.flush()


def print_json(value: object) -> None:
    print_text(to_json(value, indent=2) + "\n")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line for each row, however narrow the terminal: a folded id or span cannot be copied."""
    from rich.cells import cell_len, set_cell_size

    table = [columns, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    print_text("".join("  ".join(map(set_cell_size, row, widths)).rstrip() + "\n" for row in table))


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else harmless(str(value)).replace("\n", "\\n").expandtabs()
