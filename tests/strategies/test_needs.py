"""What `distill` leaves, in the order of a model's needs."""

import json

import pytest

from support.chat import assistant, lines, spans, step, text_of, user
from support.stored import on_disk

BUDGET = 6000


def source(name, functions=40):
    return "".join(
        f"def {name}_{n}(order):\n    total = order.amount_{name} * {n}\n"
        f"    fee = lookup_fee(order, 'tier_{name}_{n}')\n    return round(total + fee, 2)\n\n\n"
        for n in range(functions)
    )


def numbered(text):
    return "".join(f"{n:6}\t{line}" for n, line in enumerate(text.splitlines(True), 1))


def reading(count, start=0):
    names = (f"part{n}" for n in range(start, start + count))
    return [step("read_file", source(name, 15), path=f"{name}.py") for name in names]


def windows(keeper, *steps, budget=BUDGET):
    """The window after each step."""
    found = []
    for messages in [[user("Fix the fees.")], *steps]:
        keeper.append_messages("c", messages)
        assert keeper.compact_window("c", budget_tokens=budget).fits
        found.append(keeper.get_window("c").messages)
    return found


@pytest.mark.parametrize(
    ("needed", "words"),
    [
        (step("ask_human", "No, keep them.", question="Delete?"), "No, keep them."),
        (step("load_skill", "Deploy to canary first.", name="deploy"), "to canary first"),
        (step("set_checklist", "ok", items=["fix", "tell Ada"]), "tell Ada"),
        (step("create_task", "Task #4 made", subject="Tell Ada"), "Tell Ada"),
        (step("run_subagent", "Mind the nightly job.", task="Look"), "Mind the nightly job."),
        ([step("grep", "x")[0] | {"content": "It turns out that fees are in cents."}], "in cents"),
    ],
    ids=["an answer", "a skill", "a plan", "a task", "a report", "a finding"],
)
def test_these_outlive_any_amount_of_reading(keeper, needed, words):
    if len(needed) == 1:
        needed += [
            {"role": "tool", "tool_call_id": needed[0]["tool_calls"][0]["id"], "content": ""}
        ]
    assert all(words in str(window) for window in windows(keeper, needed, *reading(50))[1:])


def test_only_the_latest_plan_that_was_accepted_stays(keeper):
    plans = [("ok", "first draft"), ("ok", "second draft"), ("Error: bad status", "third draft")]
    steps = [step("write_todos", said, todos=[todo]) for said, todo in plans]
    shown = str(windows(keeper, *steps, *reading(30))[-1])
    assert [todo for _, todo in plans if todo in shown] == ["second draft"]


def test_a_plan_stays_with_the_calls_that_only_amend_it(keeper):
    whole = step("todo_write", "ok", merge=False, todos=[{"id": "1", "content": "tell Ada"}])
    amended = step("todo_write", "ok", merge=True, todos=[{"id": "1", "status": "in_progress"}])
    shown = str(windows(keeper, whole, amended, *reading(30))[-1])
    assert "tell Ada" in shown and "in_progress" in shown


def test_a_task_leaves_once_it_is_closed(keeper):
    tasks = [step("create_task", f"Task #{n} made", subject=f"chore {n}") for n in (1, 2)]
    done = step("update_task", "ok", taskId="1", status="completed")
    shown = str(windows(keeper, *tasks, done, *reading(30))[-1])
    assert "chore 1" not in shown and "chore 2" in shown and "update_task: 1 completed" in shown


def test_the_latest_failure_keeps_its_last_words(keeper):
    files = (" ".join(f"site/{i}/page_{j * 79 % 997}.html" for j in range(90)) for i in range(5))
    output = "\n".join(files) + " over the quota of bucket www\nexit status 3"
    steps = step("deploy", output), [assistant("It has ended."), user("Did it work?")]
    keeper.append_messages("c", [user("Deploy."), *steps[0], *steps[1]])
    keeper.compact_window("c", budget_tokens=1200)
    assert "quota of bucket www\nexit status 3" in text_of(keeper.get_window("c").messages)


def test_a_failed_call_never_stands_over_a_bare_marker(keeper):
    refused = step("refund", f"Error: {'the bank says no. ' * 90}", order_id="ORD-7")
    refused[0]["content"] = "It turns out that a refund is due."
    shown = windows(keeper, refused, *reading(30), budget=3000)[-1]
    assert shown[1] == refused[0] and shown[2]["content"].startswith("Error: the bank says no.")
    keeper.append_messages("bare", [user("Go"), *refused])
    keeper.compact_window("bare", budget_tokens=85)
    assert ", of a failure -> " in keeper.get_window("bare").messages[2]["content"]


