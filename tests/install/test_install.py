import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from windowkeeper_mcp.install.config_file import ConfigFile
from windowkeeper_mcp.install.register import entries
from windowkeeper_mcp.install.table import HOSTS
from windowkeeper_mcp.main import main

JSON = """\
// mine
{
    "big": 12345678901234567890, /* exact */
    "%s": {
        // about a
        "a": {"command": "npx", "args": ["-y", "a"], "env": {"KEY": "$SECRET"}}, // why
        "b": {
            "command": "/opt/b",
            "args": [
                "--", // é
                "x"
            ],
        },
        "bare": {
            "command": "bare"
        },
        "remote": {"url": "https://example.invalid/mcp"}
    }
}
"""
TOML = """\
# mine
model = "x" # exact

# about a
[%(key)s.a]
command = "npx" # why
args = ["-y", "a"]

[%(key)s.a.env]
KEY = "$SECRET"

[%(key)s.b]
command = "/opt/b"
args = [
  "--", # é
  "x",
]

[%(key)s.bare]
command = "bare"

[%(key)s.remote]
url = "https://example.invalid/mcp"

# about the rest
[rest]
x = 1
"""
OPENCODE = """\
// mine
{
    "big": 12345678901234567890, /* exact */
    "mcp": {
        // about a
        "a": {"type": "local", "command": ["npx", "-y", "a"], "environment": {"KEY": "$SECRET"}},
        // why
        "b": {
            "type": "local",
            "command": [
                "/opt/b",
                "--", // é
                "x"
            ],
        },
        "remote": {"type": "remote", "url": "https://example.invalid/mcp"}
    }
}
"""
every_host = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture(autouse=True)
def in_account(account, monkeypatch):
    for name in ("CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    for name, value in account.env.items():
        monkeypatch.setenv(name, value)


def run(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def seed(host, text=None, encoding="utf-8", newline="\n"):
    path, key = HOSTS[host].config(), HOSTS[host].key
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        text = {"codex": TOML % {"key": key}, "opencode": OPENCODE}.get(host, JSON % key)
    path.write_text(text, encoding, newline=newline)
    return path


def servers(host):
    return entries(ConfigFile(HOSTS[host].config(), HOSTS[host].key), HOSTS[host])


@every_host
@pytest.mark.parametrize("text", [None, "", "\n"])
def test_a_first_install_registers_an_absolute_command(host, text, home):
    path = HOSTS[host].config() if text is None else seed(host, text)
    run("install", host)
    parse = tomllib.loads if host == "codex" else json.loads
    entry = HOSTS[host].layout.read(parse(path.read_text())[HOSTS[host].key]["windowkeeper"])
    assert Path(entry["command"]).is_absolute()
    assert os.access(entry["command"], os.X_OK)
    assert entry["args"][0] == "serve"
    assert entry["env"] == {"WINDOWKEEPER_HOME": str(home)}


@every_host
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_wrapping_twice_is_wrapping_once_and_uninstall_undoes_it(host, encoding, newline, home):
    path = seed(host, None, encoding, newline)
    before, remote = path.read_bytes(), servers(host)["remote"]

    run("install", host, "--wrap")
    once, wrapped = path.read_bytes(), servers(host)
    assert "Nothing to change" in run("install", host, "--wrap")
    assert path.read_bytes() == once
    assert [backup.read_bytes() for backup in path.parent.glob("*.bak")] == [before]

    limit = ["--max-bytes", "8000"] * (host == "vscode")
    assert {key: wrapped["a"][key] for key in ("command", "args", "env")} == {
        "command": wrapped["windowkeeper"]["command"],
        "args": ["wrap", "--name", "a", *limit, "--", "npx", "-y", "a"],
        "env": {"KEY": "$SECRET", "WINDOWKEEPER_HOME": str(home)},
    }
    assert wrapped["remote"] == remote
    assert all(note.encode() in once for note in ("mine", "exact", "about a", "why", "é"))

    run("uninstall", host)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { a = { command = "npx", args = ["a"] } }\n',
        'mcp_servers.a.command = "npx"\nmcp_servers.a.args = ["a"]\nmodel = "x"\n[z]\nk = 1\n',
        '[mcp_servers]\na = { command = "npx", args = ["a"] }',
        '[mcp_servers.a]\ncommand = "npx"\n[z]\n[mcp_servers.b]\ncommand = "b"\n'
        '[mcp_servers.a.env]\nK = "1"',
    ],
)
def test_every_way_to_write_a_toml_table(text):
    path = seed("codex", text)
    run("install", "codex", "--wrap")
    assert servers("codex")["a"]["args"][:5] == ["wrap", "--name", "a", "--", "npx"]
    assert servers("codex")["windowkeeper"]["args"][0] == "serve"
    run("uninstall", "codex")
    assert tomllib.loads(path.read_text()) == tomllib.loads(text)


