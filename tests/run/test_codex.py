"""The real Codex under `run`."""

import json
import re
from base64 import urlsafe_b64encode
from urllib.parse import urlsplit

import pytest

from support.errand import NEXT_TASK, SUBTASK, TASK, Errand
from support.provider_api import Reply
from windowkeeper_mcp.run import codex
from windowkeeper_mcp.run.launch import Launch
from windowkeeper_mcp.run.routes import Routes

BUDGET = 48_000
RUN = ("run", "--budget-tokens", BUDGET, "--", "codex", "exec", "--skip-git-repo-check")
QUIET = """\
analytics.enabled = false
check_for_update_on_startup = false
features.plugins = false
features.apps = false
"""


@pytest.fixture
def account(account):
    account.add_real_hosts()
    return account


def read(path, line=None):
    """Its default model calls tools from a script."""
    command = f"sed -n {line}p {path}" if line else f"cat {path}"
    arguments = json.dumps({"cmd": command, "login": False})
    return "functions.exec", f"text((await tools.exec_command({arguments})).output)"


def log_in_to_chatgpt(account, api, origin="https://chatgpt.com", region="NO_CONSTRAINT"):
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "pro"}, "exp": 2**33}
    token = f"e30.{urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.dummy"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "a"}
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2200-01-01T00:00:00Z"}
    account.write(".codex/auth.json", json.dumps(login))
    workspace = {"id": "a", "workspace_backend_origin": origin, "account_routing_override": region}
    api.pages["/backend-api/wham/accounts/check"] = {"accounts": [workspace]}
    return f'chatgpt_base_url = "{api.url}/backend-api"\n'


def test_a_long_session_under_a_chatgpt_login(account, serve, keeper):
    spawn = {"task_name": "barrels", "message": SUBTASK, "fork_turns": "none"}
    delegate = [("collaboration.spawn_agent", spawn), ("collaboration.wait_agent", {})]
    errand = Errand(account.project, read, delegate)
    api = serve(errand)
    text = f'openai_base_url = "{api.url}/codex"\n{log_in_to_chatgpt(account, api)}{QUIET}'
    config = account.write(".codex/config.toml", text)

    account.windowkeeper(*RUN, TASK)
    said = account.windowkeeper(*RUN, "resume", "--last", NEXT_TASK)

    errand.check(api, BUDGET, keeper)
    assert errand.read_back[-1] in said
    sent = {(request.path, request.headers["ChatGPT-Account-Id"]) for request in api.requests}
    assert sent == {("/codex/responses", "a")}
    assert config.read_text() == text


def test_a_provider_of_the_users_own_keeps_its_key_and_its_query(account, serve, keeper):
    api = serve(lambda _: Reply("Done."))
    provider = f'name = "Mine"\nbase_url = "{api.url}/mine"\nenv_key = "MY_KEY"\n'
    provider += 'query_params = { api-version = "7" }\n'
    config = f'model_provider = "mine"\n{QUIET}[model_providers.mine]\n{provider}'
    account.write(".codex/config.toml", config)

    assert account.windowkeeper(*RUN, "Go.", MY_KEY="dummy") == "Done.\n"

    (request,) = api.requests
    assert request.path == "/mine/responses?api-version=7"
    assert request.headers["Authorization"] == "Bearer dummy"
    assert keeper.list_conversations().conversations[0].conversation.startswith("codex:")


@pytest.fixture
def plan(account, serve, monkeypatch):
    """Plans a run and starts none. Gives, for each address that it sets, where that would lead."""
    api = serve(None)
    monkeypatch.setenv("CODEX_HOME", str(account.home / ".codex"))
    monkeypatch.chdir(account.project)

    def plan(config, *arguments, headers=()):
        account.write(".codex/config.toml", QUIET + config)
        launch = Launch.of(["codex", *arguments], account.env, Routes())
        monkeypatch.setenv("PATH", account.env["PATH"])
        codex.redirect(launch)
        urls = dict(re.findall(r'([\w.]+)="(.*?)"', " ".join(launch.arguments)))
        urls |= {name: url for name, url in launch.env.items() if name.endswith("BASE_URL")}
        led = {key: launch.routes(urlsplit(url).path, headers) for key, url in urls.items()}
        return led, launch.notes

    plan.api = api
    return plan


def test_with_no_base_url_the_login_chooses_the_server(account, plan):
    assert plan("") == ({"openai_base_url": "https://api.openai.com/v1/"}, [])
    config = log_in_to_chatgpt(account, plan.api, "https://gov.chatgpt.com")
    led, _ = plan(config, headers={"chatgpt-account-id": "a"})
    assert led == {"openai_base_url": "https://gov.chatgpt.com/backend-api/codex/"}


def test_a_workspace_that_is_bound_to_a_region_is_left_alone(account, plan):
    led, (note,) = plan(log_in_to_chatgpt(account, plan.api, region="us"))
    assert not led and "bound to a region" in note


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["exec", "-c", 'openai_base_url="https://flag.test/v1"'], "https://flag.test/v1"),
        (["--profile=work"], "https://profile.test/v1"),
        (["-p", "work", "-copenai_base_url=https://flag.test/v1"], "https://flag.test/v1"),
        (["exec", "--", "-p", "work"], "https://user.test/v1"),
        (["exec", "--ignore-user-config"], "https://api.openai.com/v1/"),
    ],
)
def test_flags_and_profiles_outrank_the_users_config(account, plan, arguments, expected):
    account.write(".codex/work.config.toml", 'openai_base_url = "https://profile.test/v1"')
    led, _ = plan('openai_base_url = "https://user.test/v1"', *arguments)
    assert led == {"openai_base_url": expected}


def test_a_local_model(plan):
    led, _ = plan('oss_provider = "lmstudio"', "--oss")
    assert led == {"CODEX_OSS_BASE_URL": "http://localhost:1234/v1"}


def test_a_broken_config_is_reported_in_codexs_words(account, serve):
    serve(None)
    account.write(".codex/config.toml", "model = [")
    said = account.windowkeeper(*RUN, "Go.", status=1)
    assert "Codex could not read its config" in said and "config.toml" in said
