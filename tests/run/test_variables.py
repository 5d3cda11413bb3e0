"""Where each base URL variable leads under `run`. Nothing here is sent."""

from urllib.parse import urlsplit

import pytest

from windowkeeper_mcp.run import variables
from windowkeeper_mcp.run.launch import Launch
from windowkeeper_mcp.run.routes import Routes, named_in_path


@pytest.fixture(autouse=True)
def project(account, monkeypatch):
    monkeypatch.chdir(account.project)
    return account.project


def planned(*arguments, **env):
    launch = Launch.of(["python", *arguments], env, Routes())
    variables.redirect(launch)
    return launch


def led(launch, variable, path):
    ours = urlsplit(launch.env[variable])
    assert ours.hostname == "127.0.0.1"
    return launch.routes(ours.path + path, {})


@pytest.mark.parametrize(
    ("variable", "path", "url"),
    [
        ("OPENAI_BASE_URL", "/responses", "https://api.openai.com/v1/responses"),
        (
            "ANTHROPIC_BASE_URL",
            "/v1/messages?beta=1",
            "https://api.anthropic.com/v1/messages?beta=1",
        ),
        ("ANTHROPIC_BASE_URL", "/messages", "https://api.anthropic.com/v1/messages"),
        (
            "GOOGLE_GEMINI_BASE_URL",
            "/v1beta/x",
            "https://generativelanguage.googleapis.com/v1beta/x",
        ),
    ],
)
def test_one_that_was_not_set_leads_to_the_provider(variable, path, url):
    assert led(planned(), variable, path) == url
    assert led(planned(**{variable: ""}), variable, path) == url


@pytest.mark.parametrize(
    "url", ["http://localhost:11434/v1", "https://[::1]:8443", "https://a.test/b%2Fc"]
)
def test_one_that_was_set_leads_where_it_pointed(url):
    assert led(planned(OPENAI_BASE_URL=url), "OPENAI_BASE_URL", "/models") == f"{url}/models"


def test_a_login_and_a_query_stay_with_the_client():
    launch = planned(OPENAI_BASE_URL="https://ada:secret@a.test/v1?team=7")
    ours = urlsplit(launch.env["OPENAI_BASE_URL"])
    assert (ours.username, ours.password, ours.query) == ("ada", "secret", "team=7")
    assert led(launch, "OPENAI_BASE_URL", "") == "https://a.test/v1"


@pytest.mark.parametrize("variable", ["OPENAI_API_BASE", "AZURE_OPENAI_ENDPOINT"])
def test_a_frameworks_own_variable_is_not_outranked(variable):
    launch = planned(**{variable: "https://gateway.test"})
    assert led(launch, variable, "/x") == "https://gateway.test/x"
    assert "OPENAI_BASE_URL" not in launch.env


@pytest.mark.parametrize("file", [".env", "../.env", ".env.local", "app/.env"])
def test_an_address_in_a_dotenv_file_is_neither_outranked_nor_obeyed(project, file):
    (project / "app").mkdir()
    (project / "app/agent.py").touch()
    text = (
        "\ufeffexport OPENAI_BASE_URL = 'https://a.test'\r\n# ANTHROPIC_BASE_URL=https://b.test\r\n"
    )
    (project / file).write_bytes(text.encode())
    (project / ".env.example").write_text("GOOGLE_GEMINI_BASE_URL=https://c.test")
    launch = planned("app/agent.py")
    assert set(launch.env) == {"ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"}
    (note,) = launch.notes
    assert "OPENAI_BASE_URL is set in" in note
    assert not planned("app/agent.py", OPENAI_BASE_URL="https://a.test").notes


@pytest.mark.parametrize("value", ["localhost:11434", "http://[", "ftp://a.test"])
def test_one_that_is_no_url_is_left_alone(value):
    launch = planned(OPENAI_BASE_URL=value)
    assert launch.env["OPENAI_BASE_URL"] == value
    assert launch.notes == ["OPENAI_BASE_URL is not an http or https URL, so it is left alone."]


def test_only_the_paths_that_were_handed_out_lead_anywhere():
    routes = Routes()
    relay = urlsplit(routes.add(named_in_path, "relay")).path
    assert (
        routes(f"{relay}/https/a.test:8/v1/messages?b=1", {}) == "https://a.test:8/v1/messages?b=1"
    )
    for path in ("/", "/v1/messages", "/relay/https/a.test/x", relay, f"{relay}/file/a/b"):
        assert routes(path, {}) is None


def test_a_web_proxy_is_told_to_leave_loopback_alone():
    env = planned(HTTP_PROXY="http://proxy.test", NO_PROXY="corp.test").env
    assert env["no_proxy"] == env["NO_PROXY"] == "corp.test,127.0.0.1"


@pytest.mark.parametrize("command", ["/opt/codex", "codex.cmd", "npx -y @openai/codex@latest"])
def test_a_host_is_known_however_it_is_started(command):
    launch = Launch.of([*command.split(), "exec"], {}, Routes())
    assert (launch.name, launch.arguments) == ("codex", ["exec"])
