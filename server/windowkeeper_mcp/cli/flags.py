"""The library's errors name an option as Python spells it. A command's user typed a flag."""

from __future__ import annotations

import re

import click

_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""  # a value, which stays as it is
_OPENING = r"(?:^|(?<=[:;] ))\w+(?= is )"  # of a fault
_UNMISTAKABLE = r"`\w+`|(?<!\S)[a-z]+_\w+(?![^\s,;])"
_NAME = re.compile(f"{_QUOTED}|{_OPENING}|{_UNMISTAKABLE}")
_LIST = re.compile(r"(?<=has no such option; allowed: )[\w, ]+")


def in_flags(error: str, command: click.Command | None) -> str:
    if command is None or error.startswith("config.toml"):
        return error
    flags = {p.name: p.opts[0] for p in command.params if isinstance(p, click.Option)}

    def those_with_flags(names: re.Match[str]) -> str:
        return ", ".join(flags[name] for name in names[0].split(", ") if name in flags)

    error = _LIST.sub(those_with_flags, error)
    return _NAME.sub(lambda name: flags.get(name[0].strip("`"), name[0]), error)
