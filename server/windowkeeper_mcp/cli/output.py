"""Printing. Conversation text is untrusted, so it never reaches a terminal as control codes."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from windowkeeper_mcp.replies import to_json

STDOUT = Path("-")  # as the value of --output
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    default=50,
    show_default=True,
    help="The most to list.",
)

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

    table = [columns, *([table_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    print_text("".join("  ".join(map(set_cell_size, row, widths)).rstrip() + "\n" for row in table))


def terminal_width() -> int | None:
    """None for a pipe or a file, which gets everything whole unless COLUMNS is set."""
    is_limited = sys.stdout.isatty() or os.environ.get("COLUMNS")
    return shutil.get_terminal_size().columns if is_limited else None


def mention_more(there_are_more: object) -> None:
    if there_are_more:
        click.echo("There are more: raise --limit to see them.", err=True)


def one_line(text: str) -> str:
    return harmless(text).replace("\n", "\\n").expandtabs()


def table_cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else one_line(str(value))
