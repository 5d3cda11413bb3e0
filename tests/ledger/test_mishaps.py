"""What befalls a home. Each ends in a repair or a clear error, and never in a wrong answer."""

import os
import random
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.chat import lines, spans, step, text_of, user
from support.stdio import Refused
from support.stored import archived, history, on_disk, read_back, run_sql, shortened, words_in
from support.tools import ROOT
from support.wire import wired
from windowkeeper import NotFoundError, StoreError, WindowKeeper, count_tokens, parse_span
from windowkeeper_mcp.tenants import Tenants

resource = pytest.importorskip("resource", reason="needs POSIX permissions and limits")
DATABASE = "windowkeeper.db"


@contextmanager
def files_limited_to(size):
    """Writes past this size fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("made_by_hand", [False, True])
def test_only_the_owner_can_read_the_home(keeper, home, made_by_hand):
    umask = os.umask(0)
    try:
        if made_by_hand:
            home.mkdir()
        archived(keeper)
        Path(rebuilt := shortened(keeper, lines("crate"), "other")).unlink()
        keeper.read_elided(rebuilt)
    finally:
        os.umask(umask)
    entries = [home, *home.rglob("*")]
    assert {f"{DATABASE}-wal", "turns.txt", Path(rebuilt).name} <= {e.name for e in entries}
    assert [entry for entry in entries if stat.S_IMODE(entry.stat().st_mode) & 0o077] == []


def test_a_restored_backup_is_private_and_its_readers_do_not_wait(keeper, home, tmp_path):
    original = on_disk(span := archived(keeper))
    (restored := tmp_path / "restored").mkdir()
    run_sql(home, f"VACUUM INTO '{restored / DATABASE}'")
    restored.chmod(0o755)
    (restored / DATABASE).chmod(0o644)
    with WindowKeeper(restored) as keeper:
        assert read_back(keeper, span) == original
        entries = [restored, *restored.rglob("*")]
        assert restored / f"{DATABASE}-wal" in entries
        assert [entry for entry in entries if stat.S_IMODE(entry.stat().st_mode) & 0o077] == []


def test_a_step_that_sqlite_rolls_back_during_a_repair_goes_no_further(keeper):
    keeper.append_messages("c", history(2))
    (hit,) = keeper.search_history("crate0-0001", "c").hits
    Path(parse_span(hit.span).path).unlink()
    with keeper._store.reading() as db:  # it ends the transaction, as a full disk may
        db.set_trace_callback(lambda sql: sql.startswith("DELETE FROM homes") and db.interrupt())
    window = keeper.get_window("c")
    with pytest.raises(StoreError, match="interrupted"):
        keeper.compact_window("c", budget_tokens=1200)
    assert (keeper.get_window("c"), keeper.list_window_records("c").records) == (window, [])


def test_a_full_disk_refuses_an_append_whole(keeper):
    keeper.append_messages("c", messages := history())
    window, more = keeper.get_window("c"), step("weigh", lines("barrel", 30_000))
    with files_limited_to(500_000), pytest.raises(StoreError, match="full"):
        keeper.append_messages("c", more)
    assert (keeper.export("c"), keeper.get_window("c")) == (messages, window)
    keeper.append_messages("c", more)
    assert keeper.export("c") == messages + more


@pytest.mark.parametrize("room", [0, 20_000, 60_000])
def test_a_full_disk_leaves_a_compaction_undone(keeper, room):
    first = archived(keeper)
    original = on_disk(first)
    keeper.append_messages("c", [*step("weigh", lines("barrel", 3000)), *step("weigh", "ok")])
    run_sql(keeper.home, "PRAGMA wal_checkpoint(TRUNCATE)")  # so that files meet the limit too
    window = keeper.get_window("c")
    with files_limited_to(len(original) + room), pytest.raises(StoreError, match="cannot use"):
        keeper.compact_window("c")
    assert keeper.get_window("c") == window
    assert len(keeper.list_window_records("c").records) == 1
    keeper.compact_window("c")
    (span,) = spans(text_of(keeper.get_window("c").messages))
    assert on_disk(span).startswith(original)
    assert on_disk(span).count(lines("barrel", 3000)) == 1


@pytest.mark.parametrize("room", [0, 300_000])
def test_a_forget_that_met_a_full_disk_is_finished_by_the_retry(keeper, home, room):
    """With no room it does nothing. With some, it commits but cannot empty the log."""
    keeper.append_messages("other", step("weigh", lines("barrel", 20_000)))
    archived(keeper)
    run_sql(home, "PRAGMA wal_checkpoint(TRUNCATE)")
    with files_limited_to(room), pytest.raises(StoreError, match="full"):
        keeper.forget("c")
    assert bool(keeper.find_conversation("c")) == (room == 0)
    assert keeper.forget("c") == ["c"]
    assert words_in(home, re.compile("crate|barrel")) == {"barrel"}


def test_a_file_that_cannot_be_rebuilt_is_read_from_the_ledger(keeper):
    path = shortened(keeper, lines("crate"))
    Path(path).unlink()
    with files_limited_to(100):
        assert read_back(keeper, path) == lines("crate")
    assert list(Path(path).parent.iterdir()) == []


UNPRIVILEGED = """
import os, sys
from windowkeeper import StoreError, WindowKeeper
with WindowKeeper(sys.argv[1]) as keeper:
    keeper.append_messages("c", [{"role": "user", "content": "Loads all that is needed."}])
