"""The report, as Chromium shows it."""

import json
import re
from itertools import accumulate

import pytest
from playwright.sync_api import expect

from support import incident
from support.chat import assistant, lines, spans, step, system, text_of, user
from support.sessions import Codex, save, worked
from support.tools import ROOT
from windowkeeper.accounts import explain

HOSTILE = (
    "</pre></title></script><!--<script>document.title='ran'</script><img src=x>\"'{{7*7}}&amp;"
)
DROP = {"strategy": "token_budget", "keep_recent_turns": 2, "keep_last_tool_results": 0}
OPEN_ALL = """async (selector) => {
  for (const one of document.querySelectorAll(selector)) one.open = true;
  await new Promise(requestAnimationFrame);
  await new Promise((done) => setTimeout(done));
}"""


def send(keeper, opening, labels, **policy):
    """One request for the opening, and one after each step. Returns the histories and replies."""
    histories = list(accumulate([step("weigh", lines(n)) for n in labels], initial=opening))
    return histories, [keeper.prepare_request("c", {"messages": h}, **policy) for h in histories]


def ask(page, query):
    page.fill("#query", "")
    expect(page.locator("#answer")).to_be_empty()
    page.fill("#query", query)
    return page.locator("#answer > p").first.inner_text()


def opened(entry):
    entry.locator("> summary").click()
    entry.locator("> div").wait_for()
    return entry


def number(text):
    return int(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))


def test_a_word_tells_when_it_came_when_it_left_and_why(keeper, report):
    _, sent = send(keeper, [user("Go.")], "abcdefgh", budget_tokens=3000, **DROP)
    having = [n for n, one in enumerate(sent, 1) if "b-0007" in text_of(one.request["messages"])]
    record = sent[having[-1]].record
    page = report("c")
    assert ask(page, "B-0007") == (
        "Not in the window at call 9. It first came with call 2 (weigh result). "
        f"Its last copy was dropped before call {having[-1] + 1}: "
        f"{record.tokens_before - 3000:,} over budget (record {record.id})."
    )
    page.fill("#call", str(having[-1]))
    assert page.inner_text("#answer").startswith(
        f"In the window at call {having[-1]}, in 1 place (weigh result)."
    )
    assert ask(page, "never said").startswith("Not found")


def test_a_word_that_left_one_place_may_be_in_another(keeper, report):
    history = [user("Go."), *step("a", lines("a")), *step("b", lines("b"))]
    history += step("note", json.dumps({"crate": "Zoë a-0007"}))
    keeper.prepare_request("c", {"messages": history}, budget_tokens=1200, **DROP)
    page = report("c")
    answer = ask(page, "a-0007")
    assert answer.startswith("In the window") and answer.endswith("It has left 1 other place.")
    assert ask(page, "zoë").startswith("In the window")
    assert ask(page, history[2]["tool_call_id"]).startswith("Not in the window")


def test_a_word_that_no_call_had_or_that_only_a_marker_names(keeper, report):
    request = {"messages": [user("Go."), *step("c", lines("c", 900))]}
    sent = text_of(keeper.prepare_request("c", request, budget_tokens=2500).request["messages"])
    page = report("c")
    unseen = next(line for line in lines("c", 900).splitlines() if line not in sent)
    assert ask(page, unseen).endswith("No call had it.")
    assert "in 1 place (marker)" in ask(page, spans(sent)[-1])


def test_any_call_shows_what_it_was_sent(keeper, report):
    sent, _ = incident.run(keeper, "c", 14, budget_tokens=4000)
    page = report("c")
    for call in (2, 9, 15):
        page.fill("#call", str(call))
        assert page.inner_text("#window h2") == f"What was sent at call {call}"
        for selector in ("#window .item", "#window .excerpt"):
            page.evaluate(OPEN_ALL, selector)
        shown = page.locator("#window .item").evaluate_all(
            "all => all.map(one => [...one.querySelectorAll('.text')].at(-1).textContent)"
        )
        expected = [
            text
            for message in sent[call - 1]
            for text in [message["content"] or ""]
            + [one["function"]["arguments"] for one in message.get("tool_calls", [])]
        ]
        assert "".join(shown) == "".join(expected).replace("\n", "")