@every_host
def test_a_dry_run_shows_the_diff_and_writes_nothing(host):
    path = seed(host)
    before = path.read_bytes()
    shown = run("install", host, "--dry-run")
    assert any(line.startswith("+") and '"serve"' in line for line in shown.splitlines())
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("host", "text", "cause"),
    [
        ("cursor", '// note\n{\n "a": 1\n "b": 2}', "line 4 column 2"),
        ("cursor", '{"a": 1} /* open', "line 1 column 10"),
        ("cursor", "[]", "not an object"),
        ("cursor", '{"mcpServers": []}', "`mcpServers` is not"),
        ("codex", "a = 1\nb = = 2\n", "line 2"),
        ("codex", "[t]\na = 1\na = 2\n", "line 3"),
    ],
)
def test_a_config_that_does_not_parse_is_left_alone(host, text, cause):
    path = seed(host, text)
    for command in ("install", "uninstall", "doctor"):
        said = run(command, host, status=1)
        assert str(path) in said
        assert cause in said
    assert path.read_text() == text
    assert list(path.parent.iterdir()) == [path]


def test_a_linked_config_stays_a_link_with_its_mode(account):
    real = account.write("dotfiles/mcp.json", "{}")
    real.chmod(0o640)
    link = account.project / "mcp.json"
    link.symlink_to(real)
    run("install", "cursor", "--config", link)
    assert link.is_symlink()
    assert "windowkeeper" in json.loads(real.read_text())["mcpServers"]
    assert real.stat().st_mode & 0o777 == 0o640
    assert next(account.project.glob("*.bak")).stat().st_mode & 0o777 == 0o600


def test_installing_again_mends_the_command_and_keeps_the_users_settings():
    ours = {"command": "uvx", "args": ["windowkeeper", "serve", "--tools", "agent"], "trust": True}
    moved = {
        "command": "/old/windowkeeper",
        "args": ["wrap", "--name", "a", "--only", "x", "--", "a"],
    }
    seed("gemini", json.dumps({"mcpServers": {"windowkeeper": ours, "a": moved}}))
    run("install", "gemini")
    now = servers("gemini")
    assert now["windowkeeper"]["args"] == ["serve", "--tools", "agent"]
    assert now["windowkeeper"]["trust"] is True
    assert Path(now["a"]["command"]).exists()
    assert now["a"]["args"] == moved["args"]


def test_what_cannot_be_wrapped_is_left():
    line = {"command": "npx -y a"}
    by_hand = {"command": "uvx", "args": ["windowkeeper", "wrap", "--", "b"]}
    seed("cursor", json.dumps({"mcpServers": {"line": line, "by hand": by_hand, "odd": 3}}))
    assert "Left line unwrapped" in run("install", "cursor", "--wrap")
    assert "Left by hand" in run("uninstall", "cursor")
    assert servers("cursor") == {"line": line, "by hand": by_hand, "odd": 3}


@every_host
def test_uninstalling_what_was_never_installed_writes_nothing(host, account):
    assert "Nothing to change" in run("uninstall", host)
    assert not list(account.home.iterdir())


