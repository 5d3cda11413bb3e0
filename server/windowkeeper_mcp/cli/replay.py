"""`windowkeeper replay`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from windowkeeper import InputError, Score, WindowKeeper, counted, read_transcript
from windowkeeper_mcp.cli.output import json_option, print_json, print_table
from windowkeeper_mcp.cli.policy_options import policy_options
from windowkeeper_mcp.cli.sources import paths_argument, warn_of_damage, work_through

COUNTS = ("blind", "cuts", "largest", "over", "invalid", "unheard")
LEGEND = """
bill    input cost with prompt caching, in tokens at the plain price, and against no management
blind   calls that use a value from a tool result, and whose window no longer shows it
unread  new results' text that the model never saw
forgot  the model's own last six messages that are missing
cuts    times that text already sent was changed
over    windows above the budget"""


@click.command()
@paths_argument
@policy_options
@json_option
def replay(paths: Sequence[Path], as_json: bool, **options: Any) -> None:
    """Show what each strategy would have cost and lost on these sessions.

    FILE is anything that `import` takes. Nothing is stored, and no model is called. The prompt
    cache goes cold where timestamps show a pause of --cache-ttl-seconds, by default 300.
    """
    replayed = WindowKeeper(expires=False).replay(options, "windowkeeper replay")

    def play(file: Path) -> None:
        transcript = read_transcript(file)
        warn_of_damage(file, transcript.damaged_lines)
        try:
            replayed.add(transcript)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    went_well = work_through(paths, "Replaying", play)
    if replayed.sessions:
        show = _print_json if as_json else _print_table
        show(replayed.sessions, replayed.timing.budget_tokens, replayed.scores)
    elif went_well:
        raise InputError("there is no model call to replay")
    if not went_well:
        raise SystemExit(1)


def _print_json(sessions: int, budget: int, totals: Mapping[str, Score]) -> None:
    rows = [
        {
            "strategy": name,
            "bill": round(score.bill),
            **{f"{key}_percent": round(share, 1) for key, share in score.percentages.items()},
            **{count: getattr(score, count) for count in COUNTS},
        }
        for name, score in totals.items()
    ]
    whole = totals["none"]
    calls = {"calls": whole.calls, "cold_calls": whole.cold, "needy_calls": whole.needy}
    print_json({"sessions": sessions, "budget_tokens": budget, **calls, "strategies": rows})


def _print_table(sessions: int, budget: int, totals: Mapping[str, Score]) -> None:
    whole = totals["none"]
    click.echo(
        f"{counted(sessions, 'session')}, {counted(whole.calls, 'model call')} "
        f"({whole.cold} with a cold cache), a budget of {budget:,} tokens\n"
    )
    rows = []
    for name, score in totals.items():
        share = {key: f"{value:.0f}%" for key, value in score.percentages.items()}
        bill = f"{score.bill:,.0f} ({share['bill']})"
        blind = f"{score.blind}/{score.needy} ({share['blind']})"
        rows.append((name, bill, blind, share["unread"], share["forgot"], score.cuts, score.over))
    print_table(["strategy", "bill", "blind", "unread", "forgot", "cuts", "over"], rows)
    click.echo(LEGEND)
