"""One call: its purpose, what it is about, and the lines of files that it replaces."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from windowkeeper.calls import names
from windowkeeper.calls.shell import read_script

Purpose = Literal[
    "look",
    "read",  # a file
    "change",  # a file, a record, or anything in the world
    "run",  # a command that may change something
    "plan",  # the whole of a plan or to-do list
    "add task",
    "update task",
    "ask",  # the user
    "load",  # instructions
    "delegate",
    "unknown",
]
SHORTEST_LINE = 12  # characters; a shorter line, such as a brace, is in a file many times
LARGEST_SCRIPT = 20_000  # characters that are read of a command

_PATH_KEY = re.compile(r"(?i).*(?:path|file|file_?name)s?")
_SUBJECT_KEY = re.compile(
    r"(?i:.*_|)(?:id|ids|name|number|key|url|to|email|address|recipients?)|.*Id"
)
_CLOSING = frozenset(["cancel", "close", "complete", "delete"])
_RECIPIENT_KEYS = frozenset(["recipient", "recipients", "to"])
_SEARCH_REPLACE = re.compile(
    r"^[-<]{3,} ?SEARCH\n(.*?)^={3,}\n(.*?)^[+>]{3,} ?REPLACE", re.MULTILINE | re.DOTALL
)
_OLD_KEY, _NEW_KEY = re.compile(r"(?i)old|search|find|before"), re.compile(r"(?i)new|replace|after")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)(\S.*)", re.M)
_COMMAND_IN_CODE = re.compile(r"""\b(?:cmd|command)["']?: ?("(?:[^"\\]|\\.)*")""")


@dataclass(frozen=True, slots=True)
class Action:
    purpose: Purpose
    subjects: tuple[str, ...] = ()  # paths, ids and addresses, from its own arguments
    commands: tuple[str, ...] = ()  # the first words of each
    read: tuple[str, ...] = ()  # paths
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()  # lines, stripped
    added: str = ""  # the text that it writes
    is_script: bool = False
    overwrites: bool = False  # that text is the whole file, or the whole plan


def action_of(tool: str | None, arguments: str) -> Action:
    words, given = names.words_of(tool), _fields(arguments)
    keys = {key.lower() for key, _ in given}
    purpose = _bookkeeping(set(words), keys, given, names.changes_things(words))
    if purpose == "update task":
        status = _values(given, "status") or tuple(_CLOSING.intersection(words))
        return Action(purpose, (_subjects(given) or ("",))[:1] + status)
    if purpose:
        is_whole = purpose == "plan" and not re.search(r'"merge": ?true', arguments)
        return Action(purpose, overwrites=is_whole)
    if patch := next((text for _, text in given if _is_patch(text)), None):
        return _patch(patch)
    paths = tuple(text for key, text in given if _PATH_KEY.fullmatch(key) and "\n" not in text)
    paths += _values(given, "source", "destination") if "file" in words else ()
    if not paths and (script := _script(words, given)) is not None:
        return _command(script)
    # One tool may both show and edit, as its `command` says.
    words = names.words_of(next(iter(_values(given, "command")), "")[:30]) + words
    changes = names.changes_things(words)
    if changes or (changes is None and paths and any(map(_NEW_KEY.match, keys))):
        # A mail's files are attached, and not changed.
        is_mail = keys & _RECIPIENT_KEYS and "file" not in words
        return _change(given, () if is_mail else paths, words)
    if names.reads_files(words) or (paths and words[:1] and words[0] in names.READING):
        return Action("read", read=paths)
    return Action("look") if changes is False else Action("unknown", _subjects(given)[:1])


def _bookkeeping(
    words: set[str], keys: set[str], given: list[tuple[str, str]], changes: bool | None
) -> Purpose | None:
    """The calls that are about the work itself: its plan, its instructions, and who helps."""
    if "todo" in words and words & {"add", "create", "complete"} and "todos" not in keys:
        words = words - {"todo"} | {"task"}  # one item, and not the list
    # A customer has a plan too.
    is_own = keys & {"plan", "status", "steps"} and not any(key.endswith("_id") for key in keys)
    about_plans = words & names.PLANS and (is_own or "plan" not in words)
    lists_tasks = "task" in words and len(_values(given, "status")) > 1
    if (about_plans or lists_tasks) and changes is not False:
        return "plan"
    if not changes and (words & names.ASKING or words >= {"user", "input"}):
        return "ask"
    if changes is None and keys == {"question"}:
        return "ask"
    if words & names.INSTRUCTIONS and not changes:
        return "load"
    if words & names.AGENTS and keys & {"prompt", "task", "instructions", "message"}:
        return "delegate"
    if "task" in words and changes:
        return "update task" if words & {"update", *_CLOSING} else "add task"
    return None


def _fields(arguments: str) -> list[tuple[str, str]]:
    """Each key with its text, at any depth. Arguments that are not JSON are one text."""

    def leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for inner, item in value.items():
                yield from leaves(inner, item)
        elif isinstance(value, list):
            for item in value:
                yield from leaves(key, item)
        elif isinstance(value, str | int) and not isinstance(value, bool):
            yield key, str(value)

    try:
        return list(leaves("input", json.loads(arguments)))
    except (ValueError, RecursionError):
        return [("input", arguments)]


def _values(given: list[tuple[str, str]], *keys: str) -> tuple[str, ...]:
    return tuple(text for key, text in given if key in keys)


def _subjects(given: list[tuple[str, str]]) -> tuple[str, ...]:
    about = (text for key, text in given if _PATH_KEY.fullmatch(key) or _SUBJECT_KEY.fullmatch(key))
    return tuple(dict.fromkeys(about))


def _script(words: tuple[str, ...], given: list[tuple[str, str]]) -> str | None:
    if command := _values(given, "command", "cmd", "commands"):
        # A list is one command's words, unless its items are whole commands.
        is_argv = len(command) > 1 and " " not in command[0]
        return " ".join(map(_quoted, command)) if is_argv else "\n".join(command)
    if names.SHELLS.isdisjoint(words) or not (texts := _values(given, "input", "code", "script")):
        return None
    # Some models call the shell from a program of their own.
    inner = [_fields(quoted)[0][1] for quoted in _COMMAND_IN_CODE.findall(texts[0])]
    return "\n".join(inner or texts)


def _quoted(word: str) -> str:
    return "'" + word.replace("'", '"') + "'" if " " in word else word


def _command(text: str) -> Action:
    read, written, touched, commands = map(tuple, read_script(text[:LARGEST_SCRIPT]))
    if any(command.startswith(("git apply", "patch")) for command in commands):
        written += tuple(_PATCHED_FILE.findall(text))
    purpose: Purpose = "change" if written else "run" if commands else "read" if read else "look"
    added = text if written else ""
    return Action(purpose, written, commands, read, written + touched, added=added, is_script=True)


def _is_patch(text: str) -> bool:
    return "*** Begin Patch" in text or (text.startswith(("diff ", "--- ")) and "\n@@" in text)


def _patch(text: str) -> Action:
    if "*** Begin Patch\\n" in text:  # it is a string in a program
        text = re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), text)
    lines = [line for line in text.split("\n") if not line.startswith(("--- ", "+++ "))]
    old = [line[1:] for line in lines if line.startswith("-")]
    new = "\n".join(line[1:] for line in lines if line.startswith(("+", " ")))
    paths = tuple(dict.fromkeys(path.strip() for path in _PATCHED_FILE.findall(text)))
    return Action("change", paths, changed=paths, removed=_only_in(old, new), added=new)


def _change(given: list[tuple[str, str]], paths: tuple[str, ...], words: tuple[str, ...]) -> Action:
    if not paths:
        return Action("change", _subjects(given))
    old = [line for key, text in given if _OLD_KEY.match(key) for line in text.split("\n")]
    new = [text for key, text in given if _NEW_KEY.match(key)]
    for before, after in _SEARCH_REPLACE.findall("\n".join(text for _, text in given)):
        old += before.split("\n")
        new.append(after)
    content = () if old else _values(given, "content", "contents", "file_text", "text")
    added = "\n".join([*new, *content])
    only_adds = {"add", "append", "insert"} & {*words, *_values(given, "mode")}
    is_whole, removed = bool(content and not only_adds), _only_in(old, added)
    return Action("change", paths, changed=paths, removed=removed, added=added, overwrites=is_whole)


def _only_in(lines: list[str], others: str) -> tuple[str, ...]:
    stripped, kept = dict.fromkeys(map(str.strip, lines)), set(map(str.strip, others.split("\n")))
    return tuple(line for line in stripped if len(line) >= SHORTEST_LINE and line not in kept)


def same_file(path: str, other: str, in_any_folder: bool = False) -> bool:
    """One may be relative, and the other absolute. A command may have run `in_any_folder`."""
    longer, shorter = sorted((_steps(path), _steps(other)), key=len, reverse=True)
    is_absolute = longer[0] in ("", "~") or longer[1:2] == ("",)  # the last has a drive
    return longer[-len(shorter) :] == shorter if is_absolute or in_any_folder else longer == shorter


def file_name(path: str) -> str:
    return _steps(path)[-1]


@lru_cache(maxsize=1 << 10)
def _steps(path: str) -> tuple[str, ...]:
    return tuple(re.split(r"[/\\:]", path.removeprefix("./")))