def test_each_records_changes_come_to_its_own_figures(keeper, report):
    _, made = incident.run(keeper, "c", 25, budget_tokens=5000)
    page = report("c")
    page.evaluate(OPEN_ALL, "#records .record")
    shown = page.locator("#records .record").all()
    for (record, _), entry in zip(reversed(made), shown, strict=True):
        assert record.reason in entry.locator("> summary").inner_text()
        growths = map(number, entry.locator(".growth").all_inner_texts())
        assert sum(growths) == record.tokens_after - record.tokens_before
        sizes = entry.locator(".group:has(h3:has-text('Shortened')) .number").all_inner_texts()
        assert len(sizes) == record.elided_result_count
        assert all(number(a) > number(b) for a, b in (size.split(" → ") for size in sizes))
    assert "current-request: the latest thing that the user said" in page.inner_text("#records")


def test_dropped_messages_and_summaries_appear(keeper, report):
    said = [user("Go."), assistant("First I will weigh."), user("Yes."), *step("a", lines("a"))]
    keeper.append_messages("c", [*said, *step("b", lines("b")), *step("c", "ok")])
    summarize = {"strategy": "summarize_oldest", "summarizer": lambda _: "It weighed crates."}
    keeper.compact_window("c", budget_tokens=1200, **DROP | summarize)
    page = report("c")
    record = opened(page.locator("#records .record"))
    assert "First I will weigh." in record.locator(".group").first.inner_text()
    summary = opened(record.locator(".item:has(b:text-is('summary'))"))
    assert "It weighed crates." in summary.locator(".text").inner_text()


def test_an_excerpt_is_marked_in_its_original(keeper, report):
    excerpt = keeper.shorten_result("c", "fetch", {}, original := lines("a", 300), 500)
    page = report("c")
    item = opened(opened(page.locator("#records .record")).locator(".item"))
    marked = item.locator(".line").evaluate_all(
        "all => all.map(line => [+line.dataset.number, line.textContent, line.classList[1]])"
    )
    fates = {True: "kept", False: "lost"}
    assert marked == [
        [n, line, fates[line in excerpt.splitlines()]]
        for n, line in enumerate(original.splitlines(), 1)
    ]
    assert keeper.read_original(item.locator(".span").inner_text()) == original


@pytest.mark.parametrize(
    ("original", "excerpt", "fates"),
    [
        ("x\nx\nx\nx\n", "x\n[... 2 duplicate lines]\nx\n", "kllk"),
        ("1\ta\n2\t\n3\tb\n4\tc\n", "1\ta\n\nb\n[... 1 line -> /h/1/2.txt:4]", "kkkl"),
        ('{\n  "a": 1,\n  "b": 2\n}', '{"a": 1,\n[... 1 line]\n}', "kklk"),
        ("a b c\nd", "a\n[... 4 characters -> /h/1/2.txt:1]\nd", "pk"),
        ("[... 9 lines]\na\nb", "[... 9 lines]\na\n[... 1 line]", "kkl"),
    ],
)
def test_marking_allows_for_what_excerpts_leave_out(browser, original, excerpt, fates):
    page = browser.new_page()
    for name in ("basics", "marking"):
        page.add_script_tag(path=ROOT / f"server/windowkeeper_mcp/report/script/{name}.js")
    marked = page.evaluate(
        "texts => markedLines(...texts).map(l => l.fate[0])", [original, excerpt]
    )
    page.close()
    assert "".join(marked) == fates


def test_an_abandoned_branchs_cuts_stay_on_its_own_calls(keeper, report):
    histories, first = send(keeper, [user("Go.")], "abcdefg", budget_tokens=3000, **DROP)
    send(keeper, [*histories[1], user("No.")], "", budget_tokens=3000, **DROP)
    for end in range(1, 7):
        again = [*histories[1], user("No."), *[assistant("Well?"), user("Wait.")] * end]
        assert not keeper.prepare_request("c", {"messages": again}).record
    page = report("c")
    branch = page.locator("#chart .abandoned").bounding_box()
    cuts = [cut.bounding_box() for cut in page.locator("#chart .cut").all()]
    assert len(cuts) == sum(bool(one.record) for one in first) > 0
    assert all(branch["x"] < cut["x"] < branch["x"] + branch["width"] for cut in cuts)
    page.mouse.click(cuts[0]["x"] + 1, cuts[0]["y"] + 1)
    assert re.fullmatch(r"\d+a", page.input_value("#call"))
    assert "later abandoned" in page.inner_text("#window .record")


