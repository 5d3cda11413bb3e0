"""`--tenant NAME`, by which a command looks into one tenant's store."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from windowkeeper_mcp.tenants import Tenants

tenant_option = click.option(
    "--tenant", metavar="NAME", help="Use this tenant's store, and not the home's own."
)


def pass_keeper(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --tenant, and calls the command with that store's keeper as its first argument."""

    @tenant_option
    @wraps(command)
    def with_keeper(tenant: str | None, **arguments: Any) -> None:
        from windowkeeper import WindowKeeper

        atexit.register(gc.freeze)  # the store is closed by then, so collecting only delays exit
        with WindowKeeper() if tenant is None else Tenants().keeper(tenant) as keeper:
            command(keeper, **arguments)

    return with_keeper
