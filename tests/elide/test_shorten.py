import json

from hypothesis import given, settings, strategies as st

from support.chat import lines
from support.excerpts import PATH, assert_faithful, excerpt_of
from windowkeeper import count_tokens, lay_out, shorten
from windowkeeper.elide.marker import Span, counted, marker, parse_span


def test_a_text_that_fits_is_untouched():
    assert shorten("one\ntwo", 100, PATH) == "one\ntwo"


def test_with_no_room_one_marker_stands_for_it_all():
    assert shorten(lines("a", 412), 1, PATH) == f"[... 412 lines -> {PATH}:1-412]"


def test_a_file_keeps_its_start_exactly():
    text = lines("a", 500)
    start, _, rest = excerpt_of(text, is_file=True).rpartition("\n")
    assert text.startswith(start + "\n") and rest.endswith(f":{start.count(chr(10)) + 2}-500]")


def test_a_plain_word_of_the_focus_keeps_its_line():
    text = lines("a", 900) + "\nthe job on zanzibar is late\n" + lines("b", 900)
    assert "on zanzibar is late" in excerpt_of(text, focus="What about Zanzibar?")


def test_no_marker_stands_for_blank_lines_that_cost_less():
    excerpt = excerpt_of("".join(f"id_{n}x" + "\n" * 14 for n in range(300)), 900)
    assert "[... 13 lines" not in excerpt


def test_a_limit_in_bytes_is_kept_too():
    assert 1000 < len(shorten(lines("é", 900), 4000, PATH, max_bytes=2000).encode()) <= 2000


def test_the_file_breaks_long_json_after_records_and_escaped_lines():
    note = "first\\nsecond\n" + "x" * 500
    assert lay_out(json.dumps([{"a": {"b": 1}, "c": "}, {"}, {"note": note}])).split("\n") == [
        '[{"a": {"b": 1}, "c": "}, {"},',
        ' {"note": "first\\\\nsecond\\n',
        "x" * 500 + '"}]',
    ]
    for untouched in ('[{"a": 1}, {"a": 2}]', "[INFO] }, { \\n " * 100):
        assert lay_out(untouched) == untouched


def test_markers_have_one_shape():
    assert (
        marker(counted(1, "duplicate line"), Span("/p", 7, 7)) == "[... 1 duplicate line -> /p:7]"
    )
    assert parse_span(marker(counted(2, "line"), Span("C:\\p", 7, 8))) == Span("C:\\p", 7, 8)


SCRAPS = st.sampled_from(
    [
        *('{"', '": ', '"', "{", "}", "[", "]", ",", "\\n", "\\", "\n", "\n", "\r\n", "\0", "  "),
        *(
            "\x1b[31m",
            "id_42 ",
            "错误。",
            "İ",
            "error: x\n",
            "def f():\n",
            "@@ -1 +1 @@\n",
            "a|b|c\n",
        ),
        *("12:00:01 INFO a\n", "<p>", "src/a.py:3:x\n", "Traceback (most recent\n", "word " * 90),
        *("Ab3+" * 60, "7%\r", "\x1b[A", "<?xml ", "<a b>", "</a>", "id,note\n", "✓ a\n", "FAIL "),
    ]
)
TEXTS = st.lists(st.tuples(st.lists(SCRAPS, max_size=8).map("".join), st.integers(1, 40))).map(
    lambda runs: "".join(scrap * times for scrap, times in runs)
)
VALUES = st.recursive(
    st.integers() | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["id", "a", "error"]), inner),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    TEXTS | st.builds(json.dumps, VALUES, indent=st.sampled_from([None, 2])), st.integers(50, 400)
)
def test_any_text_gives_a_faithful_excerpt_of_the_size(text, tokens):
    excerpt = shorten(text, tokens, PATH, focus="id_42")
    assert count_tokens(excerpt) <= tokens
    assert_faithful(text, excerpt)


def test_the_ending_is_kept():
    assert excerpt_of(lines("a", 900) + "\nall done\n").endswith("all done\n")


def test_many_like_records_are_not_riddled_with_holes():
    rows = [
        {"id": f"ord_{n * 7919:06x}", "state": "paid", "owner": "the usual one", "cents": n}
        for n in range(1500)
    ]
    for tokens in (2600, 2700, 4000):
        assert excerpt_of(json.dumps(rows, indent=2), tokens).count("[... ") < 40
