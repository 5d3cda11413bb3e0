"""docs/reference.md and docs/storage.md say what the product does."""

import re
import tomllib
from dataclasses import fields

import click
import pytest

from support.stored import archived
from support.tools import ROOT
from windowkeeper import WindowRecord, every_option
from windowkeeper.config import Config, load_config
from windowkeeper.step import intake
from windowkeeper.window.policy import STRATEGIES
from windowkeeper_mcp.cli.policy_options import policy_options
from windowkeeper_mcp.main import COMMANDS, main
from windowkeeper_mcp.serve.stdio import LONGEST_LINE
from windowkeeper_mcp.serve.tools import TOOLS


def section(heading, page="reference.md"):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", text, re.MULTILINE | re.DOTALL)[1]


def table(heading, page="reference.md"):
    """The cells of each row below the header."""
    rows = [line for line in section(heading, page).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows[2:]]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def flags_of(command):
    return {p.opts[0] for p in command.params if isinstance(p, click.Option) and not p.hidden}


def test_tools_and_their_arguments():
    policy = "` `".join(every_option())
    documented = {
        names(tool)[0]: (
            set(names(arguments.replace("POLICY", policy))),
            set(re.findall(r"\*\*`(\w+)`", arguments)),
        )
        for tool, arguments, _ in table("Tools")
    }
    assert documented == {tool.name: (set(tool.schemas()), set(tool.required)) for tool in TOOLS}
    explained = {n for row in table("Arguments") + table("Policy options") for n in names(row[0])}
    assert {argument for tool in TOOLS for argument in tool.schemas()} <= explained


def test_the_agents_tools():
    sentence = section("Tools").partition("`serve --tools agent`")[2]
    assert set(names(sentence)) == {tool.name for tool in TOOLS if tool.agent_arguments}


def test_the_fields_of_replies(keeper):
    replies = {names(tool)[0]: names(reply) for tool, _, reply in table("Tools")}
    archived(keeper)
    lost = keeper.list_dropped_tools("c")
    assert vars(lost.results[0]).keys() <= set(replies["list_dropped_tools"])
    for tool, reply in {
        "prepare_request": keeper.prepare_request("d", {"input": "Hi."}, budget_tokens=9),
        "append_messages": keeper.append_messages("c", []),
        "compact_window": keeper.compact_window("c"),
        "get_window": keeper.get_window("c"),
        "list_window_records": keeper.list_window_records(),
        "list_conversations": keeper.list_conversations(),
    }.items():
        assert replies[tool][0] == f"{{{', '.join(vars(reply))}}}"


def test_commands_and_their_flags():
    policy = " ".join(flags_of(click.command()(policy_options(lambda: None))))
    documented = {
        names(command)[0].split()[0]: set(" ".join(names(flags)).replace("POLICY", policy).split())
        for command, flags, _ in table("Commands")
    }
    assert documented == {name: flags_of(main.get_command(None, name)) for name in COMMANDS}


def test_policy_options_and_their_defaults():
    options = {}
    for kind in reversed(STRATEGIES.values()):  # the default strategy has the last word
        for name, field in kind.model_fields.items():
            if not field.exclude:
                has_default = not field.is_required() and field.default
                options[name] = f"`{field.default}`" if has_default else "none"
    assert {names(option)[0]: default for option, default, _ in table("Policy options")} == options


def test_the_sample_config_loads_and_shows_every_setting(home):
    sample = re.search(r"```toml\n(.*?)```", section("config.toml"), re.DOTALL)[1]
    home.mkdir()
    (home / "config.toml").write_text(sample)
    settings = load_config(home).model_dump(exclude={"defaults"})
    given = tomllib.loads(sample)
    assert settings == {name: given.get(name) for name in Config.model_fields.keys() - {"defaults"}}


def test_the_records_fields():
    documented = [name for row in table("WindowRecord") for name in names(row[0])]
    assert sorted(documented) == sorted(field.name for field in fields(WindowRecord))


def test_the_limits():
    stated = [re.match(r"[\d,]+", limit)[0] for _, limit in table("Limits", "storage.md")]
    limits = [intake.LONGEST_TEXT, intake.MOST_MESSAGES, intake.DEEPEST, intake.LONGEST_ID]
    assert stated == [f"{limit:,}" for limit in [*limits, LONGEST_LINE // 2**20]]


@pytest.mark.parametrize("page", ["reference.md", "storage.md"])
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w.-]*)(?:#([\w-]+))?\)", (ROOT / "docs" / page).read_text("utf-8"))
    assert links
    for target, anchor in links:
        text = (ROOT / "docs" / (target or page)).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings)]
