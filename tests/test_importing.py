import pytest

from support import chat
from support.sessions import HOSTS, ClaudeCode, Codex, save, save_json, worked
from windowkeeper import InputError
from windowkeeper.importing import import_file
from windowkeeper.transcripts import read_transcript


def names(keeper):
    return sorted(one.conversation for one in keeper.list_conversations().conversations)


@pytest.mark.parametrize("host", HOSTS)
def test_importing_a_session_as_it_grows_ends_as_importing_it_whole(keeper, tmp_path, host):
    path = save(tmp_path / "s.jsonl", worked(HOSTS[host](), ["one", "two"]).rows)
    whole, messages = path.read_bytes(), read_transcript(path).messages
    stored = 0
    for size in [*range(whole.index(b"\n") + 1, len(whole), 70), len(whole), len(whole)]:
        path.write_bytes(whole[:size])
        stored += sum(one.stored for one in import_file(keeper, path))
    assert keeper.export(f"{host}:s1") == messages
    assert stored == len(messages)
    [listed] = keeper.list_conversations().conversations
    assert (listed.host, listed.project) == (host, read_transcript(path).project)


@pytest.mark.parametrize("name", [None, "mine"])
def test_after_a_rewind_only_the_new_branch_is_added(keeper, tmp_path, name):
    log = worked(worked(Codex(), ["one"], "first"), ["abandoned"], "second")
    import_file(keeper, save(tmp_path / "s.jsonl", log.rows), name)
    log.roll_back(1)
    path = save(tmp_path / "s.jsonl", worked(log, [], "third").rows)
    [done] = import_file(keeper, path, name)
    assert (done.conversation, done.stored, done.total) == (name or "codex:s1", 2, 6)
    assert keeper.export(done.conversation) == read_transcript(path).messages


def test_a_rewind_to_the_very_start_stays_one_conversation(keeper, tmp_path):
    log = worked(ClaudeCode(), [], "first")
    import_file(keeper, save(tmp_path / "s.jsonl", log.rows))
    log.user("instead", parentUuid=None)
    [done] = import_file(keeper, save(tmp_path / "s.jsonl", log.rows))
    assert (done.conversation, done.stored, done.total) == ("claude-code:s1", 1, 1)


def test_turns_that_were_undone_leave_though_nothing_was_said_since(keeper, tmp_path):
    log = worked(worked(Codex(), [], "first"), [], "second")
    import_file(keeper, save(tmp_path / "s.jsonl", log.rows))
    log.roll_back(1)
    [done] = import_file(keeper, save(tmp_path / "s.jsonl", log.rows))
    assert (done.conversation, done.total, len(keeper.export("codex:s1"))) == ("codex:s1", 2, 2)


def test_a_backup_from_before_a_rewind_does_not_undo_it(keeper, tmp_path):
    log = worked(worked(Codex(), [], "first"), [], "second")
    backup = save(tmp_path / "backup.jsonl", log.rows)
    log.roll_back(1)
    path = save(tmp_path / "s.jsonl", worked(log, [], "third").rows)
    import_file(keeper, path)
    import_file(keeper, backup)
    assert keeper.export("codex:s1") == read_transcript(path).messages


def test_subagents_get_ids_under_their_session(keeper, tmp_path):
    main = worked(ClaudeCode(), [])
    side = worked(ClaudeCode(second=100, isSidechain=True, agentId="a7"), [], "look")
    import_file(keeper, save(tmp_path / "s.jsonl", main.rows + side.rows))
    import_file(keeper, save(tmp_path / "subagents" / "agent-a7.jsonl", side.rows))
    import_file(keeper, tmp_path / "s.jsonl", "mine")
    assert names(keeper) == ["claude-code:s1", "claude-code:s1:a7", "mine", "mine:a7"]


def test_different_files_of_one_name_keep_their_own_conversations(keeper, tmp_path):
    histories = [
        [chat.user("one")],
        [chat.user("two")],
        [{"role": "user", "parts": [{"text": "3"}]}],
    ]
    paths = [tmp_path / str(number) / "run.json" for number in range(3)]
    ids = [
        import_file(keeper, save_json(path, history))[0].conversation
        for path, history in zip(paths, histories, strict=True)
    ]
    assert [keeper.export(name) for name in ids] == histories
    [grown] = import_file(keeper, save_json(paths[1], [*histories[1], chat.assistant("hi")]))
    assert (grown.conversation, grown.stored) == (ids[1], 1)
    [rewritten] = import_file(keeper, save_json(paths[1], [chat.user("four")]))
    assert rewritten.conversation not in ids
    assert len(keeper.export(ids[1])) == 2


def test_a_session_never_overwrites_what_was_stored_live_under_its_id(keeper, tmp_path):
    keeper.append_messages("claude-code:s1", [chat.user("live")])
    path = save(tmp_path / "s.jsonl", worked(ClaudeCode(), []).rows)
    [first], [again] = import_file(keeper, path), import_file(keeper, path)
    assert (again.conversation, again.stored) == (first.conversation, 0)
    assert keeper.export("claude-code:s1") == [chat.user("live")]


def test_a_named_conversation_that_holds_another_session_is_refused(keeper, tmp_path):
    first = save(tmp_path / "1.jsonl", worked(Codex("s1"), [], "first").rows)
    import_file(keeper, first, "mine")
    other = save(tmp_path / "2.jsonl", worked(Codex("s2", 100), [], "other").rows)
    with pytest.raises(InputError, match="differs from what 'mine' holds"):
        import_file(keeper, other, "mine")
    assert keeper.export("mine") == read_transcript(first).messages


def test_a_bad_subagent_stores_nothing_of_the_file(keeper, tmp_path):
    side = ClaudeCode(second=100, isSidechain=True)
    side.user([{"type": "text", "text": 7}])
    with pytest.raises(InputError, match=r"s\.jsonl.*must be a string"):
        import_file(keeper, save(tmp_path / "s.jsonl", worked(ClaudeCode(), []).rows + side.rows))
    assert names(keeper) == []
