"""The report, as Chromium shows it."""

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from support import incident
from support.chat import assistant, lines, step, user
from support.tools import installed
from windowkeeper.accounts import explain
from windowkeeper_mcp.main import main

HOSTILE = "</pre></title><script>document.title='ran'</script><img src=x.png>\"'{{7*7}}&amp;"


@pytest.fixture(scope="module")
def browser():
    chromium = installed("chromium", "browser.sh")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def report(browser, tmp_path):
    """Writes a report and opens it. The page may ask for nothing else, and log no complaint."""
    page, file, events = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def opened(*conversation):
        result = CliRunner().invoke(main, ["report", *conversation, "--output", str(file)])
        assert result.exit_code == 0, result.output
        assert file.stat().st_mode & 0o077 == 0
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert set(events) == {file.as_uri()}


def heights(page, series):
    points = page.locator(f"polyline.{series}").get_attribute("points").split()
    return [-float(point.split(",")[1]) for point in points]


def test_the_chart_leads_to_a_record_with_excerpt_beside_original(keeper, report):
    sent, records = incident.run(keeper, "c", 25, budget_tokens=6000)
    page = report("c")

    assert len(heights(page, "window")) == len(sent) + 1
    assert (
        max(heights(page, "window")) <= heights(page, "budget")[0] < heights(page, "unmanaged")[-1]
    )
    assert page.locator(".chart .mark").count() == len(records)
    assert f"{keeper.stats('c').total.bill:,}" in page.inner_text("body")
    assert "fetch_logs" in page.inner_text(".shares")

    record, window = next(pair for pair in records if pair[0].cache_tokens_rewritten)
    page.locator(f"a[href='#record-{record.id}'] circle").click()
    opened = page.locator(".record[open]")
    assert "current-request: the latest thing that the user said" in opened.inner_text()
    opened.locator(".loss summary", has_text="shortened").first.click()
    excerpt, original = opened.locator(".loss[open] pre").all()
    assert excerpt.text_content() in [message["content"] for message in window]
    span = opened.locator(".loss[open] p code").inner_text()
    assert original.text_content() == keeper.read_original(span)
    assert excerpt.bounding_box()["y"] == original.bounding_box()["y"]

    backgrounds = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds[0] != backgrounds[1]


def test_conversation_text_stays_text(keeper, report):
    keeper.append_messages(HOSTILE, [user(HOSTILE)])
    for label in "abc":
        keeper.append_messages(HOSTILE, step(HOSTILE, f"{HOSTILE}\n{lines(label)}", a=HOSTILE))
        keeper.compact_window(HOSTILE, budget_tokens=1200)
    for conversation in ([], [HOSTILE]):
        page = report(*conversation)
        assert page.locator("script, img").count() == 0
        assert HOSTILE in page.inner_text("body")
    assert HOSTILE in page.locator("pre").last.text_content()


def test_the_overview_of_an_empty_store_and_of_every_sort_of_conversation(keeper, report):
    assert "0 conversations" in report().inner_text("body")
    keeper.append_messages("unanswered", [user("hello \ud800")])
    keeper.shorten_result("wrapped", "fetch", {}, lines("w", 300), 300)
    keeper.append_messages("measured", [user("a"), assistant("b")], usage={"prompt_tokens": 900})
    policy = {"strategy": "sliding_window", "keep_recent_turns": 4, "retention": "discard"}
    incident.run(keeper, "discarding", 10, **policy)
    assert "4 conversations" in report().inner_text("body")
    assert "Nothing has left" in report("unanswered").inner_text("body")
    assert report("wrapped").locator(".chart").count() == 0
    assert report("measured").locator("polyline.measured").count() == 1
    assert "Erased under" in report("discarding").locator(".loss").first.text_content()


def test_a_page_has_a_bounded_amount_of_text(keeper, report, monkeypatch):
    monkeypatch.setattr(explain, "ALL_TEXT", 30_000)
    for label in "abcd":
        keeper.shorten_result("c", "fetch", {}, lines(label, 1000), 300)
    page = report("c")
    assert 30_000 < len("".join(page.locator("pre").all_text_contents())) < 45_000
    assert page.locator(".loss p code").count() == 4


def test_a_dash_writes_the_page_to_standard_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["report", "--output", "-"])
    assert result.output.rstrip().endswith("</html>")
    assert not (tmp_path / "-").exists()


def test_a_place_that_cannot_be_written_is_a_clear_error(tmp_path):
    result = CliRunner().invoke(main, ["report", "--output", str(tmp_path / "no" / "r.html")])
    assert result.exit_code == 1
    assert "No such file or directory" in result.output
