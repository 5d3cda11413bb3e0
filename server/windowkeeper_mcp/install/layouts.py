"""The ways in which hosts write down a local server. All are read as the usual one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from windowkeeper_mcp.install.config_file import Document

Entry = dict[str, Any]
Place = Sequence[str]  # the keys that lead to an entry
_COMMENT_SIGN = re.compile(r"//|/\*|#")


class Layout:
    """The usual one: `command`, `args` and `env`."""

    env = "env"

    def read(self, written: Any) -> Any:
        return written

    def written(self, command: str, args: Sequence[str]) -> Entry:
        return {"command": command, "args": list(args)}

    def set_command(self, document: Document, place: Place, command: str) -> None:
        document.set([*place, "command"], command)

    def set_args(self, document: Document, place: Place, entry: Entry, args: list[str]) -> None:
        document.set([*place, "args"], args)

    def put_behind(self, document: Document, place: Place, entry: Entry, front: list[str]) -> None:
        """Makes the entry's command an argument of another."""
        words = [*front[1:], entry["command"]]
        if "args" in entry:
            for word in reversed(words):
                document.prepend([*place, "args"], word)
        else:
            self.set_args(document, place, entry, words)
        self.set_command(document, place, front[0])

    def take_from_behind(self, document: Document, place: Place, entry: Entry, index: int) -> None:
        """Makes the argument at this index the command."""
        self.set_command(document, place, entry["args"][index])
        for _ in range(index + 1):
            document.delete([*place, "args", 0])
        if index + 1 == len(entry["args"]):
            delete_unless_commented(document, [*place, "args"])


class OneArray(Layout):
    """opencode's: `command` holds the arguments too."""

    env = "environment"

    def read(self, written: Any) -> Any:
        match written:
            case {"type": "local", "command": [str(command), *args]}:
                usual = {"command": command, "args": args, "type": "stdio"}
                return written | usual | ({"env": written[self.env]} if self.env in written else {})
            case {"command": _}:  # in a form that opencode refuses
                return written | {"command": None}
        return written

    def written(self, command: str, args: Sequence[str]) -> Entry:
        return {"type": "local", "command": [command, *args]}

    def set_command(self, document: Document, place: Place, command: str) -> None:
        document.set([*place, "command", 0], command)

    def set_args(self, document: Document, place: Place, entry: Entry, args: list[str]) -> None:
        document.set([*place, "command"], [entry["command"], *args])

    def put_behind(self, document: Document, place: Place, entry: Entry, front: list[str]) -> None:
        for word in reversed(front):
            document.prepend([*place, "command"], word)

    def take_from_behind(self, document: Document, place: Place, entry: Entry, index: int) -> None:
        for _ in range(index + 1):
            document.delete([*place, "command", 0])


def delete_unless_commented(document: Document, keys: Place) -> None:
    """For a list or table that is now empty, but may hold what the user commented out."""
    before = document.text
    document.delete(keys)
    if len(_COMMENT_SIGN.findall(document.text)) < len(_COMMENT_SIGN.findall(before)):
        document.text = before
