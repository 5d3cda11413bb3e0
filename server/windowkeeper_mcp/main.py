"""The `windowkeeper` command. It imports only the module of the command that is run."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

import click

from windowkeeper import WindowKeeperError
from windowkeeper_mcp.cli.flags import in_flags

# Each command's place under cli/, and its line in `--help`.
COMMANDS = {
    "serve": ("serve:serve", "Run the MCP server."),
    "run": ("run:run", "Run an agent, and manage the window of each model call."),
    "proxy": ("proxy:proxy", "Stand in front of a provider, and manage each call's window."),
    "import": ("import_files:import_files", "Store conversations from files."),
    "compact": ("compact:compact", "Compact a file or a conversation, and say what left."),
    "replay": ("replay:replay", "Show what each strategy would cost and lose on sessions."),
    "resume": ("resume:resume", "Print a conversation, distilled, to carry on in a new chat."),
    "list": ("listings:list_conversations", "List the conversations."),
    "records": ("listings:records", "List the WindowRecords."),
    "search": ("search:search", "Search what was said, in or out of the window."),
    "read": ("listings:read", "Print the original behind a marker."),
    "window": ("listings:window", "Print a conversation's window."),
    "stats": ("stats:stats", "Say what was saved, net of what it cost."),
    "report": ("report:report", "Write a page that explains a conversation's window."),
    "export": ("listings:export", "Print everything that was said in a conversation."),
    "forget": ("forget:forget", "Erase conversations."),
    "tenant": ("tenant:tenant", "Add, list or remove the tenants of an HTTP server."),
    "wrap": ("wrap:wrap", "Run another MCP server and shorten its bulky results."),
    "install": ("install:install", "Register windowkeeper in a host."),
    "uninstall": ("install:uninstall", "Undo `install`. Stored data stays."),
    "doctor": ("doctor:doctor", "Check the hosts, and show recent failures."),
}
# These hand their arguments to another program.
LAUNCHERS = ("wrap", "run")


class Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows click stands in for the shell, and expands globs and variables.
        expands = not any(name in LAUNCHERS for name in sys.argv[1:2])
        return super().main(*args, windows_expand_args=expands, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name][0].split(":")
        command: click.Command = getattr(import_module(f"windowkeeper_mcp.cli.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WindowKeeperError as error:
            command = self.get_command(ctx, ctx.invoked_subcommand or "")
            raise click.ClickException(in_flags(str(error), command)) from error


@click.group(cls=Commands)
@click.version_option(package_name="windowkeeper")
def main() -> None:
    """Keeps an AI agent's context window small without losing anything.

    Everything is stored under WINDOWKEEPER_HOME, by default ~/.windowkeeper.
    """