def test_a_command_line_with_further_arguments_is_not_wrapped():
    line = {"command": f"{sys.executable} -m", "args": ["shop"]}
    seed("cursor", json.dumps({"mcpServers": {"line": line}}))
    assert "Left line unwrapped" in run("install", "cursor", "--wrap")


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("darwin", "Library/Application Support"), ("win32", "roaming"), ("linux", "xdg")],
)
def test_desktop_configs_are_where_each_system_keeps_them(platform, folder, account, monkeypatch):
    monkeypatch.setenv("APPDATA", str(account.home / "roaming"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(account.home / "xdg"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        desktop, vscode = HOSTS["claude-desktop"].config(), HOSTS["vscode"].config()
    assert desktop == account.home / folder / "Claude/claude_desktop_config.json"
    assert vscode == account.home / folder / "Code/User/mcp.json"


def test_claude_desktop_from_the_store_has_its_own_folder(account):
    folder = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude"
    path = account.write(f"{folder}/claude_desktop_config.json", "{}")
    run("install", "claude-desktop")
    assert "windowkeeper" in path.read_text()


@pytest.mark.parametrize(
    ("host", "text"),
    [
        (
            "vscode",
            '{"servers": {"a": {"command": "a", "args": [\n// "--old"\n], "env": {\n// KEY\n}}}}',
        ),
        (
            "codex",
            '[mcp_servers.a]\ncommand = "a"\nargs = [\n# "--old"\n]\n[mcp_servers.a.env] # KEY\n',
        ),
    ],
)
def test_unwrapping_keeps_what_the_user_commented_out(host, text):
    path = seed(host, text)
    run("install", host, "--wrap")
    run("uninstall", host)
    assert servers(host) == {"a": {"command": "a", "args": [], "env": {}}}
    assert "--old" in path.read_text()
    assert "KEY" in path.read_text()


def test_a_server_with_a_home_of_its_own_is_wrapped_into_our_store(account, monkeypatch):
    monkeypatch.delenv("WINDOWKEEPER_HOME")
    before = {"a": {"command": "a", "env": {"HOME": "/srv/a"}}}
    seed("cursor", json.dumps({"mcpServers": before}))
    run("install", "cursor", "--wrap")
    assert servers("cursor")["a"]["env"]["WINDOWKEEPER_HOME"] == str(account.home / ".windowkeeper")
    run("uninstall", "cursor")
    assert servers("cursor") == before


def test_a_remote_server_under_our_name_is_neither_replaced_nor_removed():
    text = json.dumps({"mcpServers": {"windowkeeper": {"url": "https://example.invalid/mcp"}}})
    path = seed("cursor", text)
    assert "Rename that entry" in run("install", "cursor", status=1)
    assert "Left windowkeeper" in run("uninstall", "cursor")
    assert path.read_text() == text


def test_codex_is_made_to_wait_for_its_servers_rather_than_need_ours():
    earlier = '[mcp_servers.windowkeeper]\ncommand = "windowkeeper"\nrequired = true\n'
    path = seed("codex", f"#:schema ./schema.json\n{earlier}")
    run("install", "codex")
    assert "required" not in servers("codex")["windowkeeper"]
    assert path.read_text().startswith("#:schema ./schema.json\nmcp_optional_startup_grace_ms = ")


def test_a_wait_that_the_user_chose_stays():
    path = seed("codex", text := "mcp_optional_startup_grace_ms = 10000\n")
    run("install", "codex")
    assert path.read_text().startswith(text)
    run("uninstall", "codex")
    assert path.read_text() == text


@pytest.mark.parametrize(
    "context",
    ["", '"context": {"fileName": "A.md"}, ', '"context": {"includeDirectories": ["/a"]}, '],
)
def test_only_on_request_does_the_home_join_geminis_workspace(context, home):
    path = seed("gemini", text := f'{{{context}"mcpServers": {{}}}}')
    assert "read_file needs --file-tools" in run("install", "gemini")
    assert "includeDirectories" not in path.read_text().replace(context, "")
    assert "read_file needs" not in run("install", "gemini", "--file-tools")
    assert "Nothing to change" in run("install", "gemini", "--file-tools")
    assert json.loads(path.read_text())["context"]["includeDirectories"][0] == str(home)
    run("uninstall", "gemini")
    assert json.loads(path.read_text()) == json.loads(text)
    assert "--file-tools does not apply" in run("install", "cursor", "--file-tools", status=2)


@pytest.mark.parametrize(
    ("lists", "switches", "cause"),
    [
        ({"allowed": ["other"]}, {}, "not in `mcp.allowed`"),
        ({"excluded": ["windowkeeper"]}, {}, "in `mcp.excluded`"),
        ({"allowed": ["windowkeeper"]}, {"windowkeeper": {"enabled": False}}, "disabled"),
    ],
)
def test_install_and_doctor_say_when_gemini_shuts_us_out(lists, switches, cause):
    path = seed("gemini", json.dumps({"mcp": lists}))
    path.with_name("mcp-server-enablement.json").write_text(json.dumps(switches))
    said = run("install", "gemini")
    assert "Gained: nothing yet" in said
    assert cause in said
    assert cause in run("doctor", "gemini", status=1)
    assert json.loads(path.read_text())["mcp"] == lists


def test_opencode_is_edited_in_the_file_that_has_its_servers(account):
    ours = account.write(".config/opencode/opencode.json", '{"mcp": {}}')
    other = account.write(".config/opencode/opencode.jsonc", "{}")
    run("install", "opencode")
    assert "windowkeeper" in ours.read_text()
    other.write_text('{"mcp": {}}')
    run("uninstall", "opencode")
    assert ours.read_text() == other.read_text() == '{"mcp": {}}'


@pytest.mark.parametrize(
    ("host", "step"),
    [
        ("codex", "`windowkeeper run --budget-tokens 100000 -- codex`"),
        ("gemini", "`windowkeeper run --budget-tokens 100000 -- gemini`"),
        ("opencode", "`windowkeeper run --budget-tokens 100000 -- opencode`"),
        ("cursor", "`windowkeeper install cursor --wrap`"),
    ],
)
def test_install_ends_with_what_was_gained_what_was_not_and_the_next_step(host, step):
    seed(host)
    gained, missed, after = run("install", host).splitlines()[-3:]
    assert "shortened" not in gained
    assert missed.startswith("Not gained:") and "results of a, b" in missed
    assert step in after
    gained, missed, after = run("install", host, "--wrap").splitlines()[-3:]
    assert gained.startswith("Gained: bulky results of a, b")
    assert "a, b" not in missed and "--wrap" not in after


def test_a_suffix_in_capitals_is_still_toml(tmp_path):
    (path := tmp_path / "CONFIG.TOML").write_text('model = "x"\n')
    run("install", "codex", "--config", str(path))
    assert "windowkeeper" in tomllib.loads(path.read_text())["mcp_servers"]
