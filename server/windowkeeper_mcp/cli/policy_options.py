"""The policy options as flags. Values pass through as typed, so that one validator judges them."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FLAGS = {
    "--strategy": "distill (the default), sliding_window, token_budget or summarize_oldest.",
    "--budget-tokens": "The most tokens that the window may have.",
    "--keep-recent-turns": "How many of the last turns are held (6).",
    "--keep-last-tool-results": "How many tools' latest results are held beyond those (2).",
    "--cache-ttl-seconds": "For distill: the pause after which a cut is free.",
    "--retention": "conversation (the default), or discard to erase dropped turns.",
    "--thinking": "For Anthropic: prefix_checked (the default) or manual.",
}


def policy_options(command: Command) -> Command:
    command = click.option(
        "--keep-tools",
        multiple=True,
        metavar="GLOB",
        callback=lambda _context, _option, globs: list(globs) or None,
        help="Tools whose turns count as the user's words. May be repeated.",
    )(command)
    for flag, text in reversed(FLAGS.items()):
        command = click.option(flag, metavar="VALUE", callback=_literal, help=text)(command)
    return command


def _literal(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    try:
        value = json.loads(text or "null")
    except ValueError:
        return text
    return text if value is None else value  # None would mean that the flag was not given
