"""Conversations that have been through a compaction, and so have files and markers."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from support.chat import lines, spans, step, text_of, user
from windowkeeper.elide.marker import parse_span
from windowkeeper.ledger import signatures, trigrams


def history(steps=8):
    turns = [step(f"tool_{n}", lines(f"crate{n}")) for n in range(steps)]
    return [user("Weigh the crates."), *(message for turn in turns for message in turn)]


def archived(keeper, name="c", messages=None):
    """Drops all but the last turn. Returns the span in the notice."""
    keeper.append_messages(name, messages or history())
    keeper.compact_window(
        name, strategy="sliding_window", keep_recent_turns=1, keep_last_tool_results=0
    )
    (span,) = spans(text_of(keeper.get_window(name).messages))
    return span


def shortened(keeper, text, name="c"):
    """Has one result shortened in place. Returns the path of its original."""
    keeper.append_messages(name, [user("Weigh the crates."), *step("weigh", text)])
    keeper.compact_window(name, budget_tokens=300)
    return parse_span(spans(keeper.get_window(name).messages[-1]["content"])[0]).path


def read_back(keeper, span, pattern=None):
    """Every page of a span."""
    pages = [keeper.read_elided(span, pattern)]
    while pages[-1].cursor:
        pages.append(keeper.read_elided(span, pattern, pages[-1].cursor))
    return "".join(page.text for page in pages)


def on_disk(span):
    """What an agent's own file tool finds at a span."""
    path, first, last = parse_span(span)
    with Path(path).open("rb") as file:
        return b"".join(file.readlines()[(first or 1) - 1 : last]).decode()


def words_in(home, pattern):
    """The matches in all the files of a home."""
    # Closing a database file here would drop the locks that SQLite holds on it in this process.
    content = subprocess.check_output(["cat", *filter(Path.is_file, home.rglob("*"))])
    return set(pattern.findall(content.decode(errors="replace")))


def is_indexed(home, word):
    """Whether any slot of the search index has its bits, be the slot in use or not."""
    (buckets,) = trigrams._alternatives([word])
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db:
        return bool(list(signatures.slots_with(db, buckets)))


def run_sql(home, statements):
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db, db:
        db.executescript(statements)
