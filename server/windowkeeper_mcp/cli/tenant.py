"""`windowkeeper tenant`."""

from __future__ import annotations

import click

from windowkeeper_mcp.tenants import Tenants


@click.group()
def tenant() -> None:
    """Give each user of `serve --http` or `proxy` a token, and a store of their own.

    A running server follows each change at once.
    """


@tenant.command()
@click.argument("name")
def add(name: str) -> None:
    """Add a tenant, and print its token, which is shown only once."""
    click.echo(Tenants().add(name))


@tenant.command("list")
def list_tenants() -> None:
    """Print the tenants' names."""
    for name in Tenants().names():
        click.echo(name)


@tenant.command()
@click.argument("name")
def rotate(name: str) -> None:
    """Print a new token, and revoke the old one. The store stays."""
    click.echo(Tenants().rotate(name))


@tenant.command()
@click.argument("name")
def remove(name: str) -> None:
    """Revoke a tenant's token and erase its store, for good."""
    Tenants().remove(name)
    click.echo(f"Removed {name!r}: its token is revoked, and its store is erased.")