if os.getuid() == 0:  # root may write anywhere
    for path in sys.argv[1], os.path.join(sys.argv[1], "windowkeeper.db"):
        os.chown(path, 65534, 65534)
    os.setuid(65534)
os.chmod(os.path.join(sys.argv[1], "windowkeeper.db"), 0o400)
os.chmod(sys.argv[1], 0o500)
for home in sys.argv[1], os.path.join(sys.argv[1], "new"):
    try:
        WindowKeeper(home).append_messages("c", [{"role": "user", "content": "More."}])
    except StoreError as error:
        print(error)
"""


def test_a_read_only_home_is_named_in_the_error():
    with tempfile.TemporaryDirectory() as home:  # one that another user can reach
        command = [sys.executable, "-c", UNPRIVILEGED, home]
        old, new = subprocess.check_output(command, text=True).splitlines()
    assert old.startswith(f"cannot use {home}/{DATABASE}: ")
    assert old.endswith("must be writable, even for reading")
    assert new == f"cannot use {home}/new: Permission denied"


@pytest.mark.parametrize("policy", [{"budget_tokens": 2500}, {"strategy": "token_budget"}])
def test_markers_outlive_a_move_of_the_home(keeper, home, tmp_path, policy):
    policy = {"budget_tokens": 2500, "keep_recent_turns": 2, **policy}
    keeper.append_messages("c", history())
    keeper.compact_window("c", **policy)
    window = keeper.get_window("c")
    originals = {span: on_disk(span) for span in spans(text_of(window.messages))}
    assert originals
    keeper.close()
    moved = home.rename(tmp_path / "moved")
    for file in list(moved.glob("*/*")):
        file.unlink()  # so that they must also be rebuilt in their new place

    with WindowKeeper(moved) as keeper:
        assert keeper.get_window("c") == window  # the prompt cache stays warm
        assert {span: read_back(keeper, span) for span in originals} == originals
        for lost in keeper.list_dropped_tools("c").results:
            assert read_back(keeper, lost.recover_at) == on_disk(lost.recover_at)

        keeper.append_messages("c", history()[1:])
        keeper.compact_window("c")
        respelled = spans(text_of(keeper.get_window("c").messages))
        assert respelled
        assert all(span.startswith(str(moved)) and on_disk(span) for span in respelled)
    assert not home.exists()


def test_a_home_that_vanishes_takes_no_more_messages(keeper, home):
    keeper.append_messages("c", [user("One.")])
    shutil.rmtree(home)
    with pytest.raises(StoreError, match="moved or deleted while in use"):
        keeper.append_messages("c", [user("Two.")])


def test_a_new_database_leaves_the_old_ones_files_alone(keeper, home):
    span = archived(keeper)
    original = on_disk(span)
    keeper.close()
    (home / DATABASE).unlink()
    with WindowKeeper(home) as keeper:
        assert Path(archived(keeper, "other", history(3))).parent != Path(span).parent
    assert on_disk(span) == original


def test_a_forgotten_conversations_marker_leads_nowhere(keeper):
    span = archived(keeper)
    keeper.forget("c")
    archived(keeper)
    assert_leads_nowhere(keeper, span)


def assert_leads_nowhere(keeper, span):
    with pytest.raises(NotFoundError, match="the store holds no"):
        keeper.read_elided(span)
    assert not (keeper.home / Path(span).parent.name).exists()


def test_a_marker_from_after_a_backup_reads_nothing_of_those_who_come_later(home, tmp_path):
    with WindowKeeper(home) as keeper:
        kept = archived(keeper, "before")
        original = on_disk(kept)
    backup = shutil.copy(home / DATABASE, tmp_path / "backup.db")
    with WindowKeeper(home) as keeper:
        lost = archived(keeper, "after")
    shutil.rmtree(home)
    home.mkdir()
    shutil.copy(backup, home / DATABASE)
    with WindowKeeper(home) as keeper:
        archived(keeper, "later")
        assert_leads_nowhere(keeper, lost)
        assert read_back(keeper, kept) == original


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs SQLite's shell")
def test_the_manuals_backup_has_every_store_and_token(keeper, home, tmp_path):
    token = Tenants(home).add("acme")
    with Tenants(home).keeper("acme") as acme:
        theirs = archived(acme, "theirs")
    original = on_disk(ours := archived(keeper))
    manual = (ROOT / "docs" / "storage.md").read_text("utf-8").partition("## Backups")[2]
    subprocess.run(["sh", "-ec", manual.split("```")[1][2:]], cwd=tmp_path, check=True)
    keeper.close()
    shutil.rmtree(home)
    (tmp_path / "backup").rename(home)
    with WindowKeeper(home) as keeper, Tenants(home).keeper("acme") as acme:
        assert read_back(keeper, ours) == read_back(acme, theirs) == original
    assert Tenants(home).owner_of(token) == "acme"


def test_a_copied_home_reads_only_the_markers_from_before_the_copy(home, tmp_path):
    with WindowKeeper(home) as keeper:
        shared = archived(keeper, "before")
    with WindowKeeper(shutil.copytree(home, tmp_path / "copy")) as copy, WindowKeeper() as keeper:
        ours, theirs = archived(keeper, "ours"), archived(copy, "theirs")
        assert_leads_nowhere(copy, ours)
        assert_leads_nowhere(keeper, theirs)
        assert read_back(copy, shared) == on_disk(shared)


def test_a_folders_name_takes_three_tokens(keeper):
    assert count_tokens(Path(archived(keeper)).parent.name) == 3


def test_commits_are_flushed_from_the_drives_cache(keeper):
    with keeper._store.reading() as db:
        assert db.execute("PRAGMA fullfsync").fetchone() == (1,)
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)


def test_a_server_explains_a_file_that_is_no_database(home):
    home.mkdir()
    (home / DATABASE).write_text(garbage := "not a database\n" * 100)
    with wired() as wire, pytest.raises(Refused, match="not a database; restore it from a backup"):
        wire.call("append_messages", conversation="c", messages=[user("Hi.")])
    assert (home / DATABASE).read_text() == garbage


def answers(home):
    with WindowKeeper(home) as keeper:
        window = keeper.get_window("c")
        originals = [read_back(keeper, span) for span in spans(text_of(window.messages))]
        return window, originals, keeper.export("c")


@pytest.fixture
def intact(keeper, home):
    """The bytes of a closed database that has edits and dropped turns."""
    keeper.append_messages("c", [*history(), *step("weigh", lines("barrel", 900))])
    keeper.compact_window("c", budget_tokens=6000)
    keeper.close()
    return (home / DATABASE).read_bytes()


def refusals_among(home, damaged_copies):
    expected, refusals = answers(home), 0
    for content in damaged_copies:
        (home / DATABASE).write_bytes(content)
        try:
            assert answers(home) == expected
        except StoreError:
            refusals += 1
    return refusals


def test_lost_pages_give_no_wrong_answer(home, intact):
    starts = range(0, len(intact), 4096)
    zeroed = [intact[:at] + bytes(4096) + intact[at + 4096 :] for at in starts]
    assert refusals_among(home, zeroed + [intact[:at] for at in starts[1::5]]) > 10


def test_changed_text_gives_no_wrong_answer(home, intact):
    places = [at for at in range(len(intact)) if intact.startswith(b"weighs", at)]
    chosen = random.Random(1).sample(places, 40)
    assert refusals_among(home, [intact[:at] + b"W" + intact[at + 1 :] for at in chosen]) > 20


def test_a_newer_releases_database_is_left_alone(keeper, home):
    keeper.append_messages("c", [user("Hi.")])
    run_sql(home, "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match=r"store format 99.*upgrade windowkeeper"):
        keeper.append_messages("c", [user("It was open already.")])
    keeper.close()
    before = (home / DATABASE).read_bytes()
    with pytest.raises(StoreError, match="store format 99"):
        WindowKeeper(home).list_conversations()
    assert (home / DATABASE).read_bytes() == before


def test_a_writer_that_waits_too_long_is_told_why(keeper, home):
    with keeper._store.writing(), WindowKeeper(home, lock_timeout_seconds=0.05) as waiting:
        with pytest.raises(StoreError, match="another program is holding it"):
            waiting.append_messages("c", [user("Hi.")])
        assert waiting.list_conversations().conversations == []


def test_a_span_is_not_read_with_a_turn_missing(keeper):
    span = archived(keeper)
    with keeper._store.writing() as db:
        db.execute("DELETE FROM originals WHERE 100 BETWEEN first_line AND last_line")
    with pytest.raises(StoreError, match="damaged"):
        keeper.read_original(span)