def test_nothing_is_labelled_as_sent_that_was_not(keeper, report, tmp_path):
    keeper.append_messages("c", [user("Go."), *step("a", lines("a", 300))])
    keeper.compact_window("c", budget_tokens=800)
    log = worked(Codex(), [lines("a"), lines("b")])
    (imported,) = keeper.import_file(save(tmp_path / "s.jsonl", log.rows))
    for name in (imported.conversation, "c"):
        page = report(name)
        for call in ("1", "now"):
            page.fill("#call", call)
            assert "sent" not in page.inner_text("#window h2")
    excerpt = opened(page.locator("#window .item").last)
    assert "No call is known to have been sent it." in excerpt.inner_text()


@pytest.mark.parametrize("width", [390, 1200])
def test_the_chart_is_scaled_to_the_window_at_any_width(keeper, report, width):
    send(keeper, [system(lines("rule", 9)), user("Go.")], "abcdefghijklmnop", budget_tokens=2500)
    page = report("c")
    page.set_viewport_size({"width": width, "height": 800})
    page.reload()
    chart, budget = (page.locator(s).bounding_box() for s in ("#chart", "#chart .budget"))
    assert budget["y"] < chart["y"] + chart["height"] / 2
    assert page.locator("#chart .depth").first.bounding_box()["height"] >= 12
    ask(page, "c-0007")
    page.evaluate(OPEN_ALL, "details")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert report("--all").evaluate("document.documentElement.scrollWidth") == width


def test_conversation_text_stays_text(keeper, report):
    keeper.append_messages(HOSTILE, [user(HOSTILE)])
    for label in "abc":
        keeper.append_messages(HOSTILE, step(HOSTILE, f"{HOSTILE}\n{lines(label)}", a=HOSTILE))
        keeper.compact_window(HOSTILE, budget_tokens=1200)
    assert HOSTILE in report("--all").inner_text("body")
    page = report(HOSTILE)
    assert ask(page, HOSTILE).startswith("In the window")
    for _ in range(3):
        page.evaluate(OPEN_ALL, "details")
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.title() == f"{HOSTILE} · windowkeeper"
    assert HOSTILE in page.locator(".line").all_text_contents()


def test_the_overview_is_sorted_and_leads_to_every_sort_of_conversation(keeper, report):
    assert "0 conversations" in report("--all").inner_text("body")
    keeper.shorten_result("wrapped", "fetch", {}, lines("w", 100), 300)
    incident.run(keeper, "discarding", 25, budget_tokens=4000, retention="discard", **DROP)
    keeper.append_messages("measured", [user("a"), assistant("b")], usage={"prompt_tokens": 900})
    keeper.append_messages("unanswered", [user("hello \ud800")])
    page = report("--all")
    savings = keeper.stats("discarding").total
    assert f"{savings.saved / savings.unmanaged_bill:.1%}" in page.inner_text(".conversation")
    expected = {
        "discarding": "erased",
        "wrapped": "The results that the host was given",
        "unanswered": "taken nothing out",
        "measured": "provider's count",
    }
    for place, (name, text) in enumerate(expected.items()):
        page.locator(".conversation a").nth(place).click()
        expect(page.locator("h1")).to_have_text(name)
        page.wait_for_selector("#records h2")
        page.evaluate(OPEN_ALL, ".record")
        assert text in page.inner_text("body")
        page.go_back()


def test_the_overview_calls_no_loss_a_saving(keeper, report):
    incident.run(keeper, "costly", 8, strategy="sliding_window", keep_recent_turns=4)
    keeper.append_messages("only stored", [user("Go.")])
    saved, page = keeper.stats("costly").total.saved, report("--all")
    assert f"{-saved:,} more" in page.inner_text(".worse .quiet")
    assert page.inner_text("p code") == "windowkeeper replay"


def test_a_page_has_a_bounded_amount_of_text_and_says_so(keeper, report, monkeypatch):
    monkeypatch.setattr(explain, "MOST_SAID", 30_000)
    for label in "abcd":
        keeper.shorten_result("c", "fetch", {}, lines(label, 1000), 300)
    assert sum(len(item.text.start) for item in keeper.explain("c").items) == 30_000
    page = report("c")
    assert ask(page, "a-0100").startswith("Not in what the host was given")
    assert "4 texts could not be searched in full" in page.inner_text("#answer")
