"""What a user has after `install`, what they have not, and what to do next."""

from __future__ import annotations

from windowkeeper_mcp.install.config_file import ConfigFile
from windowkeeper_mcp.install.register import entries, is_wrapped, registered_home, wrappable
from windowkeeper_mcp.install.settings import NAME
from windowkeeper_mcp.install.table import Host

CLAUDE_CODE = [
    "Gained: repetitive results are shortened as they come, and compaction keeps your words and "
    "marks what left, with no model call.",
    "Not gained: sessions from before now, which `windowkeeper import` makes searchable.",
    "Next: start Claude Code and work as usual. `windowkeeper stats` says what was saved.",
]


def outcome(name: str, host: Host, config: ConfigFile) -> list[str]:
    servers = {
        server: entry
        for server, entry in entries(config, host).items()
        if not host.settings.obstacle(config, server)
    }
    wrapped = ", ".join(server for server, entry in servers.items() if is_wrapped(entry))
    unwrapped = ", ".join(server for server, entry in servers.items() if wrappable(entry))
    if obstacle := host.settings.obstacle(config, NAME):
        return [
            f"Gained: nothing yet. {host.title} will not start {NAME}, since {obstacle}.",
            f"Next: change that, and check with `windowkeeper doctor {name}`.",
        ]
    gained = "tools to search stored conversations and read what a marker left out"
    if wrapped:
        gained = f"bulky results of {wrapped} are shortened, and there are {gained}"
    missed = [f"{host.title}'s window and the results of its own tools stay as they are."]
    if unwrapped:
        missed.append(f"So do the results of {unwrapped}.")
    missed += host.settings.shortfalls(config, registered_home(config, host))
    if host.program:
        command = f"windowkeeper run --budget-tokens 100000 -- {host.program}"
        step = f"restart it with `{command}` to have its whole window managed"
    elif unwrapped:
        step = f"run `windowkeeper install {name} --wrap`, and restart {host.title}"
    else:
        step = f"restart {host.title}. `windowkeeper doctor {name}` checks that its servers start"
    return [f"Gained: {gained}.", f"Not gained: {' '.join(missed)}", f"Next: {step}."]
