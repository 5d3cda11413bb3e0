"""Who may come in over HTTP, and to which store. The MCP server and the proxy both ask here."""

from __future__ import annotations

import logging
import os
import re
import secrets
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from time import sleep
from typing import TYPE_CHECKING, Any

from windowkeeper import InputError, StoreError, WindowKeeperError
from windowkeeper_mcp.listening import LOOPBACK, in_url
from windowkeeper_mcp.tenants import Tenants

if TYPE_CHECKING:
    from windowkeeper import WindowKeeper

TOKEN_VARIABLE = "WINDOWKEEPER_TOKEN"
TOKEN_FILE = "token"
MOST_OPEN = 64  # tenants' stores: each holds a few files open, and its latest windows in memory
MINUTES_IN_A_DAY = 24 * 60
_AUTHORITY = r"(\[[^\]]+\]|[^:]+)(?::[0-9]+)?"  # a name, and perhaps a port


class RefusedError(WindowKeeperError):
    """A request that may not come in, with the HTTP status to answer it by."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def find_token(keeper: WindowKeeper) -> tuple[str, str]:
    """The token of the home's own store, and where it is kept. The first start makes one."""
    keeper.list_conversations(limit=1)  # makes the home, private, before the token goes into it
    token, source = os.environ.get(TOKEN_VARIABLE, "").strip(), TOKEN_VARIABLE
    if not token:
        source = str(path := keeper.home / TOKEN_FILE)
        try:
            with suppress(FileExistsError):
                handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                with os.fdopen(handle, "w") as file:
                    file.write(secrets.token_urlsafe(32) + "\n")
            token = path.read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise StoreError(f"{path} cannot be used: {error.strerror}") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{source} holds no token; allowed: printable ASCII with no spaces")
    return token, source


def bearer(authorization: str | None) -> str:
    """The token in a header's value, or "" if it has none."""
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Guard:
    """`token` opens `keeper`, the home's own store. A tenant's token opens that tenant's."""

    def __init__(
        self,
        keeper: WindowKeeper,
        token: str | None,
        hosts: Sequence[str] = (),
        **keeper_options: Any,
    ) -> None:
        self._keeper, self._token, self._keeper_options = keeper, token, keeper_options
        self._hosts = {in_url(host).lower() for host in (*LOOPBACK, socket.gethostname(), *hosts)}
        self._tenants = Tenants(keeper.home)
        self._open: dict[str, WindowKeeper] = {}  # by token, the least recently used first
        self._lock = threading.Lock()

    def check_address(self, host: str | None, origin: str | None, arrived_at: str) -> None:
        """Keeps web pages out. The IP address that a request arrived at cannot be rebound."""

        def is_ours(pattern: str, header: str) -> bool:
            match = re.fullmatch(pattern, header.lower())
            return match is not None and (match[1] in self._hosts or match[1] == in_url(arrived_at))

        advice = "the server's --allow-host adds a name"
        if not is_ours(_AUTHORITY, host or ""):
            raise RefusedError(421, f"Invalid Host header: {advice}")
        if origin and not is_ours(f"https?://{_AUTHORITY}", origin):
            raise RefusedError(403, f"Invalid Origin header: {advice}")

    def check_token(self, token: str) -> str | None:
        """The tenant whose token it is, or None if it is the home's own. It opens no store."""
        if self._token and token.isascii() and secrets.compare_digest(token, self._token):
            return None
        if tenant := self._tenants.owner_of(token):
            return tenant
        raise RefusedError(401, "The bearer token is missing, wrong or revoked")

    def keeper_for(self, token: str) -> WindowKeeper:
        """It may wait for the disk, so call it in a worker thread, just before the work."""
        if (tenant := self.check_token(token)) is None:
            return self._keeper
        if (keeper := self._open.get(token)) is None:
            keeper = self._tenants.keeper(tenant, expires=False, **self._keeper_options)
            keeper.list_conversations(limit=1)  # from here on it refuses any other database file
            self.check_token(token)  # the name may have passed to someone else meanwhile
        with self._lock:
            keeper = self._open[token] = self._open.pop(token, keeper)
            oldest = next(iter(self._open)) if len(self._open) > MOST_OPEN else None
        if oldest:
            self._close(oldest)
        return keeper

    def look_after_tenants(self) -> None:
        """Starts the work that no request brings about."""
        threading.Thread(target=self._look_after_tenants, daemon=True).start()

    def _look_after_tenants(self) -> None:
        while True:
            self._expire()
            for _ in range(MINUTES_IN_A_DAY):
                sleep(60)
                self.close_revoked()

    def _expire(self) -> None:
        for tenant in self._tenants.names() if self._keeper.config.expire_days else []:
            try:
                with self._tenants.keeper(tenant, expires=False) as keeper:
                    keeper.expire()
            except WindowKeeperError as error:
                logging.getLogger("windowkeeper").warning("expire_days: %s", error)

    def close_revoked(self) -> None:
        """A removed tenant's files take up the disk for as long as they are open."""
        for token in list(self._open):
            with suppress(StoreError):  # its requests will report it
                if not self._tenants.owner_of(token):
                    self._close(token)

    def _close(self, token: str) -> None:
        with self._lock:
            keeper = self._open.pop(token, None)
        if keeper:
            keeper.close()  # a request that is still using it carries on
