"""Codex: `-c` flags give each of its providers a stand-in. Their names and logins stay."""

from __future__ import annotations

import json
import re
import tempfile
import tomllib
from collections.abc import Mapping
from typing import Any

from windowkeeper import InputError
from windowkeeper_mcp.codex import codex_home
from windowkeeper_mcp.proxy.forward import Route, under
from windowkeeper_mcp.run.codex_server import NoAnswer, ask
from windowkeeper_mcp.run.launch import Launch

LOCAL_PORTS = {"ollama": "11434", "lmstudio": "1234"}
CHATGPT = "https://chatgpt.com"
PLAIN_NAME = re.compile(r"[\w-]+")  # `-c` cannot name any other


def redirect(launch: Launch) -> None:
    flags = _flags(_profile(launch.arguments))
    overrides = _values(launch.arguments, "-c", "--config")
    flags += [word for override in overrides.values() for word in ("-c", override)]
    config = _config(launch, flags)
    providers = config.get("model_providers") or {}
    urls = {"openai_base_url": config.get("openai_base_url")} | {
        f"model_providers.{name}.base_url": provider.get("base_url")
        for name, provider in providers.items()
        if PLAIN_NAME.fullmatch(name) and not provider.get("aws")  # AWS signs the host and the body
    }
    settings = {key: launch.routes.stand_in(url) for key, url in urls.items() if url}
    chosen = config.get("model_provider") or "openai"
    key = "openai_base_url" if chosen == "openai" else f"model_providers.{chosen}.base_url"
    if "--oss" in launch.arguments or chosen in LOCAL_PORTS:
        named = [*_values(launch.arguments, "--local-provider").values()]
        _redirect_local(launch, [*named, chosen, config.get("oss_provider")])
    elif key in urls and key not in settings and (route := _by_login(launch, flags)):
        settings[key] = launch.routes.add(route, "openai")
    end = max(overrides, default=-1) + 1  # the last `-c` for a key wins
    launch.arguments[end:end] = _flags(settings)


def _config(launch: Launch, flags: list[str]) -> dict[str, Any]:
    """Codex merges its own layers: the system's, an organisation's and the user's."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        home = {"CODEX_HOME": empty} if "--ignore-user-config" in launch.arguments else {}
        try:
            return dict(ask([*launch.program, *flags], launch.env | home, "config/read")["config"])
        except NoAnswer as error:
            raise InputError(f"Codex could not read its config: {error}") from error


def _profile(arguments: list[str]) -> dict[str, str]:
    """The addresses in the file that `--profile` names, which Codex's server does not take."""
    settings: dict[str, str] = {}
    for name in _values(arguments, "-p", "--profile").values():
        file = codex_home() / f"{name}.config.toml"
        try:
            profile = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
        except (OSError, ValueError) as error:
            raise InputError(f"{file}: {error}") from error
        keys = ("model_provider", "oss_provider", "openai_base_url", "chatgpt_base_url")
        settings |= {key: profile[key] for key in keys if key in profile}
        for provider, fields in profile.get("model_providers", {}).items():
            prefix = f"model_providers.{provider}"
            settings |= {f"{prefix}.{k}": fields[k] for k in ("name", "base_url") if k in fields}
    return settings


def _by_login(launch: Launch, flags: list[str]) -> Route | None:
    """Where Codex goes when no base URL is set. The user may yet log in, so each request says."""
    try:
        account = ask([*launch.program, *flags], launch.env, "account/read")
    except NoAnswer as error:
        launch.notes.append(f"Codex could not check its login, so it is not managed: {error}")
        return None
    workspace = account.get("workspaceRouting") or {}
    if workspace.get("accountRoutingOverride", "NO_CONSTRAINT") != "NO_CONSTRAINT":
        # Behind any other base URL, Codex stops asking for that region.
        launch.notes.append("This ChatGPT workspace is bound to a region, so Codex is not managed.")
        return None
    chatgpt = under(f"{workspace.get('backendOrigin', CHATGPT)}/backend-api/codex")
    api = under("https://api.openai.com/v1")

    def route(target: str, headers: Mapping[str, str]) -> str | None:
        return (chatgpt if "chatgpt-account-id" in headers else api)(target, headers)

    return route


def _redirect_local(launch: Launch, candidates: list[str | None]) -> None:
    ports = [LOCAL_PORTS[name] for name in candidates if name in LOCAL_PORTS]
    port = launch.env.get("CODEX_OSS_PORT") or next(iter(ports), None)
    if url := launch.env.get("CODEX_OSS_BASE_URL") or (port and f"http://localhost:{port}/v1"):
        launch.env["CODEX_OSS_BASE_URL"] = launch.routes.stand_in(url)


def _values(arguments: list[str], *names: str) -> dict[int, str]:
    """The values given to an option, by their place among the arguments."""
    values = {}
    for place, word in enumerate(arguments):
        if word == "--":
            break
        if place and arguments[place - 1] in names:
            values[place] = word
        for name in names:
            joint = "=" if name.startswith("--") else "=?"
            if joined := re.fullmatch(f"{name}{joint}(.+)", word, re.DOTALL):
                values[place] = joined[1]
    return values


def _flags(settings: Mapping[str, str]) -> list[str]:
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    return [word for pair in pairs for word in ("-c", pair)]
