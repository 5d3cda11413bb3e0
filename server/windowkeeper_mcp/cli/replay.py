"""`windowkeeper replay`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from windowkeeper import InputError, Policy, PolicyError
from windowkeeper.config import load_config
from windowkeeper.elide.marker import counted
from windowkeeper.home import find_home
from windowkeeper.replay.runs import CACHE_SECONDS, Run
from windowkeeper.replay.scoring import Score, unmanaged
from windowkeeper.replay.trials import trial
from windowkeeper.transcripts import read_transcript
from windowkeeper.window.policy import STRATEGIES, build_policy
from windowkeeper_mcp.cli.output import json_option, print_json, print_table
from windowkeeper_mcp.cli.policy_options import policy_options
from windowkeeper_mcp.cli.sources import paths_argument, warn_of_damage, work_through

DOOR = "windowkeeper replay"
REPLAYED = ("distill", "sliding_window", "token_budget")  # a summary would need a model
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
    defaults = load_config(find_home(None)).policy_defaults()
    known = {**defaults, **{name: value for name, value in options.items() if value is not None}}
    if "budget_tokens" not in known:
        fault = "budget_tokens is missing, and replay scores against it"
        raise PolicyError(DOOR, [f"{fault}; allowed: a whole number, at least 1"])
    policies = _policies(options, defaults)
    timing = {name: known.get(name) for name in ("budget_tokens", "cache_ttl_seconds")}
    limits: Any = build_policy(DOOR, timing)
    budget, cache_seconds = limits.budget_tokens, limits.cache_ttl_seconds or CACHE_SECONDS
    totals = {name: Score() for name in ("none", *policies)}
    sessions: list[Path] = []

    def play(file: Path) -> None:
        main = read_transcript(file)
        warn_of_damage(file, main.damaged_lines)
        try:
            runs = [Run.of(one, cache_seconds) for one in (main, *main.subagents)]
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        for run in runs:
            if run.calls:
                sessions.append(file)
                totals["none"] += unmanaged(run, budget)
                for name, policy in policies.items():
                    totals[name] += trial(run, policy, budget)

    went_well = work_through(paths, "Replaying", play)
    if sessions:
        (_print_json if as_json else _print_table)(len(sessions), budget, totals)
    elif went_well:
        raise InputError("there is no model call to replay")
    if not went_well:
        raise SystemExit(1)


def _policies(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Policy]:
    """Each strategy, or the one that is named, with those of the options that it takes."""
    named = options["strategy"]
    if named is not None and named not in REPLAYED:
        allowed = f"{', '.join(REPLAYED)}, which call no model"
        raise PolicyError(DOOR, [f"strategy is {named!r:.60}; allowed: {allowed}"])
    defaults = {"keep_recent_turns": Policy.model_fields["keep_recent_turns"].default, **defaults}
    policies = {}
    for name in [named] if named else REPLAYED:
        taken = {key: options[key] for key in options if key in STRATEGIES[name].model_fields}
        policies[name] = build_policy(DOOR, {**taken, "strategy": name}, defaults=defaults)
    return policies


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
