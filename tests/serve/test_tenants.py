import json
import shutil
import threading
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from support import sessions
from support.chat import lines, spans, step, user
from support.commands import parsed, run
from support.over_http import HEADERS, PING, TOKEN, ask, call, serving_http, status
from support.stored import archived
from windowkeeper import StoreError, WindowKeeper
from windowkeeper_mcp import guard as guarding
from windowkeeper_mcp.guard import Guard, RefusedError
from windowkeeper_mcp.tenants import Tenants

THREAD = "01900000-0000-7000-8000-000000000001"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server that started before it had any tenant, on a machine with a saved Codex session."""
    folder = tmp_path_factory.mktemp("served")
    rows = sessions.worked(sessions.Codex(THREAD), [], "The operator's own words").rows
    sessions.save(folder / f"codex/sessions/2026/05/28/rollout-x-{THREAD}.jsonl", rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINDOWKEEPER_HOME", str(folder / "wk"))
        patch.setenv("WINDOWKEEPER_TOKEN", TOKEN)
        patch.setenv("CODEX_HOME", str(folder / "codex"))
        with serving_http("--http", "0") as url:
            patch.undo()
            yield url, folder / "wk"


@pytest.fixture
def url(served, monkeypatch):
    """The test's commands run on this server's home."""
    monkeypatch.setenv("WINDOWKEEPER_HOME", str(served[1]))
    return served[0]


def added(name):
    (token,) = run("tenant", "add", name).output.splitlines()
    return token


def status_with(url, token):
    return status(url, Authorization=f"Bearer {token}")


def files_with(text, folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if text.encode() in file.read_bytes()]


def test_each_token_opens_one_store_and_shows_nothing_of_another(url):
    tokens = {"apple": added("apple"), "pear": added("pear"), "home": TOKEN}
    markers = {}
    for word, token in tokens.items():
        for name in ("same-id", f"{word}-only"):
            messages = [user(f"Weigh each {word}."), *step("weigh", lines(word))]
            call(url, "append_messages", token, conversation=name, messages=messages)
            call(url, "compact_window", token, conversation=name, budget_tokens=300)
        window = json.loads(call(url, "get_window", token, conversation="same-id"))
        markers[word] = spans(window["messages"][-1]["content"])[0]
    for word, token in tokens.items():
        completing = {"type": "ref/prompt", "name": "resume"}
        typed = {"name": "conversation", "value": ""}
        views = [
            call(url, "get_window", token, conversation="same-id"),
            call(url, "list_conversations", token),
            call(url, "search_history", token, query="Weigh", all_conversations=True),
            call(url, "list_window_records", token, conversation=f"{word}-only"),
            call(url, "read_elided", token, path=markers[word]),
            str(ask(url, token, "prompts/get", name="resume", arguments={})),
            str(ask(url, token, "completion/complete", ref=completing, argument=typed)),
        ]
        assert all(word in view for view in views)
        for other in tokens.keys() - {word}:
            assert not any(f"{other}-" in view or f"each {other}" in view for view in views)
            assert "holds no" in call(url, "read_elided", token, path=markers[other])
            assert "no conversation" in call(
                url, "list_dropped_tools", token, conversation=markers[other]
            )


def test_an_error_over_http_names_no_other_conversation(url):
    token = added("errors")
    call(url, "append_messages", token, conversation="customer-7", messages=[user("Hi.")])
    assert call(url, "get_window", token, conversation="x") == "there is no conversation 'x'"
    assert call(url, "list_dropped_tools", token).endswith("give `conversation`")


def test_a_tenant_gets_none_of_the_sessions_saved_on_the_server(url):
    token, name = added("codex-user"), f"codex:{THREAD}"
    search = {
        "name": "search_history",
        "arguments": {"query": "words"},
        "_meta": {"threadId": THREAD},
    }
    assert "operator's own" in str(ask(url, TOKEN, "tools/call", **search))
    assert "give `conversation`" in str(ask(url, token, "tools/call", **search))
    call(url, "append_messages", token, conversation=name, messages=[user("My words.")])
    resumed = ask(url, token, "prompts/get", name="resume", arguments={"conversation": name})
    assert "My words." in str(resumed)
    assert [c["messages"] for c in parsed("list", "--json", "--tenant", "codex-user")] == [1]


def test_a_running_server_follows_add_rotate_and_remove(url, served):
    first = added("acme")
    call(url, "append_messages", first, conversation="c", messages=[user("acme's secret")])
    assert files_with("acme's secret", served[1])
    assert not files_with(first.rpartition("_")[2], served[1])

    second = run("tenant", "rotate", "acme").output.strip()
    assert status_with(url, first) == 401
    assert "acme's secret" in call(url, "get_window", second, conversation="c")

    run("tenant", "remove", "acme")
    assert status_with(url, second) == 401
    assert not files_with("acme's secret", served[1])

    third = added("acme")
    assert [status_with(url, token) for token in (first, second, third)] == [401, 401, 200]
    assert "no conversation" in call(url, "get_window", third, conversation="c")


def test_a_token_opens_nothing_under_another_name(url, served):
    token, _ = added("one"), added("two")
    stored_hash = (served[1] / "tenants/one/token.sha256").read_text()
    for wrong in (token.replace("one", "two"), token[:-1], token.replace("one", ".."), stored_hash):
        assert status_with(url, wrong) == 401


def test_a_request_whose_token_is_revoked_while_it_comes_in_stores_nothing(url):
    token, arguments = added("slow"), {"conversation": "c", "messages": [user("Late.")]}
    params = {"name": "append_messages", "arguments": arguments}
    body = json.dumps(PING | {"method": "tools/call", "params": params}).encode()
    headers = HEADERS | {"Authorization": f"Bearer {token}", "Expect": "100-continue"}
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("POST", "/mcp", None, headers | {"Content-Length": len(body)})
        assert b" 100 " in connection.sock.recv(1000)  # so the gate has let it in
        run("tenant", "remove", "slow")
        added("slow")
        connection.send(body)
        assert b"revoked" in connection.getresponse().read()
    assert parsed("list", "--json", "--tenant", "slow") == []


def test_the_commands_look_into_one_tenants_store(keeper, home):
    added("acme")
    keeper.append_messages("c", [user("The home's own.")])
    with Tenants().keeper("acme") as theirs:
        span = archived(theirs)
    commands = [["list"], ["export", "c"], ["window", "c"], ["resume", "c"], ["search", "Weigh"]]
    for command in commands:
        assert "Weigh the crates." in run(*command, "--tenant", "acme").stdout
        assert "Weigh the crates." not in run(*command).stdout
    assert "tool_0" in run("records", "--tenant", "acme").stdout
    assert "crate0" in run("read", span, "--tenant", "acme").stdout
    assert "no tenant 'acne'" in run("list", "--tenant", "acne", exit_code=1).stderr
    assert [folder.name for folder in (home / "tenants").iterdir()] == ["acme"]


def test_names_are_checked_and_only_our_own_folders_are_touched(home):
    assert run("tenant", "list").output == ""
    for name in ("b.example", "A_1"):
        added(name)
    assert all(not path.stat().st_mode & 0o077 for path in (home, home / "tenants"))
    (home / "tenants/notes").mkdir()
    (home / "tenants/notes/mine.txt").write_text("Mine.")
    assert run("tenant", "list").output == "A_1\nb.example\n"
    assert "already a tenant" in run("tenant", "add", "A_1", exit_code=1).stderr
    assert "no tenant's" in run("tenant", "add", "notes", exit_code=1).stderr
    assert "no tenant 'notes'" in run("tenant", "remove", "notes", exit_code=1).stderr
    for name in ("", "..", "../x", "a/b", "a b", "*", "a\n", "x" * 65):
        for command in ("add", "remove", "rotate"):
            assert "allowed: up to 64" in run("tenant", command, name, exit_code=1).stderr
    assert (home / "tenants/notes/mine.txt").exists()


def test_a_removal_that_fails_has_revoked_and_is_finished_by_the_retry(home, monkeypatch):
    token = added("acme")
    with Tenants().keeper("acme") as theirs:
        archived(theirs)

    def fail(folder):
        raise OSError(5, "Input/output error", str(folder))

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", fail)
        assert "Input/output error" in run("tenant", "remove", "acme", exit_code=1).stderr
    assert Tenants().owner_of(token) is None
    assert files_with("crate0", home)
    run("tenant", "remove", "acme")
    assert not list((home / "tenants").iterdir())


def test_a_store_that_was_moved_to_another_disk_is_erased_there(home, tmp_path):
    added("large")
    (home / "tenants/large").rename(tmp_path / "elsewhere")
    (home / "tenants/large").symlink_to(tmp_path / "elsewhere")
    run("tenant", "remove", "large")
    assert not (tmp_path / "elsewhere").exists()
    assert not list((home / "tenants").iterdir())


def test_the_homes_config_holds_for_a_tenant_who_sends_nothing(home, monkeypatch):
    added("idle")
    with WindowKeeper(home / "tenants/idle", clock=lambda: 0) as past:
        past.append_messages("old", [user("Hi.")])
    (home / "config.toml").write_text("expire_days = 30")
    done = threading.Event()

    def wait_for_ever(_seconds):
        done.set()
        threading.Event().wait()

    monkeypatch.setattr(guarding, "sleep", wait_for_ever)
    with WindowKeeper(home) as keeper, WindowKeeper(home / "tenants/idle") as theirs:
        Guard(keeper, TOKEN).look_after_tenants()
        assert done.wait(60)
        assert theirs.find_conversation("old") is None


def test_only_the_stores_in_use_stay_open(keeper, monkeypatch):
    monkeypatch.setattr(guarding, "MOST_OPEN", 2)
    guard, tokens = Guard(keeper, None), [added(name) for name in "abc"]
    a, b, _, c = (guard.keeper_for(tokens[n]) for n in (0, 1, 0, 2))
    b.append_messages("late", [user("A request that was still running.")])
    assert (guard.keeper_for(tokens[0]), guard.keeper_for(tokens[2])) == (a, c)
    assert guard.keeper_for(tokens[1]) is not b
    assert guard.keeper_for(tokens[1]).find_conversation("late")

    closed = []
    monkeypatch.setattr(c, "close", lambda: closed.append("c"))
    run("tenant", "remove", "c")
    guard.close_revoked()
    assert closed == ["c"]
    with pytest.raises(StoreError):
        c.append_messages("late", [user("It must not bring the store back.")])
    with pytest.raises(RefusedError):
        guard.keeper_for("")
