"""Scores windowkeeper beside its peers on a folder of recorded runs.

A run is a file of Chat Completions messages. Its domain is its "domain" field, or else the name
of its folder. Its budget is what the system and the user said, plus a share of all the rest.
The peers `headroom` and `cliff` need the packages headroom-ai 0.42.0 and cliffcompaction 0.1.0.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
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
SMALLEST_HISTORY = 2_000  # tokens of history that every budget leaves room for


def load(folder: Path) -> dict[str, list[Run]]:
    domains = defaultdict(list)
    for path in files_in(folder):
        transcript = read_transcript(path)
        run = Run.of(transcript)
        if run.format is not CHAT or not run.calls:
            raise InputError(f"{path}: a run needs model calls in the openai-chat format")
        domains[(transcript.body or {}).get("domain", path.parent.name)].append(run)
    if not domains:
        raise InputError(f"{folder} is not a folder of runs")
    return dict(sorted(domains.items()))


def budget_of(run: Run, share: float) -> int:
    said = sum(view.size for view in run.views if view.of_kind("system", "user"))
    rest = sum(view.size for view in run.views) - said
    return said + max(SMALLEST_HISTORY, int(share * rest))


def measure(runs: list[Run], scorer: Scorer, share: float) -> Row:
    scores = [scorer(run, budget_of(run, share)) for run in runs]
    total = sum(scores, Score())
    return {
        **{f"{name} %": value for name, value in total.percentages.items()},
        "bill %": fmean(one.percentages["bill"] for one in scores),  # so long runs do not rule it
        "markers": 1000 * total.markers / total.tokens,
        **{fault: getattr(total, fault) for fault in FAULTS},
    }


def by_domain(domains: dict[str, list[Run]], scorer: Scorer, share: float) -> dict[str, Row]:
    """A row for each domain, and under "all" their mean, with faults summed."""
    rows = {domain: measure(runs, scorer, share) for domain, runs in domains.items()}
    columns = {name: [row[name] for row in rows.values()] for name in next(iter(rows.values()))}
    return rows | {"all": {n: (sum if n in FAULTS else fmean)(v) for n, v in columns.items()}}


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
    print(f"\n{title:<28}" + "".join(f"{column:>9}" for column in rows["all"]))
    for domain, row in rows.items():
        print(f"  {domain:<26}" + "".join(f"{value:>9.1f}" for value in row.values()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["sliding", "halving"])
    parser.add_argument("--share", nargs="+", type=float, default=[0.25, 0.5])
    parser.add_argument("--door", choices=["stdio", "python", "none"], default="stdio")
    parser.add_argument("--figures", type=Path, help="a JSON file to add the rows to")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw those rows in")
    args = parser.parse_args()
    domains = load(args.runs)
    figures = json.loads(args.figures.read_text()) if args.figures and args.figures.exists() else {}
    scorers: dict[str, Scorer] = {name: partial(peer, name) for name in args.peers}
    with ExitStack() as stack:
        if args.door != "none":
            ours = in_process if args.door == "python" else stack.enter_context(over_stdio())
            scorers["windowkeeper"] = ours
        for share in args.share:
            for name, scorer in scorers.items():
                rows = by_domain(domains, scorer, share)
                figures.setdefault(f"share {share}", {})[name] = rows
                report(f"{name}, share {share}", rows)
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
