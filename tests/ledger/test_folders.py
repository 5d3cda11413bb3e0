"""The files of originals among other hands: a user's own files, and an agent's edits."""

import re
import shutil
import stat
import tarfile
from pathlib import Path

import pytest

from support.chat import lines, spans, step, text_of, user
from support.dialects import DIALECTS, png
from support.stored import archived, history, on_disk, run_sql, shortened, words_in
from windowkeeper import WindowKeeper, parse_span

DISCARD = {"strategy": "sliding_window", "keep_recent_turns": 1, "retention": "discard"}


def edit(path):
    """As an agent that is root, or that insists. The size stays the same."""
    Path(path).chmod(0o600)
    Path(path).write_bytes(Path(path).read_bytes()[::-1])


@pytest.fixture
def first_release(home):
    with tarfile.open(Path(__file__).with_name("format_1.tar.gz")) as tar:
        tar.extractall(home.parent, filter="data")


@pytest.mark.parametrize("how", ["forget", "discard"])
def test_erasing_removes_our_files_and_no_others(keeper, how):
    folder = Path(archived(keeper)).parent
    for left_by_a_kill in ("99.txt", "99-1.png", "turns-2.txt", "turns.txt.draft"):
        (folder / left_by_a_kill).write_text("ours")
    (folder / "notes.txt").write_text("mine")
    (folder / "7.txt").mkdir()
    keeper.forget("c") if how == "forget" else keeper.compact_window("c", **DISCARD)
    assert {path.name for path in folder.iterdir()} == {"notes.txt", "7.txt"}


def test_a_users_file_in_the_place_of_the_reports_stops_no_erasure(keeper, home):
    archived(keeper)
    (home / "reports").write_text("mine")
    assert keeper.forget("c") == ["c"]
    assert (home / "reports").read_text() == "mine"


def test_in_a_folder_that_the_first_release_numbered_only_listed_files_go(keeper, first_release):
    folder = keeper.folder_of("loop")
    assert len(folder.name) < 3 and list(folder.iterdir())
    (folder / "2027.txt").write_text("mine")
    keeper.forget("loop")
    assert [path.name for path in folder.iterdir()] == ["2027.txt"]


def test_text_in_the_first_releases_free_pages_goes_as_it_is_opened(home, first_release):
    old = re.compile("secret1x")
    run_sql(
        home,
        "PRAGMA secure_delete = OFF; CREATE TABLE gone (text);"
        f" INSERT INTO gone VALUES ('{'secret1x' * 50_000}'); DROP TABLE gone",
    )
    assert words_in(home, old)
    with WindowKeeper(home) as keeper:
        keeper.list_conversations()
        assert words_in(home, old) == set()


@pytest.mark.parametrize("kind", ["archive", "result"])
def test_a_file_is_read_only_and_an_edit_is_undone_before_the_next_window(keeper, kind):
    path = parse_span(archived(keeper) if kind == "archive" else shortened(keeper, lines("a"))).path
    original = on_disk(path)
    edit(path)
    keeper.get_window("c")
    assert on_disk(path) == original
    assert stat.S_IMODE(Path(path).stat().st_mode) & 0o222 == 0


def test_an_edit_is_undone_in_a_file_whose_marker_has_left(keeper):
    path = shortened(keeper, lines("a"))
    assert Path(path).name not in archived(keeper, messages=history()[1:])
    edit(path)
    keeper.append_messages("c", step("edit_file", "Done.", path=path))
    keeper.get_window("c")
    assert on_disk(path) == lines("a")


def test_an_edit_is_undone_in_a_file_that_only_a_search_named(keeper):
    keeper.append_messages("c", [user("Weigh the crates.")])
    (hit,) = keeper.search_history("crates", "c").hits
    edit(parse_span(hit.span).path)
    assert keeper.search_history("crates", "c").hits == [hit]
    assert on_disk(hit.span) == "Weigh the crates."
    edit(parse_span(hit.span).path)
    keeper.append_messages("c", step("edit_file", "Done.", path=hit.span))
    keeper.get_window("c")
    assert on_disk(hit.span) == "Weigh the crates."


def test_an_edit_is_undone_where_only_results_are_seen(keeper):
    excerpt = keeper.shorten_result("c", "weigh", {}, lines("a"), 100)
    edit(path := parse_span(spans(excerpt)[0]).path)
    keeper.shorten_result("c", "weigh", {}, lines("b"), 100)
    assert on_disk(path) == lines("a")


@pytest.mark.parametrize("look", ["window", "read"])
@pytest.mark.parametrize("damage", [edit, Path.unlink, lambda path: shutil.rmtree(path.parent)])
def test_a_picture_among_dropped_turns_is_rebuilt(keeper, damage, look):
    shown = DIALECTS["openai-chat"].picture(picture := png(40, 40), "Look.")
    keeper.append_messages("c", [*history(), *shown, *history()])
    keeper.compact_window("c", strategy="sliding_window", keep_recent_turns=1)
    span = spans(text_of(keeper.get_window("c").messages))[0]
    (path,) = map(Path, spans(on_disk(span)))
    damage(path)
    keeper.get_window("c") if look == "window" else keeper.read_elided(span)
    assert path.read_bytes() == picture
