import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from support.tools import installed
from windowkeeper_mcp.main import main


@pytest.fixture(scope="module")
def browser():
    chromium = installed("chromium", "browser.sh")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def report(browser, tmp_path):
    """Writes a report and opens it. The page may ask for nothing else, and log no complaint."""
    page, file, events = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("request", lambda ask: ask.is_navigation_request() or events.append(ask.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)

    def opened(*arguments):
        result = CliRunner().invoke(main, ["report", *arguments, "--output", str(file)])
        assert result.exit_code == 0, result.output
        assert file.stat().st_mode & 0o077 == 0
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert events == []
