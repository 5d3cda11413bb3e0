"""Who may use the proxy, and whose store their conversations go to."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import httpx2
from anyio.to_thread import run_sync
from starlette.requests import Request

from windowkeeper import StoreError, WindowKeeper
from windowkeeper_mcp.guard import MOST_OPEN, Guard, RefusedError, bearer
from windowkeeper_mcp.proxy.forward import Admitted, Sending

TOKEN_HEADER = "x-windowkeeper-token"
TENANTS_TOKEN = "wk_"  # starts one


class Gate:
    """With no token, a request goes to the home's own store, unless a token is required."""

    def __init__(
        self,
        keeper: WindowKeeper,
        guard: Guard,
        options: Mapping[str, Any],
        door: str,
        requires_token: bool = False,
    ) -> None:
        self._guard, self._requires_token = guard, requires_token
        self._relay = keeper.relay(options, door)
        self._relay_of = lru_cache(MOST_OPEN)(lambda tenant: tenant.relay(options, door))
        self.tally = self._relay.tally

    def __call__(self, request: Request) -> Admitted:
        """Raises RefusedError."""
        headers, arrived_at = request.headers, request.scope["server"][0]
        self._guard.check_address(headers.get("host"), headers.get("origin"), arrived_at)
        header, token = self._token_in(headers)
        if not token and self._requires_token:
            raise RefusedError(401, "Send the proxy's token as `X-Windowkeeper-Token: TOKEN`")
        if not token or self._guard.check_token(token) is None:
            return Admitted(self._relay.asend, header)

        async def for_tenant(onward: httpx2.Request, send: Sending) -> httpx2.Response:
            try:
                keeper = await run_sync(self._guard.keeper_for, token)
            except StoreError as error:
                return await send(self._relay.unchanged(onward, error))
            reply: httpx2.Response = await self._relay_of(keeper).asend(onward, send)
            return reply

        return Admitted(for_tenant, header)

    def _token_in(self, headers: Mapping[str, str]) -> tuple[str, str]:
        """`Authorization` has the provider's key, unless it plainly has a token of ours."""
        if token := headers.get(TOKEN_HEADER):
            return TOKEN_HEADER, bearer(token) or token
        token = bearer(headers.get("authorization"))
        with suppress(RefusedError):
            if token.startswith(TENANTS_TOKEN) or self._guard.check_token(token) is None:
                return "authorization", token
        return TOKEN_HEADER, ""
