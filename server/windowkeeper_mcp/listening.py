"""The address that an HTTP door listens on."""

from __future__ import annotations

import re
import socket

import click

from windowkeeper import InputError

LOOPBACK = ("localhost", "127.0.0.1", "::1")

allow_host_option = click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Another name by which HTTP clients reach this server.",
)


def parse_address(
    _context: click.Context, _option: click.Parameter, given: str | None
) -> tuple[str, int] | None:
    """The callback of a flag that takes [HOST:]PORT."""
    if given is None:
        return None
    match = re.fullmatch(r"(?:([\w.-]+):|\[([\w:.%]+)\]:)?(\d{1,5})", given, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise click.BadParameter(f"{given!r}; allowed: such as 8080, 0.0.0.0:8080 or [::1]:8080")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {in_url(host)}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it each reply waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
