"""Pointing the SDKs' base URL variables at the proxy, and the proxy at where they pointed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from windowkeeper import InputError
from windowkeeper_mcp.proxy.forward import Route, under
from windowkeeper_mcp.run.launch import Launch

_ASSIGNED = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*[\"']?[^\s\"'#]", re.MULTILINE)
SAMPLES = (".example", ".sample", ".template", ".dist")


@dataclass(frozen=True)
class Provider:
    """The first variable is the SDKs' own. The others are frameworks' names for the same thing."""

    variables: tuple[str, ...]
    default: Route


def _anthropic(target: str, headers: Mapping[str, str]) -> str | None:
    """Anthropic's SDKs add /v1 to the base URL. Vercel's expects the base URL to have it."""
    return under("https://api.anthropic.com/v1")(re.sub(r"^/v1/", "/", target), headers)


PROVIDERS = (
    Provider(
        ("OPENAI_BASE_URL", "OPENAI_API_BASE", "AZURE_OPENAI_ENDPOINT"),
        under("https://api.openai.com/v1"),
    ),
    Provider(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"), _anthropic),
    Provider(
        ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
        under("https://generativelanguage.googleapis.com"),
    ),
)


def redirect(
    launch: Launch, providers: Sequence[Provider] = PROVIDERS, folders: Iterable[Path] = ()
) -> None:
    """A variable that is not set is set only if nothing names another server for its provider.

    It would outrank that name, and so send the conversation and its key to the wrong company.
    Nor is a .env file obeyed: the program may never load it, and it may be a stranger's.
    """
    scripts = [Path(word).absolute() for word in launch.arguments if os.path.isfile(word)]  # noqa: PTH113
    in_files = _assigned_in([*folders, Path.cwd(), *(script.parent for script in scripts)])
    for provider in providers:
        exported = [name for name in provider.variables if launch.env.get(name)]
        filed = [name for name in provider.variables if name in in_files and name not in exported]
        for name in exported:
            try:
                launch.env[name] = launch.routes.stand_in(launch.env[name])
            except InputError:
                launch.notes.append(f"{name} is not an http or https URL, so it is left alone.")
        launch.notes += [
            f"{name} is set in {in_files[name]}. Export it to have those calls managed."
            for name in filed
        ]
        if not exported and not filed:
            launch.env[provider.variables[0]] = launch.routes.add(provider.default, "default")


def _assigned_in(folders: Iterable[Path]) -> dict[str, Path]:
    """The variables that .env files set, in these folders or above, each with its nearest file."""
    found: dict[str, Path] = {}
    for folder in dict.fromkeys(above for start in folders for above in (start, *start.parents)):
        for file in sorted(folder.glob(".env*")):
            if file.suffix not in SAMPLES:
                for name in _ASSIGNED.findall(_text_of(file)):
                    found.setdefault(name, file)
    return found


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8-sig", errors="replace")
    return ""
