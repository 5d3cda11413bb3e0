"""The programs in docs/frameworks.md, on the real frameworks.

`.ci/frameworks` runs this file. Its name keeps it out of a plain `pytest`.
"""

import re

import pytest

from support.errand import NEXT_TASK, TASK, Errand
from support.hosts import Account
from support.provider_api import provider_api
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
            yield pytest.param(language, code, id=f"{title}-{number}")


@pytest.mark.parametrize(("language", "code"), list(programs()))
def test_it_keeps_its_budget_and_reads_back_what_left(language, code, tmp_path, keeper):
    account, in_process = Account(tmp_path, keeper.home), "keeper" in code

    def read(path, line=0):
        if line and in_process:
            return "read_elided", {"path": f"{path}:{line}"}
        return "read_file", {"path": path, "line": line}

    if language == "python":
        python = installed("frameworks/python/bin/python", "../frameworks")
        command = [python, account.write("agent.py", code), TASK, NEXT_TASK]
    else:
        modules = installed("frameworks/node/node_modules", "../frameworks")
        (account.home / "node_modules").symlink_to(modules)
        command = [modules / ".bin/node", account.write("agent.mjs", code), TASK, NEXT_TASK]
    errand = Errand(account.project, read)
    with provider_api(errand) as api:
        account.env |= QUIET | dict.fromkeys(KEYS, "dummy")
        account.env |= {
            "OPENAI_BASE_URL": f"{api.url}/v1",
            "ANTHROPIC_BASE_URL": api.url + ("/v1" if language == "js" else ""),
            "GOOGLE_GEMINI_BASE_URL": api.url,
        }
        if in_process:
            said = account.run(*command)
        else:
            said = account.windowkeeper("run", "--budget-tokens", BUDGET, "--", *command)

    errand.check(api, BUDGET, keeper)
    assert said.splitlines()[-1] == errand.read_back[-1]
