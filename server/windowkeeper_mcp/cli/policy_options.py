"""The policy options as flags. Values pass through as typed, so that one validator judges them."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from windowkeeper import every_option

Command = TypeVar("Command", bound=Callable[..., Any])


def policy_options(command: Command) -> Command:
    for name, field in reversed(every_option().items()):
        flag, is_list = f"--{name.replace('_', '-')}", field.annotation == list[str]
        text = f"{field.title}: {'one to a flag' if is_list else field.description}."
        text += f" Default: {field.default}." if field.default else ""
        option = click.option(flag, metavar="VALUE", multiple=is_list, callback=_value, help=text)
        command = option(command)
    return command


def _value(_context: click.Context, _option: click.Parameter, given: Any) -> object:
    if isinstance(given, tuple):
        return list(given) or None
    try:
        value = json.loads(given or "null")
    except ValueError:
        return given
    return given if value is None else value  # None would mean that the flag was not given
