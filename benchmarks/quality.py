"""Scores windowkeeper beside its peers on a folder of recorded runs.

A run is a file of Chat Completions messages. Its domain is its "domain" field, or else the name
of its folder. A room is a budget in tokens, for the runs of at least twice that size. Below 1 it
is a share: every run gets what the system and the user said, plus that share of the rest.
The peers `headroom` and `cliff` need the packages headroom-ai 0.42.0 and cliffcompaction 0.1.0.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean

from peers import CHAT, PEERS
from quality_chart import chart

from windowkeeper import Distill, InputError
from windowkeeper.accounts.replay.runs import Run
from windowkeeper.accounts.replay.scoring import Score, score
from windowkeeper.accounts.replay.trials import scratch_home, trial
from windowkeeper.transcripts import files_in, read_transcript

Row = dict[str, float]
Scorer = Callable[[Run, int], Score]

FAULTS = ("over", "invalid", "unheard")
BY_DOMAIN = ("blind %", "bill %", "unread %", "forgot %")  # under a share, means over the domains
SMALLEST_HISTORY = 2_000  # tokens of history that every budget leaves room for


def load(folder: Path, only: Sequence[str] = (), but: Sequence[str] = ()) -> dict[str, list[Run]]:
    """`only` and `but` are parts of a run's "source" field."""
    domains = defaultdict(list)
    for path in files_in(folder):
        transcript = read_transcript(path)
        facts = transcript.body or {}
        source = facts.get("source", "")
        if any(part in source for part in but) or (only and not any(p in source for p in only)):
            continue
        run = Run.of(transcript)
        if run.format is not CHAT or not any(view.by_model for view in run.views):
            raise InputError(f"{path}: a run needs model calls in the openai-chat format")
        domains[facts.get("domain", path.parent.name)].append(run)
    if not domains:
        raise InputError(f"{folder} is not a folder of runs")
    return dict(sorted(domains.items()))


def budget_of(run: Run, room: float) -> int:
    """0 if the run is no test of this room."""
    said = sum(view.size for view in run.views if view.of_kind("system", "user"))
    whole = sum(view.size for view in run.views)
    if room < 1:
        return said + max(SMALLEST_HISTORY, int(room * (whole - said)))
    return int(room) if whole >= 2 * room and said <= room / 2 else 0


def row_of(scores: list[Score]) -> Row:
    total = sum(scores, Score())
    return {
        "runs": len(scores),
        **{f"{name.replace('_', ' ')} %": value for name, value in total.percentages.items()},
        "bill %": fmean(one.percentages["bill"] for one in scores),  # so long runs do not rule it
        "markers": total.markers_per_thousand,
        **{fault: getattr(total, fault) for fault in FAULTS},
    }


def by_domain(domains: dict[str, list[Run]], scorer: Scorer, room: float) -> dict[str, Row]:
    """A row for each domain, and one for all."""
    scores = {
        domain: [scorer(run, budget) for run in runs if (budget := budget_of(run, room))]
        for domain, runs in domains.items()
    }
    if not (rows := {domain: row_of(found) for domain, found in scores.items() if found}):
        raise InputError(f"no run is twice as large as {room:g} tokens")
    means = {name: fmean(row[name] for row in rows.values()) for name in BY_DOMAIN if room < 1}
    return rows | {"all": row_of([one for found in scores.values() for one in found]) | means}


def peer(name: str, run: Run, budget: int) -> Score:
    return score(run, PEERS[name](budget), budget)


def in_process(run: Run, budget: int) -> Score:
    return trial(run, Distill(budget_tokens=budget), budget)


@contextmanager
def over_stdio() -> Iterator[Scorer]:
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    with scratch_home() as home, start_blocking_portal() as portal:
        server = StdioServerParameters(
            command=sys.executable,
            args=["-m", "windowkeeper_mcp", "serve"],
            env={"WINDOWKEEPER_HOME": str(home)},
        )
        numbers = count(1)

        def scorer(run: Run, budget: int) -> Score:
            name = f"run-{next(numbers)}"

            def call(tool: str, **arguments: object) -> str:
                result = portal.call(client.call_tool, tool, {"conversation": name, **arguments})
                if result.is_error:
                    raise InputError(result.content[0].text)
                return result.content[0].text

            def step(new: list[dict]) -> list[dict]:
                call("append_messages", messages=new, format=CHAT.name)
                call("compact_window", budget_tokens=budget)
                return json.loads(call("get_window"))["messages"]

            return score(run, step, budget)

        with portal.wrap_async_context_manager(Client(server)) as client:
            yield scorer


def report(title: str, rows: dict[str, Row]) -> None:
    print(f"\n{title:<28}" + "".join(f"{column:>11}" for column in rows["all"]))
    for domain, row in rows.items():
        print(f"  {domain:<26}" + "".join(f"{value:>11.1f}" for value in row.values()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["sliding", "halving"])
    parser.add_argument("--room", nargs="+", type=float, default=[32_000, 64_000, 0.25])
    parser.add_argument("--sources", nargs="+", default=[], help="take only the runs from these")
    parser.add_argument("--door", choices=["stdio", "python", "none"], default="stdio")
    parser.add_argument("--figures", type=Path, help="a JSON file to add the rows to")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw those rows in")
    args = parser.parse_args()
    domains = load(args.runs, only=args.sources)
    figures = json.loads(args.figures.read_text()) if args.figures and args.figures.exists() else {}
    scorers: dict[str, Scorer] = {name: partial(peer, name) for name in args.peers}
    with ExitStack() as stack:
        if args.door != "none":
            ours = in_process if args.door == "python" else stack.enter_context(over_stdio())
            scorers["windowkeeper"] = ours
        for room in args.room:
            title = f"share {room}" if room < 1 else f"{room:,.0f} tokens"
            for name, scorer in scorers.items():
                rows = by_domain(domains, scorer, room)
                figures.setdefault(title, {})[name] = rows
                report(f"{name}, {title}", rows)
    if args.figures:
        args.figures.write_text(json.dumps(figures, indent=2) + "\n")
    if args.chart:
        panels = {
            title: {name: (r["all"]["bill %"], r["all"]["blind %"]) for name, r in rows.items()}
            for title, rows in figures.items()
        }
        args.chart.write_text(chart(panels), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
