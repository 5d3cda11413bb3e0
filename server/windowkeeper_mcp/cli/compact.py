"""`windowkeeper compact`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from windowkeeper import (
    Compacted,
    InputError,
    NotFoundError,
    WindowKeeper,
    counted,
    read_transcript,
)
from windowkeeper_mcp.cli.output import STDOUT, harmless, json_option, print_json, print_table
from windowkeeper_mcp.cli.policy_options import policy_options
from windowkeeper_mcp.cli.sources import warn_of_damage
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import meant_for_change
from windowkeeper_mcp.replies import to_json

DOOR = "windowkeeper compact"


@click.command()
@click.argument("source", metavar="FILE_OR_ID")
@policy_options
@click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path),
    help="Write the window to this file, or with - to standard output.",
)
@json_option
@pass_keeper
def compact(
    keeper: WindowKeeper, source: str, output: Path | None, as_json: bool, **options: Any
) -> None:
    """Compact a stored conversation or a file, and say what left.

    FILE is any file that `import` takes. It is stored first, so that its markers can be read
    back, and is never changed.
    """
    # pathlib would raise on an id that is too long for a path.
    is_file = os.path.exists(source) and not os.path.isdir(source)  # noqa: PTH110, PTH112
    if output:
        _check_output(output, Path(source) if is_file else None, as_json)
    if is_file:
        name, outcome, window = _compact_file(keeper, Path(source), options)
    else:
        try:
            name = meant_for_change(keeper, source, "compact")
        except NotFoundError as error:
            raise NotFoundError(f"{source!r:.200} is not a file, and {error}") from None
        outcome = keeper.compact_window(name, keeper.policy(name, options, DOOR))
        window = keeper.get_window(name).messages
    if output:
        _write(output, window)
    if as_json:
        print_json({"conversation": name, **vars(outcome)})
    elif output != STDOUT:
        _report(keeper, name, outcome)


def _check_output(output: Path, source: Path | None, as_json: bool) -> None:
    if output == STDOUT:
        if as_json:
            raise click.UsageError("--json and --output - would both write to standard output")
    elif not output.parent.is_dir():
        raise InputError(f"--output: there is no folder {output.parent}")
    elif source and output.exists() and output.samefile(source):
        raise InputError(f"--output would overwrite {source}; name another file")


def _compact_file(
    keeper: WindowKeeper, path: Path, options: dict[str, Any]
) -> tuple[str, Compacted, object]:
    """The stored copy's id, the outcome, and the window in the shape that the file has."""
    keeper.policy(None, options, DOOR)  # a wrong flag is refused before a large file is read
    transcript = read_transcript(path)
    if not transcript.messages:
        raise InputError(f"{path} has no messages")
    warn_of_damage(path, transcript.damaged_lines)
    try:
        name, prepared = keeper.compact_file(path, transcript, options, DOOR)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    window = prepared.request if transcript.body else next(iter(prepared.request.values()))
    return name, Compacted(prepared.tokens, prepared.fits, prepared.record), window


def _write(output: Path, window: object) -> None:
    if output == STDOUT:
        print_json(window)
        return
    try:
        output.write_bytes(to_json(window, indent=2).encode() + b"\n")
    except OSError as error:
        raise InputError(f"--output: {output} cannot be written: {error.strerror}") from None


def _report(keeper: WindowKeeper, name: str, outcome: Compacted) -> None:
    record = outcome.record
    if record is None:
        click.echo(harmless(f"{name}: {outcome.tokens:,} tokens, and nothing to do"))
        return
    click.echo(
        f"{harmless(name)}: {record.tokens_before:,} -> {record.tokens_after:,} tokens; "
        f"{counted(record.removed_message_count, 'message')} dropped, "
        f"{counted(record.elided_result_count, 'result')} shortened (record {record.id})"
    )
    if record.reason:
        click.echo(f"Why: {harmless(record.reason)}.")
    lost = keeper.list_dropped_tools(name, record.id)
    if lost.results:
        rows = [
            (r.tool, r.how, r.tokens_before, r.tokens_after, r.recover_at) for r in lost.results
        ]
        print_table(["tool", "result", "before", "after", "read it at"], rows)
    if lost.cursor:
        click.echo(f"and {lost.cursor} older ones")
    if record.note:
        is_same = record.tokens_after == record.tokens_before
        click.echo(f"{'Nothing changed' if is_same else 'Note'}: {harmless(record.note)}.")
    if not outcome.fits:
        holds = ", ".join(f"{r['hold']} ({counted(r['turns'], 'turn')})" for r in record.refusals)
        budget, limit = record.budget_tokens, "the provider's limit on bytes or images"
        if budget and outcome.tokens > budget:
            limit = f"the budget of {budget:,}"
        click.echo(f"Still over {limit}. Held: {holds}.")
