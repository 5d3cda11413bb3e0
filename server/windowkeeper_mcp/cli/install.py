"""`windowkeeper install` and `windowkeeper uninstall`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from windowkeeper import find_home
from windowkeeper_mcp.cli.output import print_text
from windowkeeper_mcp.install import outcome
from windowkeeper_mcp.install.config_file import ConfigFile
from windowkeeper_mcp.install.register import own_command, register, registered_home, unregister
from windowkeeper_mcp.install.settings import GeminiSettings
from windowkeeper_mcp.install.table import HOSTS

CLAUDE_CODE = "claude-code"
HOST_NAMES = click.Choice([CLAUDE_CODE, *HOSTS])

host_argument = click.argument("name", type=HOST_NAMES)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")
config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Edit this file, such as a project's, in place of the host's usual one.",
)


@click.command()
@host_argument
@click.option("--wrap", is_flag=True, help="Also shorten the results of its other local servers.")
@click.option(
    "--budget-tokens", type=click.IntRange(min=1), help="For claude-code: the window's budget."
)
@click.option(
    "--file-tools",
    is_flag=True,
    help="For gemini: let read_file follow markers. Its searches then cover the whole store too.",
)
@config_option
@dry_run_option
def install(
    name: str,
    wrap: bool,
    budget_tokens: int | None,
    file_tools: bool,
    config: Path | None,
    dry_run: bool,
) -> None:
    """Register windowkeeper in a host. Running it again changes nothing."""
    if name != "gemini":
        _refuse(name, file_tools=file_tools)
    if name == CLAUDE_CODE:
        from windowkeeper_mcp.claude_code import setup

        _refuse(name, config=config)
        lines = setup.install(find_home(), budget_tokens=budget_tokens, dry_run=dry_run)
        _print([*lines, *["--wrap is not needed: the plugin sees every tool's results."] * wrap])
        ending = outcome.CLAUDE_CODE
    else:
        _refuse(name, budget_tokens=budget_tokens)
        file, host = _open(name, config), HOSTS[name]
        done = register(file, host, wrap)
        if file_tools:
            home = registered_home(file, host)
            done += GeminiSettings().include(file, home)
            if not dry_run:
                _make(home)  # Gemini CLI does not start if a folder of its workspace is missing
        _finish(file, done, dry_run)
        ending = outcome.outcome(name, host, file)
    if not dry_run:
        _print(["", *ending])
    # uv marks its cache with this file, and every environment too, which is two folders up.
    if any((folder / "CACHEDIR.TAG").exists() for folder in own_command().parents[2:]):
        click.echo(
            "Warning: this copy runs from a cache, and the host loses it when that is cleaned. "
            "Install it for good, as with `uv tool install`, and run this again.",
            err=True,
        )


@click.command()
@host_argument
@config_option
@dry_run_option
def uninstall(name: str, config: Path | None, dry_run: bool) -> None:
    """Take windowkeeper out of a host, and unwrap its servers. Stored data stays."""
    if name == CLAUDE_CODE:
        from windowkeeper_mcp.claude_code import setup

        _refuse(name, config=config, dry_run=dry_run)
        _print(setup.uninstall(find_home()))
    else:
        file = _open(name, config)
        _finish(file, unregister(file, HOSTS[name]), dry_run)
        if file.changed and not dry_run:
            _print([f"Restart {HOSTS[name].title} to apply it."])


def _open(name: str, config: Path | None) -> ConfigFile:
    return ConfigFile(config or HOSTS[name].config(), HOSTS[name].key)


def _make(home: Path) -> None:
    from windowkeeper import WindowKeeper

    with WindowKeeper(home, expires=False) as keeper:
        keeper.list_conversations(limit=1)


def _finish(file: ConfigFile, done: list[str], dry_run: bool) -> None:
    if not file.changed:
        _print([*done, f"Nothing to change in {file.path}."])
    elif dry_run:
        _print([*file.diff(), "Dry run: nothing was written."])
    else:
        backup = file.save()
        kept = [f"The earlier version is {backup}."] if backup else []
        _print([*done, f"Wrote {file.path}.", *kept])


def _refuse(name: str, **options: object) -> None:
    for option, value in options.items():
        if value:
            raise click.UsageError(f"--{option.replace('_', '-')} does not apply to {name}.")


def _print(lines: Iterable[str]) -> None:
    print_text("".join(f"{line}\n" for line in lines))
