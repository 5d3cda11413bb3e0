"""`windowkeeper compact`."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

import click

from windowkeeper import Compacted, InputError, WindowKeeper
from windowkeeper.elide.marker import counted
from windowkeeper.transcripts import Transcript, read_transcript
from windowkeeper_mcp.cli.output import harmless, json_option, print_json, print_table
from windowkeeper_mcp.cli.policy_options import policy_options
from windowkeeper_mcp.replies import to_json

DOOR = "windowkeeper compact"


@click.command()
@click.argument("source", metavar="FILE_OR_ID")
@policy_options
@click.option("--output", type=click.File("wb", atomic=True), help="Write the window to this file.")
@json_option
def compact(source: str, output: Any, as_json: bool, **options: Any) -> None:
    """Compact a stored conversation or a file, and say what left.

    A file is stored first, so that its markers can be read back. It is never changed.
    """
    keeper, transcript, name = WindowKeeper(), Transcript([]), source
    if _is_file(source):
        policy = keeper.policy(None, options, DOOR)
        transcript = read_transcript(Path(source))
        # Each file and policy has its own conversation, since a dropped turn stays dropped.
        identity = to_json([transcript.messages, policy.model_dump()]).encode()
        name = f"{Path(source).stem}-{hashlib.sha256(identity).hexdigest()[:8]}"
        try:
            keeper.append_messages(name, transcript.messages, format=transcript.format, at=0)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    else:
        policy = keeper.policy(name, options, DOOR)
    outcome = keeper.compact_window(name, policy)
    if output:
        window = transcript.with_messages(keeper.get_window(name).messages)
        output.write(to_json(window, indent=2).encode() + b"\n")
    if as_json:
        print_json({"conversation": name, **vars(outcome)})
    elif not output or output.name != "-":
        _report(keeper, name, outcome)


def _is_file(source: str) -> bool:
    try:
        return Path(source).is_file()
    except OSError:  # an id may be too long for a path
        return False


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
    lost = keeper.list_dropped_tools(name, record.id)
    if lost.results:
        rows = [(r.tool, r.how, r.tokens, r.recover_at) for r in lost.results]
        print_table(["tool", "result", "tokens", "read it at"], rows)
    if lost.cursor:
        click.echo(f"and {lost.cursor} older ones")
    if record.note:
        click.echo(f"Nothing changed: {harmless(record.note)}.")
    if not outcome.fits:
        holds = ", ".join(f"{r['hold']} ({counted(r['turns'], 'turn')})" for r in record.refusals)
        click.echo(f"Still over the budget of {record.budget_tokens:,}. Held: {holds}.")
