"""Fits the weights in windowkeeper/tuning.py to a folder of runs. Needs numpy and scipy.

At each of a run's cuts, the candidates are the words that only old results show, and the blocks of
the files that were read. The right answers are those that the model goes on to use. Each fit is a
softmax over the candidates of a cut, with the domains weighed by the root of their size.
"""

import argparse
import random
from collections import Counter, defaultdict
from dataclasses import replace
from math import log
from pathlib import Path

import numpy as np
from quality import budget_of, load
from scipy.optimize import minimize

from windowkeeper import Distill, tuning
from windowkeeper.accounts.replay.needs import shows
from windowkeeper.elide.blocks import Blocks
from windowkeeper.elide.worth import result_signs
from windowkeeper.strategies.distill import distill
from windowkeeper.strategies.distill.interest import Interest, outline_of
from windowkeeper.window import holds
from windowkeeper.window.linker import Linker
from windowkeeper.window.pieces import Entry
from windowkeeper.window.window import Window

SAMPLED = 60  # unused words of a result; each stands for its share of the rest
RIDGE = 0.0005


def cuts(run):
    """The window before each cut, its request, and how much the next calls need each thing."""
    policy = Distill(budget_tokens=budget_of(run, 32_000) or budget_of(run, 0.25))
    window, linker = Window(run.format, "/h", "/h/1/"), Linker(run.format, [], 0, lambda _: None)
    for index, call in enumerate(run.calls):
        entries = [Entry(view.message, view.parts, 0) for view in call.new]
        added = [piece for entry in entries for piece in linker.link(entry)]
        window = replace(window, pieces=window.pieces + added)
        revision = distill(window, policy, cold=False)
        if revision and revision.dropped:
            request = [p for turn in holds.current_request(window, policy) for p in turn.pieces]
            yield window, request, needed(run.calls[index:], policy.budget_tokens)
        window = revision.after if revision else window


def needed(calls, horizon):
    """What these calls use that no newer message shows. A call's needs share its weight."""
    weights, since, tokens = Counter(), "", 0
    for call in calls:
        since += "\n".join(view.readable for view in call.new)
        missing = [thing for thing in call.needs if not shows(since, thing)]
        for thing in missing:
            weights[thing.strip("/#.@-")] += len(missing) ** -0.7
        if (tokens := tokens + sum(view.size for view in call.new)) > horizon:
            break
    return weights


def old_results(window):
    return [p for p in window.pieces if p.part.kind == "result" and p not in window.new_results]


def word_rows(window, request, weights, interest):
    """For each candidate: its signs, how much it is needed, and the log of what it stands for."""
    evidence, chance = interest.evidence, random.Random(0)
    certain = [p for p in window.pieces if p.part.kind in ("system", "user")] + window.new_results
    seen = {word for piece in certain for word in piece.words}
    for piece in reversed(old_results(window)):
        outline = outline_of(window, piece)
        of_result = result_signs(outline, not request or piece.number > request[0].number)
        rate = min(1, SAMPLED / (1 + len(outline.vocabulary)))
        lines = zip(evidence.line_signs(outline), outline.words, strict=True)
        for of_line, words in sorted(lines, reverse=True):
            for word in words:
                if word not in seen and (word in weights or chance.random() < rate):
                    signs = [*evidence.word_signs(word), *of_result, *of_line]
                    yield *signs, weights[word], 0 if word in weights else -log(rate)
                seen.add(word)


def block_rows(window, _, weights, interest):
    """The same for blocks, each of which stands for its tokens."""
    lines = {thing: weight for thing, weight in weights.items() if " " in thing}
    for piece in old_results(window):
        if isinstance(blocks := outline_of(window, piece), Blocks):
            each = blocks.texts, interest.fresh_tokens(piece), interest.block_signs(piece)
            for text, tokens, signs in zip(*each, strict=True):
                if tokens >= 1:
                    yield *signs, sum(w for line, w in lines.items() if line in text), log(tokens)


FITS = {
    "words": (word_rows, tuning.WORD_WEIGHTS | tuning.RESULT_WEIGHTS | tuning.LINE_WEIGHTS),
    "blocks": (block_rows, tuning.BLOCK_WEIGHTS),
}


def tables_of(domains):
    """For each fit, a domain and a table of candidates for each cut."""
    tables = defaultdict(list)
    for domain, runs in domains.items():
        for window, request, weights in (cut for run in runs for cut in cuts(run)):
            interest = Interest(window, request)
            for name, (rows, _) in FITS.items():
                table = np.array(list(rows(window, request, weights, interest)), dtype=float)
                if len(table) and table[:, -2].any():
                    tables[name].append((domain, table))
    return tables


def loss_of(tables):
    """The loss and its gradient, as a function of the weights."""
    totals = Counter()
    for domain, table in tables:
        totals[domain] += table[:, -2].sum()
    wanted = np.concatenate([table[:, -2] / totals[domain] ** 0.5 for domain, table in tables])
    wanted /= wanted.sum()
    rows = np.vstack([table for _, table in tables])
    signs, offsets = rows[:, :-2], rows[:, -1]
    cut = np.concatenate([[index] * len(table) for index, (_, table) in enumerate(tables)])
    mass = np.bincount(cut, wanted)

    def loss(weights, ridge=0.0):
        scores = signs @ weights + offsets
        odds = np.exp(scores)
        sums = np.bincount(cut, odds)
        value = mass @ np.log(sums) - wanted @ scores + ridge * weights @ weights
        return value, signs.T @ ((mass / sums)[cut] * odds - wanted) + 2 * ridge * weights

    return loss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--hold-out", nargs="+", required=True, metavar="SOURCE")
    args = parser.parse_args()
    fitted = tables_of(load(args.runs, but=args.hold_out))
    held_out = tables_of(load(args.runs, only=args.hold_out))
    for name, (_, present) in FITS.items():
        none = np.zeros(len(present))
        best = minimize(loss_of(fitted[name]), none, (RIDGE,), jac=True, method="L-BFGS-B").x
        for (sign, weight), found in zip(present.items(), best, strict=True):
            print(f"{name}: {sign:<14} now {weight:5.2f}  fitted {found:5.2f}")
        for runs, tables in (("fitted", fitted), ("held out", held_out)):
            loss = loss_of(tables[name])
            none_, now, new = (loss(w)[0] for w in (none, np.array([*present.values()]), best))
            print(f"loss, {runs}: no weights {none_:.3f}, now {now:.3f}, fitted {new:.3f}\n")


if __name__ == "__main__":
    main()
