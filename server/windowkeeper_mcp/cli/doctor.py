"""`windowkeeper doctor`."""

from __future__ import annotations

import logging
from typing import Any

import click

from windowkeeper import InputError, find_home
from windowkeeper_mcp.cli.install import CLAUDE_CODE, HOST_NAMES
from windowkeeper_mcp.cli.output import json_option, print_json, print_table, print_text
from windowkeeper_mcp.install.config_file import ConfigFile
from windowkeeper_mcp.install.probe import Probe, probe_all
from windowkeeper_mcp.install.register import entries, is_wrapped
from windowkeeper_mcp.install.settings import NAME
from windowkeeper_mcp.install.table import HOSTS


@click.command()
@click.argument("names", metavar="[HOST]...", nargs=-1, type=HOST_NAMES)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=30,
    show_default=True,
    help="Seconds for each server to answer.",
)
@json_option
def doctor(names: tuple[str, ...], timeout: float, as_json: bool) -> None:
    """Start each host's MCP servers, and say what their tool definitions cost.

    Exits with 1 if a server does not start, a host shuts windowkeeper out, or a config cannot be
    read.
    """
    found: list[tuple[Probe, Any]] = []
    notes, unreadable = [], False
    for name in names or HOST_NAMES.choices:
        if name == CLAUDE_CODE:
            from windowkeeper_mcp.claude_code import setup

            notes += setup.diagnose(find_home())
            continue
        host = HOSTS[name]
        try:
            config = ConfigFile(host.config(), host.key)
        except InputError as error:
            notes.append(f"{name}: {error}")
            unreadable = True
            continue
        servers = entries(config, host)
        for server, entry in servers.items():
            probe = Probe(name, server, note=host.settings.obstacle(config, server) or "")
            if probe.note and server == NAME:
                probe.status = "failed"
            found.append((probe, entry))
        if NAME not in servers:
            has_wrapped = any(map(is_wrapped, servers.values()))
            harm = ", so read_elided is missing for the wrapped servers" if has_wrapped else ""
            notes.append(f"{name}: not registered{harm} (`windowkeeper install {name}`)")
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # the table says what went wrong
    probe_all(found, timeout)
    probes = [probe for probe, _ in found]
    if as_json:
        print_json({"servers": probes, "notes": notes})
    else:
        if probes:
            print_table(["host", "server", "status", "tokens", "tools"], map(_row, probes))
        print_text("\n" * bool(probes and notes) + "".join(f"{note}\n" for note in notes))
    if unreadable or any(probe.status == "failed" for probe in probes):
        raise SystemExit(1)


def _row(probe: Probe) -> list[object]:
    dearest_first = sorted((probe.tools or {}).items(), key=lambda tool: -tool[1])
    tools = ", ".join(f"{name} ({tokens:,})" for name, tokens in dearest_first)
    return [probe.host, probe.server, probe.status, probe.tokens, probe.note or tools]
