"""`windowkeeper import`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from windowkeeper import Imported, WindowKeeper, counted, files_in
from windowkeeper_mcp.cli import sources
from windowkeeper_mcp.cli.output import harmless, json_option, print_json
from windowkeeper_mcp.cli.tenant_option import pass_keeper

LIVE = {
    "claude-code": "windowkeeper install claude-code",
    "codex": "windowkeeper run --budget-tokens 100000 -- codex",
    "gemini": "windowkeeper run --budget-tokens 100000 -- gemini",
}


@click.command("import")
@sources.paths_argument
@click.option(
    "--conversation",
    metavar="ID",
    help="The id to store under. Default: HOST:SESSION, or the file's name.",
)
@json_option
@pass_keeper
def import_files(
    keeper: WindowKeeper, paths: Sequence[Path], conversation: str | None, as_json: bool
) -> None:
    """Store message arrays, request bodies, and sessions of Claude Code, Codex and Gemini CLI.

    FILE may be a folder. With none, it takes every session in those hosts' own folders. Importing
    again adds only what is new.
    """
    if conversation is not None and (not paths or any(path.is_dir() for path in paths)):
        raise click.UsageError("--conversation names one conversation, so give a FILE, no folder")
    imported: list[Imported] = []
    unknown: Counter[str] = Counter()

    def store(file: Path) -> None:
        done = keeper.import_file(file, conversation)
        imported.extend(done)
        if done:
            sources.warn_of_damage(file, done[0].damaged_lines)
            unknown.update(row for one in done for row in one.unknown_rows)
        elif file in paths:
            sources.warn(f"{file} has no messages yet.")

    files = files_in(*paths) if paths else sources.hosts_sessions()
    went_well = sources.work_through(files, paths, "Importing", store)
    if as_json:
        print_json({"conversations": [vars(one) for one in imported]})
    elif paths:
        for one in imported:
            new = counted(one.stored, "new message")
            click.echo(f"{harmless(one.conversation)}: stored {new}, {one.total} in all")
    sources.warn_of_unknown(unknown)
    if imported and not as_json:
        click.echo("\n".join(_outcome(imported)), err=bool(paths))
    if not went_well:
        raise SystemExit(1)


def _outcome(imported: Sequence[Imported]) -> Iterator[str]:
    new = counted(sum(one.stored for one in imported), "new message")
    conversations = counted(len({one.conversation for one in imported}), "conversation")
    yield f"Gained: {new} in {conversations}, for `windowkeeper list`, `search` and `resume`."
    yield "Not gained: importing makes no window smaller, and saves no tokens."
    hosts = Counter(one.host for one in imported if one.host).most_common()
    if live := " or ".join(f"`{LIVE[host]}`" for host, _ in hosts):
        yield f"Next: `windowkeeper replay` shows what could be saved. To save it: {live}."
    else:
        yield "Next: `windowkeeper compact ID --budget-tokens N` makes one smaller."
