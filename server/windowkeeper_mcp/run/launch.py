"""How a program is to be started."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from windowkeeper_mcp.run.routes import LOOPBACK, Routes

PACKAGE_RUNNERS = ("npx", "bunx", "pnpx")
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


@dataclass
class Launch:
    program: list[str]  # one word, or a package runner's words up to the package
    arguments: list[str]
    env: dict[str, str]
    routes: Routes
    notes: list[str] = field(default_factory=list)  # on what will not be managed

    @classmethod
    def of(cls, command: list[str], env: Mapping[str, str], routes: Routes) -> Launch:
        end = 1
        if PurePath(command[0]).stem in PACKAGE_RUNNERS:
            end += next((n for n, word in enumerate(command[1:], 1) if word[:1] != "-"), 0)
        return cls(command[:end], command[end:], {**env, **_no_proxy(env)}, routes)

    @property
    def name(self) -> str:
        """`codex` for /usr/bin/codex, codex.cmd and `npx @openai/codex@latest` alike."""
        path = PurePath(PurePath(self.program[-1]).name.partition("@")[0])
        return path.stem if path.suffix.lower() in (".cmd", ".exe") else path.name


def _no_proxy(env: Mapping[str, str]) -> dict[str, str]:
    """A company's web proxy cannot reach this machine's loopback."""
    hosts = env.get("no_proxy") or env.get("NO_PROXY")
    if hosts == "*" or not any(name.lower() in PROXY_VARIABLES for name in env):
        return {}
    return {
        name: ",".join(filter(None, [env.get(name) or hosts, LOOPBACK]))
        for name in ("no_proxy", "NO_PROXY")
    }
