"""The programs in docs/frameworks.md, on the real frameworks.

`.ci/frameworks` runs this file. Its name keeps it out of a plain `pytest`.
"""

import re
from typing import NamedTuple

import pytest

from support.chat import user
from support.errand import NEXT_TASK, TASK, Errand
from support.hosts import Account
from support.provider_api import Reply, provider_api
from support.tools import ROOT, installed

BUDGET = 20_000
OWN_TOOLS = {
    "python": '''
def read_file(path: str, line: int = 0) -> str:
    """Read a file, or one line of it."""
    with open(path) as file:
        return file.readlines()[line - 1] if line else file.read()

tools = [read_file]
''',
    "js": """
import { readFileSync } from 'node:fs'
import { z } from 'zod'

const inputSchema = z.object({ path: z.string(), line: z.number().optional() })
const execute = ({ path, line }) => {
  const text = readFileSync(path, 'utf8')
  return line ? text.split('\\n')[line - 1] : text
}
const tools = { read_file: { description: 'Read a file.', inputSchema, execute } }
""",
}
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}
KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")


class Program(NamedTuple):
    language: str
    code: str
    in_process: bool


def programs():
    """Each section's first block, as it stands and with each later block in place of its model."""
    sections = re.split(r"^## ", (ROOT / "docs/frameworks.md").read_text(), flags=re.M)[1:]
    blocks = {s.partition("\n")[0]: re.findall(r"```(\w+)\n(.*?)```", s, re.S) for s in sections}
    ((_, in_process),) = blocks.pop("In a Python process")
    del blocks["Tests"]
    for title, ((language, program), *models) in blocks.items():
        before, own, after = re.split(r"^((?:const )?model = .*\n)", program, flags=re.M)
        for number, (_, model) in enumerate([(language, own), *models]):
            opening = OWN_TOOLS[language] + (in_process if "keeper" in model else "")
            code = opening + before + model.replace("60_000", str(BUDGET)) + after
            yield f"{title}-{number}", Program(language, code, "keeper" in model)


PROGRAMS = dict(programs())


@pytest.fixture
def account(tmp_path, home):
    return Account(tmp_path, home)


def run(account, name, api, *questions):
    language, code, in_process = PROGRAMS[name]
    if language == "python":
        python = installed("frameworks/python/bin/python", "../frameworks")
        command = [python, account.write("agent.py", code), *questions]
    else:
        modules = installed("frameworks/node/node_modules", "../frameworks")
        (account.home / "node_modules").symlink_to(modules)
        command = [modules / ".bin/node", account.write("agent.mjs", code), *questions]
    account.env |= QUIET | dict.fromkeys(KEYS, "dummy")
    account.env |= {
        "OPENAI_BASE_URL": f"{api.url}/v1",
        "ANTHROPIC_BASE_URL": api.url + ("/v1" if language == "js" else ""),
        "GOOGLE_GEMINI_BASE_URL": api.url,
    }
    if in_process:
        return account.run(*command)
    return account.windowkeeper("run", "--budget-tokens", BUDGET, "--", *command)


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_keeps_its_budget_and_reads_back_what_left(name, account, keeper):
    def read(path, line=0):
        if line and PROGRAMS[name].in_process:
            return "read_elided", {"path": f"{path}:{line}"}
        return "read_file", {"path": path, "line": line}

    errand = Errand(account.project, read)
    with provider_api(errand) as api:
        said = run(account, name, api, TASK, NEXT_TASK)

    errand.check(api, BUDGET, keeper)
    assert said.splitlines()[-1] == errand.read_back[-1]


def result_of(call, account, name):
    """The message that answers the model's one call."""
    replies = [Reply(calls=[call]), Reply("Done.")]
    with provider_api(lambda request: replies[request.number]) as api:
        run(account, name, api, "Track parcel PX-7731.")
    return api.requests[1].messages[-1]


def test_a_tool_that_failed_in_langchain_is_still_an_error(account):
    (result,) = result_of(("read_file", {}), account, "LangChain-0")["content"]
    assert result["is_error"] is True


def test_the_search_is_confined_to_its_conversation(account, keeper):
    keeper.append_messages("other", [user("Track parcel PX-0000.")])
    call = ("search_history", {"query": "parcel"})
    found = result_of(call, account, "OpenAI Agents SDK-1")["output"]
    assert "PX-7731" in found and "PX-0000" not in found
