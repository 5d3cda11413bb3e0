"""The providers' own SDKs, on the in-process clients, and the recipe in docs/proxy.md."""

import asyncio
import re
import sqlite3
from contextlib import closing

import anthropic
import openai
import pytest
from google import genai

from support.chat import lines, spans, user
from support.dialects import DIALECTS, texts
from support.provider_api import Reply, provider_api
from support.tools import ROOT
from windowkeeper_mcp.proxy.forward import under
from windowkeeper_mcp.proxy.server import running

SDKS = {
    "openai-chat": (openai.OpenAI, openai.AsyncOpenAI, "/v1", lambda sdk: sdk.chat.completions),
    "openai-responses": (openai.OpenAI, openai.AsyncOpenAI, "/v1", lambda sdk: sdk.responses),
    "anthropic": (anthropic.Anthropic, anthropic.AsyncAnthropic, "", lambda sdk: sdk.messages),
}


def documented(start):
    text = (ROOT / "docs" / "proxy.md").read_text("utf-8")
    names = {}
    exec(re.search(rf"```python\n({start}.*?)```", text, re.DOTALL)[1], names)
    return names


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("format", SDKS)
def test_an_sdk_on_our_client(keeper, home, format, is_async):
    sync_class, async_class, base, endpoint = SDKS[format]
    dialect, options = DIALECTS[format], {"max_tokens": 99} if format == "anthropic" else {}
    first = dialect.user("Weigh the crates.") + dialect.work(*"abcdef")
    whole, streamed = (dialect.request(h) | options for h in (first, first + dialect.work("g")))

    async def call_async(settings):
        http = keeper.async_http_client("café", budget_tokens=3000)
        async with async_class(http_client=http, **settings) as sdk:
            reply = await endpoint(sdk).create(**whole)
            return reply, [e async for e in await endpoint(sdk).create(**streamed, stream=True)]

    def call(settings):
        http = keeper.http_client("café", budget_tokens=3000)
        with sync_class(http_client=http, **settings) as sdk:
            return endpoint(sdk).create(**whole), [*endpoint(sdk).create(**streamed, stream=True)]

    with provider_api(lambda _: Reply("Seven.")) as api:
        settings = {"base_url": api.url + base, "api_key": "dummy", "max_retries": 0}
        reply, events = asyncio.run(call_async(settings)) if is_async else call(settings)
    assert "Seven." in reply.to_json()
    assert any("Seven." in event.to_json() for event in events)
    assert all(spans(texts(request.messages)) for request in api.requests)
    assert keeper.export("café") == streamed[dialect.messages_key]
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db:
        assert (api.requests[0].tokens,) in db.execute("SELECT measured_tokens FROM model_calls")


def test_googles_sdk_on_our_clients(keeper):
    gemini = DIALECTS["gemini"]
    said = gemini.user("Weigh the crates.") + gemini.work(*"abcdef")
    with provider_api(lambda _: Reply("Seven.")) as api:
        options = genai.types.HttpOptions(
            base_url=api.url,
            httpx_client=keeper.http_client(budget_tokens=3000),
            httpx_async_client=keeper.async_http_client(budget_tokens=3000),
        )
        sdk, asked = genai.Client(api_key="dummy", http_options=options), {"model": "mock"}
        chunks = sdk.models.generate_content_stream(contents=said, **asked)
        assert "".join(chunk.text or "" for chunk in chunks) == "Seven."
        assert asyncio.run(sdk.aio.models.generate_content(contents=said, **asked)).text == "Seven."
    assert [bool(spans(texts(request.messages))) for request in api.requests] == [True, True]


def test_the_one_line_keeps_the_sdks_timeout(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert documented("from openai")["client"].timeout == openai.OpenAI().timeout


def forgetful_model(request):
    """Weighs eight crates, finds a line that has left its window, and reads it."""
    last = request.messages[-1]["content"]
    if request.number < 8:
        return Reply(calls=[("weigh", {"crate": request.number})])
    if request.number == 8:
        assert "crate1-0031" not in texts(request.messages)
        return Reply(calls=[("search_history", {"query": "crate1-0031"})])
    if request.number == 9:
        return Reply(calls=[("read_elided", {"path": last.split()[-1]})])
    return Reply(last)


@pytest.mark.parametrize("kind", ["proxy", "client"])
def test_the_recipe_needs_no_id(keeper, kind):
    policy = {"strategy": "sliding_window", "keep_recent_turns": 3}
    with provider_api(forgetful_model) as api, running(under(api.url), policy, "proxy") as proxy:
        settings = {"base_url": f"http://127.0.0.1:{proxy.port}/v1"}
        if kind == "client":
            settings = {"base_url": f"{api.url}/v1", "http_client": keeper.http_client(**policy)}
        said = documented("def answer")["answer"](
            openai.OpenAI(api_key="dummy", max_retries=0, **settings),
            [user("Weigh the crates.")],
            [DIALECTS["openai-chat"].tool("weigh", "Weighs.")],
            lambda _, arguments: lines(f"crate{arguments[-2]}"),
        )
    assert said.strip() == lines("crate1").splitlines()[31]
