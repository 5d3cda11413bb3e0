"""One port stands in for several upstreams. A path's first step says for which."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit, urlunsplit

from windowkeeper import InputError
from windowkeeper_mcp.proxy.forward import Route, under

LOOPBACK = "127.0.0.1"


class Routes:
    def __init__(self) -> None:
        self.port = 0  # set once the proxy listens
        self._routes: dict[str, Route] = {}

    def __call__(self, target: str, headers: Mapping[str, str]) -> str | None:
        step, _, rest = target.removeprefix("/").partition("/")
        route = self._routes.get(step)
        return route(f"/{rest}", headers) if route else None

    def add(self, route: Route, label: str) -> str:
        """A base URL that leads to this route, and that no other program can guess."""
        step = f"{secrets.token_hex(12)}-{label}"
        self._routes[step] = route
        return f"http://{LOOPBACK}:{self.port}/{step}"

    def stand_in(self, url: str) -> str:
        """Keeps the host's name and the path in sight, since clients tell providers by them."""
        try:
            parts = urlsplit(url.strip())
        except ValueError as error:
            raise InputError(str(error)) from error
        login, at, host = parts.netloc.rpartition("@")
        ours = urlsplit(self.add(under(f"{parts.scheme}://{host}"), parts.hostname or ""))
        netloc, path = login + at + ours.netloc, ours.path + parts.path
        return urlunsplit((ours.scheme, netloc, path, parts.query, ""))


def named_in_path(target: str, headers: Mapping[str, str]) -> str | None:
    """The route of `fetch.mjs`, which sends https://host/path as /https/host/path."""
    try:
        _, scheme, host, rest = target.split("/", 3)
        return under(f"{scheme}://{host}")(rest, headers)
    except (ValueError, InputError):
        return None
