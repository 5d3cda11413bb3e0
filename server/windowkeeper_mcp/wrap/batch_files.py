"""Starting a batch file such as npx.cmd. Windows has cmd.exe read its arguments as commands."""

from __future__ import annotations

import errno
import ntpath
import os
import re
from collections.abc import Sequence

# `%` is special even in quotes. An empty slice of %cd% after it leaves no name to expand.
_PERCENT = "%%cd:~,%"
_PLAIN = re.compile(r"[\w#$*+./:?@-]+", re.ASCII)


def is_batch_file(program: str) -> bool:
    return program.lower().endswith((".cmd", ".bat"))


def batch_command_line(command: Sequence[str]) -> str:
    """The line that hands each argument, as it is, to the program that the batch file starts."""
    if any("\n" in word or "\r" in word for word in command):
        raise OSError(errno.EINVAL, "a batch file cannot take an argument with a line break")
    shell = ntpath.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
    # No start-up script, slices on, `!` plain, and only the outer quotes removed.
    return f'"{shell}" /d /e:on /v:off /s /c "{" ".join(map(_quoted, command))}"'


def _quoted(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    # Backslashes are doubled before a quote. So is a quote: cmd.exe does not know `\"`.
    escaped = re.sub(r'\\+(?="|$)', r"\g<0>\g<0>", word).replace('"', '""')
    return f'"{escaped.replace("%", _PERCENT)}"'
