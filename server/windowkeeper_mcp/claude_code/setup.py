"""Installing the plugin through Claude Code's own commands, removing it, and checking it."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from windowkeeper import FAILURE_LOG, Config, InputError, StoreError, WindowKeeper, load_config
from windowkeeper_mcp.claude_code import failures
from windowkeeper_mcp.claude_code.names import HOST, PLUGIN
from windowkeeper_mcp.claude_code.plugin_files import marketplace
from windowkeeper_mcp.claude_code.session import check
from windowkeeper_mcp.install.config_file import ConfigFile

FOLDER = "claude-code"
ID = f"{PLUGIN}@{PLUGIN}"  # the plugin, and its marketplace
TABLE = "claude_code"
AGAIN = f"`windowkeeper install {HOST}`"


def install(home: Path, *, budget_tokens: int | None, dry_run: bool) -> list[str]:
    check(load_config(home))
    plugin, folder = _installed(), home / FOLDER
    is_current = plugin is not None and plugin.get("enabled") and _is_current(plugin, home)
    settings = _with_budget(home, budget_tokens) if budget_tokens else None
    steps = [] if is_current else [f"Install the plugin {ID} from {folder}."]
    if settings and settings.changed:
        steps.append(f"Compact above {budget_tokens:,} tokens ({settings.path}).")
    if not steps:
        return ["Nothing to change: the plugin is installed."]
    if dry_run:
        return [*steps, "Dry run: nothing was written."]
    with WindowKeeper(home) as keeper:
        keeper.list_conversations(limit=1)  # makes the home, private, or says why it cannot be used
    try:
        for name, text in marketplace(home).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise StoreError(f"the plugin cannot be written to {folder}: {error}") from None
    if settings:
        _save(settings)
    if not is_current:
        _remove(plugin)  # the host runs a copy, which it does not refresh within one version
        _claude("marketplace", "add", str(folder))
        _claude("install", ID)
    return [*steps, "Done. It applies to Claude Code sessions that start from now on."]


def uninstall(home: Path) -> list[str]:
    plugin = _installed()
    was_there = _remove(plugin) or (home / FOLDER).exists()
    shutil.rmtree(home / FOLDER, ignore_errors=True)
    (home / FAILURE_LOG).unlink(missing_ok=True)
    _save(_with_budget(home, None))
    done = f"Removed the plugin {ID}." if was_there else "The plugin is not installed."
    return [done, f"Stored conversations stay in {home}."]


def diagnose(home: Path) -> list[str]:
    try:
        state = _state(home)
    except InputError as error:
        state = str(error)
    recent = [f"{HOST}: failed at {line}" for line in failures.recent(home, 10)]
    return [f"{HOST}: {state}", *recent]


def _state(home: Path) -> str:
    if (plugin := _installed()) is None:
        return f"not installed ({AGAIN})"
    if not plugin.get("enabled"):
        return f"the plugin is disabled (`claude plugin enable {ID}`)"
    if not _is_current(plugin, home):
        return f"the plugin is from another version, home or copy of windowkeeper; run {AGAIN}"
    budget = load_config(home).claude_code.budget_tokens
    return "the plugin is installed" + (f", with a budget of {budget:,} tokens" if budget else "")


def _is_current(plugin: dict[str, Any], home: Path) -> bool:
    copies = {home / FOLDER / name: text for name, text in marketplace(home).items()}
    for path, text in list(copies.items()):
        if path.is_relative_to(source := home / FOLDER / "plugin"):
            copies[plugin["installPath"] / path.relative_to(source)] = text
    return all(path.is_file() and path.read_text("utf-8") == text for path, text in copies.items())


def _with_budget(home: Path, budget_tokens: int | None) -> ConfigFile:
    settings = ConfigFile(home / Config.FILE, TABLE)
    has_table = TABLE in settings.document.value()
    if budget_tokens and has_table:
        settings.document.set([TABLE, "budget_tokens"], budget_tokens)
    elif budget_tokens:
        settings.document.set([TABLE], {"budget_tokens": budget_tokens})
    elif has_table:
        settings.document.delete([TABLE])
    return settings


def _save(settings: ConfigFile) -> None:
    if settings.changed:
        if backup := settings.save():
            backup.unlink()  # the file is our own, and one key changed
        if not settings.document.text.strip():
            settings.path.unlink()


def _installed() -> dict[str, Any] | None:
    plugins = json.loads(_claude("list", "--json"))
    return next((p for p in plugins if (p["id"], p.get("scope")) == (ID, "user")), None)


def _remove(plugin: dict[str, Any] | None) -> bool:
    if plugin:
        _claude("uninstall", ID)
    if listed := any(
        m["name"] == PLUGIN for m in json.loads(_claude("marketplace", "list", "--json"))
    ):
        _claude("marketplace", "remove", PLUGIN)
    return bool(plugin) or listed


def _claude(*arguments: str) -> str:
    if (program := shutil.which("claude")) is None:
        raise InputError("Claude Code is not installed: there is no `claude` on the PATH")
    command = [program, "plugin", *arguments]
    try:
        done = subprocess.run(command, input="", capture_output=True, encoding="utf-8", timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"`claude plugin {arguments[0]}` did not run: {error}") from None
    if done.returncode:
        said = (done.stderr or done.stdout).strip()
        raise InputError(f"`claude plugin {' '.join(arguments)}` failed: {said:.500}")
    return done.stdout
