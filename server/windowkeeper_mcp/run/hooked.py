"""Gemini CLI and opencode load `fetch.mjs`, so where a call goes is still theirs to work out.

Base URLs would not do. Gemini CLI takes one as a change of login, and opencode has an address for
each of its many providers, which a login may replace.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from windowkeeper import InputError, find_home
from windowkeeper_mcp.install.jsonc import JsonDocument
from windowkeeper_mcp.proxy.forward import under
from windowkeeper_mcp.run import variables
from windowkeeper_mcp.run.launch import Launch
from windowkeeper_mcp.run.routes import named_in_path

HERE = Path(__file__).parent
# Calls under a Google login do not go through `fetch`.
GOOGLE_LOGIN = variables.Provider(
    ("CODE_ASSIST_ENDPOINT",), under("https://cloudcode-pa.googleapis.com")
)


def redirect_gemini(launch: Launch) -> None:
    options = f"{launch.env.get('NODE_OPTIONS', '')} --import {(HERE / 'gemini.mjs').as_uri()}"
    _hook(launch, find_home().resolve(), {"NODE_OPTIONS": options})  # it compares real paths
    user = Path(launch.env.get("GEMINI_CLI_HOME") or Path.home())
    folders = [folder / ".gemini" for folder in (Path.cwd(), *Path.cwd().parents, user)]
    variables.redirect(launch, [GOOGLE_LOGIN], folders)


def redirect_opencode(launch: Launch) -> None:
    if "--pure" in launch.arguments or launch.env.get("OPENCODE_PURE"):
        launch.notes.append("opencode loads no plugin in pure mode, so it is not managed.")
    try:
        config = dict(JsonDocument(launch.env.get("OPENCODE_CONFIG_CONTENT", "")).value())
    except (ValueError, TypeError) as error:
        raise InputError(f"OPENCODE_CONFIG_CONTENT is not a JSON object: {error}") from error
    config["plugin"] = [*config.get("plugin", []), (HERE / "opencode.mjs").as_uri()]
    launch.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    # With any plugin, opencode first waits for an npm install. Offline, that retries for minutes.
    _hook(launch, find_home(), {"npm_config_fetch_retries": "0"})


def _hook(launch: Launch, home: Path, until_loaded: Mapping[str, str]) -> None:
    told = {
        "relay": launch.routes.add(named_in_path, "relay"),
        "home": home.as_posix(),
        "restore": {name: launch.env.get(name) for name in until_loaded},
    }
    launch.env |= {**until_loaded, "WINDOWKEEPER_RUN": json.dumps(told)}
