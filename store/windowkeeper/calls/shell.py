"""What a shell command reads, and what it does beyond looking."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import NamedTuple

PRINTERS = frozenset(["bat", "cat", "get-content", "head", "nl", "sed", "tail", "type"])
# These change nothing, unless their output goes to a file.
LOOKERS = PRINTERS | frozenset(
    [
        "[",
        "[[",
        "awk",
        "basename",
        "cd",
        "column",
        "command",
        "cut",
        "date",
        "df",
        "diff",
        "dig",
        "dir",
        "dirname",
        "done",
        "du",
        "echo",
        "elif",
        "else",
        "env",
        "esac",
        "exit",
        "export",
        "false",
        "fd",
        "fi",
        "file",
        "find",
        "for",
        "get-childitem",
        "grep",
        "head",
        "hostname",
        "id",
        "if",
        "jq",
        "less",
        "ls",
        "lsof",
        "printenv",
        "printf",
        "ps",
        "pwd",
        "read",
        "realpath",
        "rg",
        "select-string",
        "set",
        "sleep",
        "sort",
        "source",
        "stat",
        "strings",
        "test",
        "tr",
        "tree",
        "true",
        "uname",
        "uniq",
        "wc",
        "which",
        "while",
        "whoami",
        "xxd",
    ]
)
# As in `git status` or `kubectl get`.
LOOKING_WORDS = frozenset(
    [
        "blame",
        "branch",
        "checks",
        "describe",
        "diff",
        "doc",
        "env",
        "get",
        "grep",
        "help",
        "history",
        "info",
        "inspect",
        "list",
        "log",
        "logs",
        "ls",
        "ls-files",
        "ls-tree",
        "merge-base",
        "ps",
        "remote",
        "rev-list",
        "rev-parse",
        "search",
        "show",
        "status",
        "top",
        "version",
        "view",
        "watch",
    ]
)
WRAPPERS = frozenset(["!", "do", "env", "npx", "sudo", "then", "time", "timeout", "uvx", "xargs"])
# These change the files that they name, as programs or as words of `git`.
FILE_CHANGERS = frozenset(["checkout", "cp", "mv", "restore", "rm"])
FIRST_WORDS = 3

_HERE_DOCUMENT = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n\s*\2\b|\Z)", re.DOTALL)
_TOKEN = re.compile(r"""\d?>[>&]?|(?:[^\s;&|()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[\n;&|()]""")
_PATH = re.compile(
    r"[^\s*?$]*[^\s*?$/.]\.[A-Za-z]\w{0,9}|(?:[^\s*?$]*/)?(?:[A-Z]\w+file|\.[a-z]{3,})"
)
_SUBSTITUTION = re.compile(r"[\d,]*[sy][/|#,]")
_PLAIN = re.compile(r"\w[\w./:@+-]*|\.{1,2}/[\w./-]+")


class Script(NamedTuple):
    read: list[str]  # the files that it prints
    written: list[str]
    touched: list[str]  # those that it removes, moves or puts back
    commands: list[str]  # the first words of those that may change something


def read_script(text: str) -> Script:
    script = Script([], [], [], [])
    tokens = _TOKEN.findall(_HERE_DOCUMENT.sub(r"\3", text.replace("\\\n", " ")))
    command: list[str] = []
    for before, token in zip(["", *tokens], [*tokens, ";"], strict=True):
        if token in "\n;&|()":
            _note(script, command)
            command = []
        elif before in (">", ">>"):
            script.written.extend(filter(_PATH.fullmatch, [token.strip("'\"")]))
        elif not (_is_redirection(token) or _is_redirection(before)):
            command.append(token.strip("'\""))
    return script


def _is_redirection(token: str) -> bool:
    return token.lstrip("12").startswith(">")


def _note(script: Script, words: list[str]) -> None:
    while words and (words[0] in WRAPPERS or "=" in words[0] or words[0][:1].isdigit()):
        words = words[1:]
    if not words or words[0].startswith("#"):
        return
    program, *rest = words
    name = program.rpartition("/")[2].lower()
    if name in ("bash", "sh", "zsh") and len(rest) > 1 and re.fullmatch(r"-l?c", rest[0]):
        for own, inner in zip(script, read_script(rest[1]), strict=True):
            own.extend(inner)
        return
    paths = [word for word in rest if _PATH.fullmatch(word) and not word.startswith("-")]
    in_place = name in ("sed", "perl") and any(re.match(r"-[a-z]*i", word) for word in rest)
    if in_place or name == "tee":
        script.written.extend(path for path in paths if not _SUBSTITUTION.match(path))
    elif name in PRINTERS or (name == "git" and rest[:1] == ["show"] and ":" in "".join(paths)):
        script.read.extend(path for path in paths if not path.endswith(".log"))
    elif name not in LOOKERS and _PLAIN.fullmatch(name) and "--dry-run" not in rest:
        if rest[:1] in (["-C"], ["-n"], ["-m"]):  # it has a value, and the real words follow
            rest = rest[1:] if rest[0] == "-m" else rest[2:]
        verb = rest[0] if name == "git" and rest else name
        if verb in FILE_CHANGERS:
            script.touched.extend(paths[-1:] if verb == "cp" else paths)
            rest = [word for word in rest if not word.startswith("-")]
        first = [name, *takewhile(_PLAIN.fullmatch, rest)][:FIRST_WORDS]
        if first[1:2] == ["add"]:  # what it stages matters less than what is committed
            del first[2:]
        if first[1:] == ["branch"] and not {"-d", "-D"}.isdisjoint(rest):
            script.commands.append(f"{name} branch delete")
        elif LOOKING_WORDS.isdisjoint(first[1:]) or first[2:] in (["add"], ["remove"]):
            script.commands.append(" ".join(first))
