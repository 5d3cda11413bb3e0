"""`windowkeeper replay`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from windowkeeper import InputError, Replay, WindowKeeper, counted, files_in, read_transcript
from windowkeeper_mcp.cli import sources
from windowkeeper_mcp.cli.output import json_option, print_json, print_table
from windowkeeper_mcp.cli.policy_options import policy_options

# With no FILE:
LATEST = 10  # sessions, since each takes seconds
BUDGET = 60_000
WIDTH = 80  # columns
COUNTS = ("blind", "cuts", "largest", "over", "invalid", "unheard")
SHARES = ("unread", "forgot", "stale", "untraced", "no_plan")
LEGEND = """
bill      input cost with caching, in tokens at the plain price
blind     calls that use a result's value which their window no longer shows
unread    new results' text that the model never saw
forgot    the model's own last six messages that are missing
stale     cuts that show a line of a file which the model has since replaced
untraced  files and records that the model changed, of which a cut says nothing
no plan   cuts that lose the model's latest to-do list
markers   in 1,000 tokens of window
cuts      times that text already sent was changed
over      windows above the budget
"""


@click.command()
@sources.paths_argument
@policy_options
@json_option
def replay(paths: Sequence[Path], as_json: bool, **options: Any) -> None:
    """Show what each strategy would have cost and lost on these sessions.

    FILE is anything that `import` takes. With none, it takes your ten latest sessions of Claude
    Code, Codex and Gemini CLI, and --budget-tokens defaults to 60,000.

    Nothing is stored, and no model is called. The prompt cache goes cold where timestamps show a
    pause of --cache-ttl-seconds, by default 300.
    """
    keeper = WindowKeeper(expires=False)
    files = files_in(*paths) if paths else sources.hosts_sessions()
    if not paths and options["budget_tokens"] is None:
        options["budget_tokens"] = keeper.config.policy_defaults().get("budget_tokens", BUDGET)
    replayed = keeper.replay(options, "windowkeeper replay")
    unknown: Counter[str] = Counter()
    if not paths and len(files) > LATEST:
        sources.warn(
            f"Taking the {LATEST} latest of {len(files):,} sessions. For more, give a folder."
        )
        files = files[-LATEST:]

    def play(file: Path) -> None:
        transcript = read_transcript(file)
        sources.warn_of_damage(file, transcript.damaged_lines)
        unknown.update(transcript.unknown_rows)
        try:
            replayed.add(transcript)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    went_well = sources.work_through(files, paths, "Replaying", play)
    sources.warn_of_unknown(unknown)
    if replayed.sessions:
        show = _print_json if as_json else _print_table
        show(replayed)
    elif went_well:
        raise InputError("there is no model call to replay")
    if not went_well:
        raise SystemExit(1)


def _print_json(replayed: Replay) -> None:
    rows = [
        {
            "strategy": name,
            "bill": round(score.bill),
            **{f"{key}_percent": round(share, 1) for key, share in score.percentages.items()},
            "markers": round(score.markers_per_thousand, 1),
            **{count: getattr(score, count) for count in COUNTS},
        }
        for name, score in replayed.scores.items()
    ]
    whole = replayed.scores["none"]
    asked = {"sessions": replayed.sessions, "budget_tokens": replayed.timing.budget_tokens}
    calls = {"calls": whole.calls, "cold_calls": whole.cold, "needy_calls": whole.needy}
    print_json({**asked, **calls, "strategies": rows, "recommended": replayed.recommended})


def _print_table(replayed: Replay) -> None:
    whole, budget = replayed.scores["none"], replayed.timing.budget_tokens
    click.echo(
        f"{counted(replayed.sessions, 'session')}, {counted(whole.calls, 'model call')} "
        f"({whole.cold} with a cold cache), a budget of {budget:,} tokens\n"
    )
    columns = []
    for score in replayed.scores.values():
        share = {key: f"{value:.0f}%" for key, value in score.percentages.items()}
        bill = round(score.bill), share["bill"]
        blind = f"{score.blind}/{score.needy}", share["blind"]
        counts = f"{score.markers_per_thousand:.1f}", score.cuts, score.over
        columns.append((*bill, *blind, *(share[key] for key in SHARES), *counts))
    shares = [key.replace("_", " ") for key in SHARES]
    labels = ["bill", "", "blind", "", *shares, "markers", "cuts", "over"]
    print_table(["strategy", *replayed.scores], zip(labels, *columns, strict=True))
    click.echo(LEGEND)
    click.echo(click.wrap_text(_advice(replayed), WIDTH))


def _advice(replayed: Replay) -> str:
    name, budget = replayed.recommended, replayed.timing.budget_tokens
    whole, best = replayed.scores["none"], replayed.scores[name]
    if not whole.over:
        return f"Recommended: no change. The largest window has only {whole.largest:,} tokens."
    if name == "none":
        return "Recommended: no change, unless the window must fit. No strategy would cost less."
    return (
        f"Recommended: {name}, at {budget:,} tokens. It would have cost "
        f"{100 - best.percentages['bill']:.0f}% less, and {best.blind} of {whole.calls} calls "
        "would have had to read something back."
    )
