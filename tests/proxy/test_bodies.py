"""The reader of bodies agrees with `json`, whatever came before."""

import json

from hypothesis import given, settings, strategies as st

from windowkeeper.ledger.cache import Cache, Room
from windowkeeper.wire.bodies import read_body

# Few, so that two bodies often share some. One is the start of another, or ends as arrays do.
MESSAGES = st.lists(st.sampled_from([1, 12, "é🌍", '"],', [1], {"messages": [2]}]), min_size=1)
STYLES = st.sampled_from([{}, {"ensure_ascii": False}, {"indent": 1}, {"separators": ",:"}])


def spelled(messages, style, model):
    return json.dumps({"model": model, "messages": messages, "n": 1.5}, **style).encode()


@settings(max_examples=150, deadline=None)
@given(MESSAGES, MESSAGES, MESSAGES, STYLES, STYLES, st.text("aé", max_size=2), st.data())
def test_reading_and_replacing(shared, old, new, old_style, style, model, data):
    earlier = read_body(spelled(shared * 2 + old, old_style, ""), "messages", lambda _: None)
    messages = data.draw(st.sampled_from([shared, new, shared * 2 + new, new + shared * 2 + old]))
    content = spelled(messages, data.draw(st.sampled_from([old_style, style])), model)
    body = read_body(content, "messages", lambda _: earlier)
    assert body.request == json.loads(content)
    assert body.with_messages(range(len(messages))) == content
    chosen = data.draw(
        st.lists(st.integers(0, len(messages) - 1) | st.just({"a": "é"}), min_size=1)
    )
    expected = [messages[one] if isinstance(one, int) else one for one in chosen]
    assert json.loads(body.with_messages(chosen)) == body.request | {"messages": expected}


def test_the_cache_is_bounded_by_size():
    cache = Cache(100)
    for number in range(60):
        cache.put(number % 55, number, size=2)
    assert cache.values() == list(range(10, 60))
    cache.put("large", "kept", size=500)
    assert cache.values() == ["kept"]


def test_caches_share_a_room_for_as_long_as_they_are_in_use():
    room = Room(3)
    idle, busy = Cache(room), Cache(room)
    for number, cache in enumerate([idle, busy, idle, busy, busy]):
        cache.put(number, number)
    assert (idle.values(), busy.values()) == ([2], [3, 4])
    idle.put(2, 2)
    del idle
    busy.put(5, 5)
    assert busy.values() == [3, 4, 5]
