import base64
import random
import re

import mcp_types as types
import pytest

from support.stdio import serving
from support.tools import installed
from support.wrapping import LOG, WRAP, connected, npm_program, original, serving_folder
from windowkeeper import count_tokens


def tour(command):
    """All that a client sees of server-everything's features."""
    progress = []

    async def note(done, total, _message):
        progress.append((done, total))

    async def sample(_context, _params):
        return types.CreateMessageResult(
            role="assistant", model="mock", content=types.TextContent(text="a sampled answer")
        )

    async def decline(_context, _params):
        return types.ElicitResult(action="decline")

    with connected(command, sampling_callback=sample, elicitation_callback=decline) as ask:
        slow = {"duration": 0.2, "steps": 2}
        ask("call_tool", "trigger-long-running-operation", slow, progress_callback=note)
        seen = {name: ask(f"list_{name}") for name in ("tools", "prompts", "resources")}
        seen["prompt"] = ask("get_prompt", "simple-prompt")
        seen["resource"] = ask("read_resource", seen["resources"].resources[0].uri)
        for tool, arguments in {
            "echo": {"message": "héllo"},
            "get-sum": {"a": "no number"},
            "get-tiny-image": {},
            "get-structured-content": {"location": "Chicago"},
            "trigger-sampling-request": {"prompt": "hi"},
            "trigger-elicitation-request": {},
        }.items():
            seen[tool] = ask("call_tool", tool, arguments)
    return seen | {"progress": progress[:1]}  # the last report races with the result


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_server_everything_is_the_same_through_wrap():
    server = npm_program("mcp-server-everything")
    seen = tour([*WRAP, "--", *server])
    assert seen == tour(server)
    assert seen["progress"] == [(1, 2)]
    assert "a sampled answer" in seen["trigger-sampling-request"].content[0].text


def test_a_file_from_server_filesystem_is_cut_and_read_back_by_the_windowkeeper_server(tmp_path):
    (tmp_path / "jobs.txt").write_text(LOG)
    (tmp_path / "noise.png").write_bytes(noise := random.randbytes(100_000))
    with connected([*WRAP, "--", *npm_program("mcp-server-filesystem"), str(tmp_path)]) as ask:
        assert next(t for t in ask("list_tools").tools if t.name == "read_text_file").output_schema
        media = ask("call_tool", "read_media_file", {"path": str(tmp_path / "noise.png")})
        result = ask("call_tool", "read_text_file", {"path": str(tmp_path / "jobs.txt")})
    assert [base64.b64decode(block.data) for block in media.content] == [noise]
    assert media.structured_content is None  # it was the image again, as text
    excerpt = result.content[0].text
    assert result.structured_content == {"content": excerpt}
    assert count_tokens(excerpt) <= 4000
    start, marker = excerpt[: excerpt.index("[... ")], excerpt[excerpt.index("[... ") :]
    assert LOG.startswith(start)
    with serving() as server:
        assert server.call("read_elided", path=marker)[:500] == LOG[len(start) :][:500]
        path = marker.partition("-> ")[2].partition(":")[0]
        assert "read_text_file" in server.call("list_dropped_tools", conversation=path)
        assert "job 1499 " in server.call("search_history", conversation=path, query="job 1499")


def test_playwright_can_click_what_an_excerpt_of_its_snapshot_shows(tmp_path):
    rows = "".join(f"<tr><td>Order {n}<td>{n * 37 % 911} EUR" for n in range(400))
    button = "<button onclick=\"document.title='Refunded'\">Refund all</button>"
    (tmp_path / "index.html").write_text(f"<h1>Orders</h1><table>{rows}</table>{button}")
    browser = ["--executable-path", str(installed("chromium", "browser.sh"))]
    server = [*npm_program("playwright-mcp"), *browser, "--headless", "--isolated", "--no-sandbox"]
    with serving_folder(tmp_path) as url, connected([*WRAP, "--", *server], tmp_path) as ask:
        ask("call_tool", "browser_navigate", {"url": url})
        excerpt = ask("call_tool", "browser_snapshot", {}).content[0].text
        assert count_tokens(excerpt) <= 4000
        assert all(f'"Order {n}"' in original(excerpt) for n in range(400))
        ref = re.search(r'button "Refund all" \[ref=(\w+)\]', excerpt)[1]
        assert "Refunded" in ask("call_tool", "browser_click", {"target": ref}).content[0].text
        assert "image" in [b.type for b in ask("call_tool", "browser_take_screenshot", {}).content]
