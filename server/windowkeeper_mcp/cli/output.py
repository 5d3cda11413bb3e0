"""Printing. Conversation text is untrusted, so it never reaches a terminal as control codes."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence

import click

from windowkeeper_mcp.replies import to_json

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
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else harmless(str(value)).replace("\n", "\\n")
