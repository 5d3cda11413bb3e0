"""Whatever a file holds, it is read or refused in our own words."""

import json
import os
from contextlib import suppress
from copy import deepcopy

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from support.sessions import HOSTS, save, worked
from windowkeeper import InputError, WindowKeeper
from windowkeeper.importing import import_file
from windowkeeper.transcripts import read_transcript

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
WORDS = (
    "type id uuid parentUuid logicalParentUuid copyOf isSidechain agentId isMeta isCompactSummary"
    " rowSource hook message content text user assistant gemini model tool_use tool_result u0 u1 u2"
    " r0 r1 r2 call_1 $set $patch removeIds $rewindTo messages toolCalls result thoughts payload"
    " event_msg thread_rolled_back num_turns timestamp 9999-12-31T23:59:59-23:00 0001-01-01"
    " .. \ud800"
)
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.text(max_size=3) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=4,
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@st.composite
def mutated(draw, rows):
    rows = deepcopy(rows)
    for _ in range(draw(st.integers(1, 5))):
        holder = draw(st.sampled_from(list(containers(rows))))
        if isinstance(holder, list):
            copies = st.sampled_from(holder).map(deepcopy) if holder else st.nothing()
            holder.insert(draw(st.integers(0, len(holder))), draw(values | copies))
        else:
            key = draw(st.sampled_from(list(holder) or ["type"]) | words)
            holder[key] = draw(values)
            if draw(st.integers(0, 3)) == 0:
                del holder[key]
    return rows


@pytest.mark.parametrize("host", HOSTS)
@fuzz
@given(data=st.data())
def test_a_mangled_session_is_stored_as_read_or_refused(tmp_path_factory, host, data):
    folder = tmp_path_factory.mktemp("fuzz")
    path = save(folder / "s.jsonl", data.draw(mutated(worked(HOSTS[host](), ["a", "b"]).rows)))
    with WindowKeeper(folder / "home") as keeper:
        try:
            imported = import_file(keeper, path)
        except InputError as error:
            assert str(path) in str(error)
            assert not keeper.list_conversations().conversations
            return
        if messages := read_transcript(path).messages:
            assert keeper.export(imported[0].conversation) == messages
        assert not any(again.stored for again in import_file(keeper, path))


@pytest.mark.parametrize("host", HOSTS)
@fuzz
@given(data=st.data())
def test_mangled_bytes_are_read_or_refused(tmp_path, host, data):
    whole = "\n".join(map(json.dumps, worked(HOSTS[host](), ["a"]).rows)).encode()
    start, end = sorted(data.draw(st.integers(0, len(whole))) for _ in range(2))
    path = tmp_path / "s.jsonl"
    path.write_bytes(whole[:start] + data.draw(st.binary(max_size=6)) + whole[end:])
    with suppress(InputError):
        found = read_transcript(path)
        assert found.times is None or len(found.times) == len(found.messages)
