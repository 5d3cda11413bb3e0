"""The real Gemini CLI under `run`."""

import json

import pytest

from support.dialects import texts
from support.errand import NEXT_TASK, REPORT, SUBTASK, TASK, Errand
from support.provider_api import Reply

BUDGET = 36_000
RUN = ("run", "--budget-tokens", BUDGET, "--", "gemini", "--model", "gemini-2.5-pro")
QUIET = {
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


@pytest.fixture
def account(account):
    account.add_real_hosts()
    account.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    return account


def read(path, line=None):
    span = {"start_line": line, "end_line": line} if line else {}
    return "read_file", {"file_path": path, **span}


def test_a_long_session_with_its_key_and_address_in_a_file(account, serve, keeper):
    delegate = [("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK})]
    report = [("complete_task", {"result": {"response": REPORT}})]
    errand = Errand(account.project, read, delegate, report)
    api = serve(errand)
    text = json.dumps(QUIET | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
    settings = account.write(".gemini/settings.json", text)
    account.write(".gemini/.env", f"GEMINI_API_KEY=dummy\nGOOGLE_GEMINI_BASE_URL={api.url}\n")

    account.windowkeeper(*RUN, "--prompt", TASK)
    said = account.windowkeeper(*RUN, "--resume", "latest", "--prompt", NEXT_TASK)

    errand.check(api, BUDGET, keeper)
    assert errand.read_back[-1] in said
    assert {request.headers["x-goog-api-key"] for request in api.requests} == {"dummy"}
    assert settings.read_text() == text


def test_a_google_login_is_managed_and_its_tools_see_no_more_of_the_home(account, serve, keeper):
    for name in ("token", "99/1.txt"):
        (keeper.home / name).parent.mkdir(parents=True, exist_ok=True)
        (keeper.home / name).write_text("swordfish is private")
    calls = [
        ("grep_search", {"pattern": "swordfish"}),
        read(str(keeper.home / "token")),
        ("write_file", {"file_path": str(keeper.home / "99/1.txt"), "content": "changed"}),
        ("run_shell_command", {"command": "echo options=[$NODE_OPTIONS]"}),
    ]
    api = serve(lambda request: Reply("Done.") if request.number else Reply(calls=calls))
    plan = {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "mine"}
    api.pages["/v1internal:loadCodeAssist"] = plan
    account.write(".gemini/settings.json", json.dumps(QUIET))
    login = {"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": "dummy"}

    account.windowkeeper(*RUN, "--yolo", "--prompt", "Go.", CODE_ASSIST_ENDPOINT=api.url, **login)

    last = api.requests[-1]
    assert last.path.startswith("/v1internal:streamGenerateContent")
    assert last.headers["Authorization"] == "Bearer dummy"
    assert "is private" not in texts(last.messages)
    assert "options=[]" in texts(last.messages)
    assert (keeper.home / "99/1.txt").read_text() == "swordfish is private"
    (stored,) = keeper.list_conversations().conversations
    assert keeper.export(stored.conversation) == last.messages
