"""The real opencode under `run`."""

import json

from support.errand import NEXT_TASK, SUBTASK, TASK, Errand

BUDGET = 36_000
RUN = ("run", "--budget-tokens", BUDGET, "--", "opencode", "run")
QUIET = {f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")}


def read(path, line=None):
    return "read", {"filePath": path, **({"offset": line, "limit": 1} if line else {})}


def test_a_long_session_with_a_stored_login_and_a_configured_provider(account, serve, keeper):
    account.add_real_hosts()
    delegate = [("task", {"description": "Barrels", "prompt": SUBTASK, "subagent_type": "general"})]
    errand = Errand(account.project, read, delegate)
    api = serve(errand)
    login = {"anthropic": {"type": "api", "key": "dummy"}}
    account.write(".local/share/opencode/auth.json", json.dumps(login))
    settings = {
        "$schema": "https://opencode.ai/config.json",
        "provider": {"anthropic": {"options": {"baseURL": f"{api.url}/v1"}}},
        "permission": {"external_directory": "deny"},
    }
    config = account.write(".config/opencode/opencode.json", json.dumps(settings))
    account.env |= QUIET | {"npm_config_registry": api.url}
    account.env["OPENCODE_CONFIG_CONTENT"] = '{"model": "anthropic/claude-sonnet-4-5", /* mine */}'

    account.windowkeeper(*RUN, TASK)
    said = account.windowkeeper(*RUN, "--continue", NEXT_TASK)

    errand.check(api, BUDGET, keeper)
    assert errand.read_back[-1] in said
    assert {request.headers["x-api-key"] for request in api.requests} == {"dummy"}
    assert errand.main[0].body["model"] == "claude-sonnet-4-5"
    assert config.read_text() == json.dumps(settings)


def test_inline_config_that_cannot_be_added_to_is_refused(account):
    account.add_real_hosts()
    said = account.windowkeeper(*RUN, status=1, OPENCODE_CONFIG_CONTENT='{"model": ')
    assert "OPENCODE_CONFIG_CONTENT is not a JSON object" in said
