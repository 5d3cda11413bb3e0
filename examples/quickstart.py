"""Prepares a request and reads back what left, as an MCP client over stdio.

It needs no key and no network, and its store is a temporary folder.
"""

import json
import re
import subprocess
import sys
import tempfile

import anyio
from mcp import Client, StdioServerParameters

BUDGET = 2000
CONVERSATION = "quickstart"

# What an agent might run to answer the question. Their output is real.
QUESTION = "Which error does json.loads raise on bad input, and where is that defined?"
COMMANDS = [
    ("show_config", ["-m", "sysconfig"]),
    ("read_docs", ["-m", "pydoc", "json"]),
    ("read_source", ["-m", "inspect", "json.decoder"]),
    ("run_python", ["-c", "import json; json.loads('{oops}')"]),
]


def conversation():
    """The question, and each command with its output, as Chat Completions messages."""
    messages = [{"role": "user", "content": QUESTION}]
    for number, (tool, arguments) in enumerate(COMMANDS):
        command = [sys.executable, "-X", "utf8", *arguments]
        ran = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        function = {"name": tool, "arguments": json.dumps({"python": arguments})}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": ran.stdout + ran.stderr},
        ]
    return messages


async def tour(client):
    async def call(tool, **arguments):
        reply = await client.call_tool(tool, arguments)
        if reply.is_error:
            raise RuntimeError(reply.content[0].text)
        return reply.content[0].text

    async def ask(tool, **arguments):
        return json.loads(await call(tool, conversation=CONVERSATION, **arguments))

    request = {"model": "any", "messages": conversation()}
    prepared = await ask("prepare_request", request=request, budget_tokens=BUDGET)
    before, after = prepared["record"]["tokens_before"], prepared["tokens"]
    print(f"1. prepare_request: {before:,} tokens became {after:,}, for a budget of {BUDGET:,}")

    window = prepared["request"]["messages"]
    text = "\n".join(message["content"] or "" for message in window)
    markers = re.findall(r"^\[\.\.\. .* -> .*\]$", text, re.MULTILINE)
    print(f"\n2. The request to send has {len(window)} messages, with markers where text left")
    show(markers)

    print("\n3. list_dropped_tools")
    show(
        f"{lost['tool']}: {lost['tokens']:,} tokens, {lost['how']}, at {lost['recover_at']}"
        for lost in (await ask("list_dropped_tools"))["results"]
    )

    print(f"\n4. read_elided, the start of {markers[-1]}")
    show((await call("read_elided", path=markers[-1])).splitlines()[:8])

    print("\n5. The WindowRecord")
    show(f"{field}: {json.dumps(value)}" for field, value in prepared["record"].items())


def show(lines):
    for line in lines:
        print(f"   {line}")


async def main():
    with tempfile.TemporaryDirectory(prefix="wk") as home:
        server = StdioServerParameters(  # this is `windowkeeper serve`
            command=sys.executable,
            args=["-m", "windowkeeper_mcp", "serve"],
            env={"WINDOWKEEPER_HOME": home},
        )
        async with Client(server) as client:
            await tour(client)


if __name__ == "__main__":
    anyio.run(main)
