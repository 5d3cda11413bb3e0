"""What a request's headers say of who sent it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx2

from windowkeeper.hosts import HOSTS
from windowkeeper.step.batch import Origin

CONVERSATION_HEADER = "x-windowkeeper-conversation"
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_SESSIONS_ID = re.compile(r"([^:]+):([^:]+):proxy")  # `run` sends it for a host that sends none


class SessionHeaders(NamedTuple):
    host: str
    session: str
    agent: str  # a subagent's requests have an id here that is not the session's


# Of those that a request has, the first counts.
SESSION_HEADERS = [
    SessionHeaders("claude-code", "x-claude-code-session-id", "x-claude-code-agent-id"),
    SessionHeaders("opencode", "x-parent-session-id", "x-opencode-session-id"),
    SessionHeaders("opencode", "x-opencode-session-id", "x-opencode-session-id"),
    SessionHeaders("codex", "session-id", "thread-id"),
]


@dataclass(frozen=True)
class Sender:
    conversation: str | None
    account: bytes  # a digest of its API key
    origin: Origin
    names_agent: bool = False  # its host has a header that tells a session's agents apart

    @property
    def may_share_id(self) -> bool:
        """Whether its id is that of a whole session, in which a host may run several agents."""
        return bool(self.origin.session) and not self.names_agent

    def origin_of(self, name: str) -> Origin:
        """An aside is stored as a subagent, so that it is listed and erased with its parent."""
        if self.conversation in (None, name):
            return self.origin
        session = self.origin.session or self.conversation
        return Origin(self.origin.host, session=session, agent=name.rpartition(":")[2])

    def with_session_in(self, body: Mapping[str, Any]) -> Sender:
        """Gemini CLI under a Google login names its session in the body."""
        session = body.get("session_id") if "contents" in body else None
        if self.conversation or not isinstance(session, str) or not session:
            return self
        origin = Origin("gemini", session=session)
        return Sender(_id_of(origin), self.account, origin)


def sender_of(request: httpx2.Request) -> Sender:
    headers = request.headers
    keys = [*map(headers.get, KEY_HEADERS), request.url.params.get("key")]
    account = hashlib.sha256(ascii(keys).encode()).digest()
    conversation = headers.get(CONVERSATION_HEADER) or None
    named = next((named for named in SESSION_HEADERS if headers.get(named.session)), None)
    if named and conversation:  # the caller may divide one session among several ids
        return Sender(conversation, account, Origin(named.host))
    if named:
        session, agent = headers[named.session], headers.get(named.agent)
        origin = Origin(named.host, session=session, agent=None if agent == session else agent)
        return Sender(_id_of(origin), account, origin, names_agent=bool(agent))
    if (ours := _SESSIONS_ID.fullmatch(conversation or "")) and ours[1] in HOSTS:
        return Sender(conversation, account, Origin(ours[1], session=ours[2]))
    return Sender(conversation, account, Origin())


def _id_of(origin: Origin) -> str:
    """The host's saved session is imported under the same id, less the last word."""
    return ":".join(filter(None, [origin.host, origin.session, origin.agent, "proxy"]))