def test_a_long_paste_gives_way_before_a_short_rule(keeper):
    said = [assistant("Ok."), user("Never touch the ledger."), assistant("Ok.")]
    said += [user(f"Here is the log:\n{lines('paste', 900)}\nWhy is it slow?")]
    shown = text_of(windows(keeper, said, *reading(3))[-1])
    assert all(words in shown for words in ("Fix the fees.", "Never touch", "Why is it slow?"))
    assert "paste-0450" in shown + "".join(map(on_disk, spans(shown)))


OLD, NEW = "    total = order.amount_fees * 7", "    total = order.amount_fees * RATE"


@pytest.mark.parametrize(
    "change",
    [
        step("edit_file", "ok", path="fees.py", old=OLD, new=NEW + lines("pad", 100)),
        step("write_file", "ok", path="fees.py", content=source("fees", 9).replace(OLD, NEW)),
    ],
    ids=["an edit", "the whole file"],
)
def test_a_replaced_line_is_never_in_view_without_what_replaced_it(keeper, change):
    read = step("read_file", numbered(source("fees", 9)), path="/work/fees.py")
    talk = [assistant("I am on fees_7, with tier_fees_7."), user("Go on with fees_7.")]
    later = [
        step("edit_file", "ok", path="x.py", old=lines(f"e{n}", 20), new="") for n in range(30)
    ]
    found = windows(keeper, read, change, talk, *later)
    without_the_change = [text_of(window) for window in found[2:] if change[0] not in window]
    assert without_the_change and not any(OLD in shown for shown in without_the_change)
    assert "def fees_7(order):\n[... 1 line, since replaced" in without_the_change[0]


def test_a_read_says_that_its_file_has_changed_since(keeper):
    read = step("read_file", source("fees", 5), path="fees.py")
    change = step("bash", "", command="sed -i 's/round/floor/' fees.py")
    found = windows(keeper, read, change, [assistant("Now fees_3."), user("fees_3")], *reading(12))
    assert "[... the file has changed since]" in text_of(found[-1])


def test_a_file_is_shown_in_whole_definitions_exactly_as_on_disk(keeper):
    text = source("fees", 150)
    read = step("read_file", numbered(text), path="fees.py")
    found = windows(keeper, read, [assistant("Seen."), user("Mend fees_71.")], budget=12_000)
    keeper.compact_window("c", budget_tokens=3000)
    shown = keeper.get_window("c").messages[2]["content"]
    assert found[-1][2] == read[1] and "def fees_71(order):" in shown
    assert ", with fees_" in shown  # a marker names the definitions that it stands for
    for block in filter(str.strip, map(between_markers, shown.split("[... "))):
        number, _, code = block.partition("\t")
        assert code.startswith("def ") and code.rstrip().endswith("2)")
        assert "".join(text.splitlines(True)[int(number) - 1 :]).startswith(code)


def between_markers(text):
    return text.partition("]\n")[2] if " line" in text.split("\n")[0] else text


def test_a_json_file_keeps_its_white_space(keeper):
    text = json.dumps({"scripts": {f"job_{n}": f"run --part {n}" for n in range(200)}}, indent=2)
    read = step("read_file", text, path="package.json")
    found = windows(keeper, read, [assistant("Seen."), user("Mend job_71.")], budget=12_000)
    keeper.compact_window("c", budget_tokens=1000)
    shown = keeper.get_window("c").messages[2]["content"]
    assert shown != found[-1][2]["content"] and '\n    "job_71": "run --part 71",\n' in shown
    assert all(line in text.split("\n") for line in shown.split("\n") if "[... " not in line)


def test_resume_keeps_the_plan_and_the_latest_edits(keeper):
    edits = [step("edit", "ok", path=f"p{n}.py", old=f"was {n}", new=f"now {n}") for n in range(39)]
    steps = [m for pair in zip(reading(39), edits, strict=True) for one in pair for m in one]
    keeper.append_messages(
        "c", [user("Go"), *step("write_todos", "ok", todos=["tell Ada"]), *steps]
    )
    text = keeper.resume("c")
    assert "tell Ada" in text and all(f'"now {n}"' in text for n in range(39))


@pytest.mark.parametrize("budget", [600, 3000, 6000])
def test_the_odd_row_of_a_recent_result_stays_while_there_is_room(keeper, budget):
    orders = [{"id": f"ord_{n}", "state": "on_hold" if n == 311 else "paid"} for n in range(700)]
    said = [user("Why did it fail?"), *step("list", json.dumps(orders)), *step("ping", "up")]
    prepared = keeper.prepare_request("c", {"messages": said}, budget_tokens=budget)
    assert '{"id": "ord_311", "state": "on_hold"}' in text_of(prepared.request["messages"])
