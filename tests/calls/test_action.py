"""Tools are known by general signs, so these names come from no one host."""

import json

import pytest

from windowkeeper.calls.action import action_of, same_file
from windowkeeper.calls.failure import says_it_failed

OLD, NEW = "limit = seconds * 1000", "limit = milliseconds"
PATCH = f"*** Begin Patch\n*** Update File: src/a.py\n@@\n-{OLD}\n+{NEW}\n*** End Patch"


def action(tool, /, **arguments):
    return action_of(tool, json.dumps(arguments))


@pytest.mark.parametrize(
    ("tool", "arguments", "purpose"),
    [
        ("issueRefund", {"order_id": "A1"}, "change"),
        ("mcp__mail__send_message", {"to": "ada@example.org"}, "change"),
        ("get_return_policy", {}, "look"),
        ("find_or_create_user", {"name": "ada"}, "change"),
        ("view_file", {"path": "a.py"}, "read"),
        ("file_tool", {"command": "view", "path": "a.py"}, "read"),
        ("file_tool", {"command": "create", "path": "a.py", "file_text": "x"}, "change"),
        ("todowrite", {"todos": []}, "plan"),
        ("set_plan", {"steps": ["a"]}, "plan"),
        ("list_todos", {}, "look"),
        ("update_data_plan", {"line_id": "7"}, "change"),
        ("request_user_input", {"prompt": "Which?"}, "ask"),
        ("activate_skill", {"name": "deploy"}, "load"),
        ("spawn_agent", {"message": "Look"}, "delegate"),
        ("frobnicate", {}, "unknown"),
        ("mail_search", {"id": "3"}, "look"),
        ("update_plan", {"customer_id": "c1", "plan": "gold"}, "change"),
        ("task_tracker", {"task_list": [{"status": "todo"}, {"status": "done"}]}, "plan"),
        ("add_todo", {"text": "tell Ada"}, "add task"),
        ("delete_task", {"task_id": "t1"}, "update task"),
        ("preguntar", {"question": "¿Cuál?"}, "ask"),
    ],
)
def test_a_calls_purpose(tool, arguments, purpose):
    assert action(tool, **arguments).purpose == purpose


@pytest.mark.parametrize(
    ("command", "purpose", "about"),
    [
        ("cd x && git status; ls -la | head", "look", ()),
        ("kubectl -n shop get pods 2>&1", "look", ()),
        ("sed -n '1,80p' src/a.py", "read", ("src/a.py",)),
        ("bash -lc 'nl -ba src/a.py'", "read", ("src/a.py",)),
        ("CI=1 timeout 60 npm test -- --watch=false", "run", ("npm test",)),
        ("git add . && git commit -m 'rm -rf; then this'", "run", ("git add", "git commit")),
        ("sed -i 's/a/b/' src/a.py", "change", ("src/a.py",)),
        ("cat > notes.md <<'EOF'\nrm everything\nEOF", "change", ("notes.md",)),
        ("sed -i 's/a/b.c/' a.py b.py; echo A=1 >> .env", "change", ("a.py", "b.py", ".env")),
        ("git checkout -- a.py", "run", ("a.py", "git checkout a.py")),
        ("rm -f a.py", "run", ("a.py", "rm a.py")),
        ("git apply <<E\n--- a/a.py\n+++ b/a.py\nE", "change", ("a.py", "git apply")),
        ("git branch -D old", "run", ("git branch delete",)),
        ("git push --dry-run", "look", ()),
    ],
)
def test_what_a_command_does(command, purpose, about):
    found = action("terminal", command=command)
    assert (found.purpose, found.read + found.changed + found.commands) == (purpose, about)


@pytest.mark.parametrize(
    "found",
    [
        action("replace", file_path="src/a.py", old_string=f"{OLD}\n}}", new_string=NEW),
        action("modify", path="src/a.py", edits=[{"oldText": OLD, "newText": NEW}]),
        action("apply_diff", path="src/a.py", search=OLD, replace=NEW),
        action("replace", path="src/a.py", diff=f"<<< SEARCH\n{OLD}\n===\n{NEW}\n>>> REPLACE"),
        action("edit", path="src/a.py", old=OLD, new=f"{OLD}0\n{NEW}"),
        action("shell", command=["apply_patch", PATCH]),
        action_of("apply_patch", PATCH),
        action_of("exec", f"await tools.apply_patch({json.dumps(PATCH)})"),
        action("patch", diff=f"--- a/src/a.py\n+++ b/src/a.py\n@@ -1 +1 @@\n-{OLD}\n+{NEW}"),
    ],
)
def test_the_lines_that_an_edit_replaces(found):
    assert (found.changed, found.removed) == (("src/a.py",), (OLD,)) and NEW in found.added


def test_only_a_call_that_gives_the_whole_file_overwrites_it():
    assert action("write_file", path="a.py", content="x").overwrites
    assert not action("write_file", path="a.py", content="x", mode="append").overwrites
    assert not action("insert_content", path="a.py", content="x").overwrites
    assert not action("send_mail", to="ada@example.org", file="a.py", text="x").changed


@pytest.mark.parametrize("arguments", ["", "null", "[1, [2]]", '{"path": 7}', "{", "[" * 9000])
@pytest.mark.parametrize("tool", [None, "", "edit", "bash", "update_task"])
def test_odd_arguments_change_no_file_by_mistake(tool, arguments):
    assert action_of(tool, arguments).removed == ()


def test_a_relative_path_is_the_file_that_an_absolute_one_ends_in():
    assert same_file("./src/a.py", "/home/ada/src/a.py") and same_file("C:\\x\\a.py", "x/a.py")
    assert not same_file("src/a.py", "/home/ada/lib/a.py") and not same_file("a.py", "data.py")
    assert not same_file("a.py", "src/a.py") and same_file("a.py", "src/a.py", in_any_folder=True)


@pytest.mark.parametrize(
    ("text", "has_failed"),
    [
        ("Error: no such order", True),
        ('{"error": "card declined"}', True),
        ("<tool_use_error>String not found</tool_use_error>", True),
        ("Exit code 2\nno rule to make target", True),
        ("built\nexit status 3", True),
        ('{"error": null, "id": 7}', False),
        ("Exit code: 0\nerror handling is in errors.py", False),
        ("3 passed, with no error", False),
        ("12 passed, 0 failed.", False),
        ('{"id": 7, "ok": false}', True),
        ('{"status": "failed"}', True),
        ('{"failed": [], "sent": 3, "return_status": 200}', False),
        ("The user denied this operation.", True),
        ("KeyError: 'id'", True),
        ("Fehler: Postfach voll", True),
    ],
)
def test_a_result_that_says_it_failed(text, has_failed):
    assert says_it_failed(text) == has_failed
