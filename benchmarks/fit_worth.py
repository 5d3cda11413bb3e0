"""Fits the weights in windowkeeper/elide/worth.py to a folder of runs. Needs numpy and scipy.

At points along each run, every word that only old results show is a candidate, and those that
the model goes on to use are the right answers. The fit is a softmax over the candidates of each
point, with every domain weighing the same. Every third run is held out.
"""

import argparse
import random
from collections import Counter
from dataclasses import replace
from math import log
from pathlib import Path

import numpy as np
from quality import budget_of, load
from scipy.optimize import minimize

from windowkeeper import Distill
from windowkeeper.elide import worth
from windowkeeper.strategies.distill import distill
from windowkeeper.strategies.distill.spender import evidence_of, result_signs
from windowkeeper.window import holds
from windowkeeper.window.linker import Linker
from windowkeeper.window.pieces import Entry
from windowkeeper.window.window import Window

WEIGHTS = worth.WORD_WEIGHTS | worth.RESULT_WEIGHTS | worth.LINE_WEIGHTS
POINTS = 14  # a run
SAMPLED = 150  # unused words of a result; each stands for its share of the rest
RIDGE = 0.004


def points(run):
    """Windows along the run, each with the words that the next calls need and their weight."""
    policy = Distill(budget_tokens=budget_of(run, 0.5))
    window, linker = (
        Window(run.format, "/home", "/home/1/"),
        Linker(run.format, [], 0, lambda _: None),
    )
    for index, call in enumerate(run.calls):
        entries = [Entry(view.message, run.format.read(view.message), 0) for view in call.new]
        window = replace(
            window, pieces=window.pieces + [p for e in entries for p in linker.link(e)]
        )
        if index > 2 and index % max(2, len(run.calls) // POINTS) == 0:
            coming = run.calls[index : index + max(8, len(run.calls) // 6)]
            # A call that needs many words is hard to save, so each of them counts for less.
            coming = sorted(coming, key=lambda later: -len(later.needs))
            needed = {w.strip("/#.@-"): len(c.needs) ** -0.5 for c in coming for w in c.needs}
            yield window, policy, needed
        if revision := distill(window, policy, cold=False):
            window = revision.after


def candidates(window, policy, needed, chance):
    """For each candidate: its signs, how much it is needed, and the log of what it stands for."""
    evidence = evidence_of(window, policy)
    request = next((turn.number for turn in holds.current_request(window, policy)), 0)
    certain = [t for t in window.turns if t.speaker != "model"] + window.turns[-1:]
    seen = {word for turn in certain for piece in turn.pieces for word in piece.words}
    for piece in reversed([p for p in window.pieces if p.part.kind == "result"]):
        outline = piece.outline
        of_result = result_signs(window, evidence, piece, request)
        rate = min(1, SAMPLED / (1 + len(outline.vocabulary)))
        lines = zip(evidence.line_signs(outline), outline.words, strict=True)
        for of_line, words in sorted(lines, reverse=True):
            for word in words:
                if word not in seen and (word in needed or chance.random() < rate):
                    signs = [*evidence.word_signs(word), *of_result, *of_line]
                    yield *signs, needed.get(word, 0), 0 if word in needed else -log(rate)
                seen.add(word)


def loss_of(tables):
    """The loss and its gradient, as a function of the weights."""
    totals = Counter()
    for domain, table in tables:
        totals[domain] += table[:, -2].sum() ** 0.5
    wanted = np.concatenate([t[:, -2] / t[:, -2].sum() ** 0.5 / totals[d] for d, t in tables])
    wanted /= len(totals)
    rows = np.vstack([table for _, table in tables])
    signs, offsets = rows[:, :-2], rows[:, -1]
    point = np.concatenate([[index] * len(table) for index, (_, table) in enumerate(tables)])
    mass = np.bincount(point, wanted)

    def loss(weights, ridge=0.0):
        scores = signs @ weights
        odds = np.exp(scores + offsets)
        sums = np.bincount(point, odds)
        value = mass @ np.log(sums) - wanted @ scores + ridge * weights @ weights
        return value, signs.T @ ((mass / sums)[point] * odds - wanted) + 2 * ridge * weights

    return loss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    runs = [(d, run) for d, found in load(parser.parse_args().runs).items() for run in found]
    chance, tables = random.Random(0), {"fitted": [], "held out": []}
    for index, (domain, run) in enumerate(runs):
        for point in points(run):
            table = np.array(list(candidates(*point, chance)), dtype=float)
            if len(table) and table[:, -2].any():
                tables["held out" if index % 3 == 2 else "fitted"].append((domain, table))
    losses = {name: loss_of(found) for name, found in tables.items()}
    none = np.zeros(len(WEIGHTS))
    best = minimize(losses["fitted"], none, (RIDGE,), jac=True, method="L-BFGS-B").x
    for (name, present), fitted in zip(WEIGHTS.items(), best, strict=True):
        print(f"{name:<10} now {present:5.2f}  fitted {fitted:5.2f}")
    for name, loss in losses.items():
        figures = [loss(weights)[0] for weights in (none, np.array([*WEIGHTS.values()]), best)]
        print(
            f"{name} runs, loss:", "no weights {:.3f}, now {:.3f}, fitted {:.3f}".format(*figures)
        )


if __name__ == "__main__":
    main()
