"""A request body: where its messages are, which format it is in, and how its model thinks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from windowkeeper.errors import InputError
from windowkeeper.formats import FORMATS, fits_format, format_named, settle_format
from windowkeeper.ledger import preambles
from windowkeeper.step.batch import Batch, Origin, RequestFacts
from windowkeeper.step.intake import Incoming
from windowkeeper.step.preamble import request_fields
from windowkeeper.step.usage import take_usage
from windowkeeper.window.policy import Policy

# These accept thinking that was signed under another system prompt. Later models do not.
_BEFORE_PREFIX_CHECKS = re.compile(r"claude-(?:3|[a-z]+-4)")


class Request:
    def __init__(
        self,
        body: Mapping[str, Any],
        format_name: str | None,
        usage: object = None,
        origin: Origin | None = None,
        fields: Sequence[preambles.Text] | None = None,
    ) -> None:
        """`fields` has its system prompt and tools as texts, if the caller has made those."""
        self._fields = fields
        self.body, self.key = body, _messages_key(body, format_name)
        self._named, self._origin = format_name, origin or Origin()
        self._usage = take_usage(usage)
        self._formats = [format for format in FORMATS.values() if format.messages_key == self.key]

    @property
    def messages(self) -> Any:
        """Responses takes a bare text as the input, and Gemini's SDK bare parts as a message."""
        given = self.body[self.key]
        if self.key != "contents":
            is_text = self.key == "input" and isinstance(given, str)
            return [self._formats[0].user_message(given)] if is_text else given
        contents: list[object] = []
        for role, items in groupby(given if isinstance(given, list | tuple) else [given], _role):
            if role:
                contents.append(_content(role, items))
            else:
                contents += (_content("user", c) if isinstance(c, list) else c for c in items)
        return contents

    @property
    def thinking(self) -> str:
        thinking = self.body.get("thinking")
        is_manual = isinstance(thinking, Mapping) and thinking.get("type") == "enabled"
        return "manual" if is_manual else "prefix_checked"

    def batch(self, taken: Sequence[Incoming], stored_format: str | None, policy: Policy) -> Batch:
        name = self._named or self._format(taken, stored_format)
        signs_preamble = not _BEFORE_PREFIX_CHECKS.search(str(self.body.get("model")))
        fields = self._fields or request_fields(self.body, format_named(name))
        facts = RequestFacts(fields, policy, signs_preamble)
        return Batch(taken, name, self._origin, self._usage, 0, "follow", request=facts)

    def _format(self, taken: Sequence[Incoming], stored: str | None) -> str | None:
        """None while it could be either of the two formats that have `messages`."""
        if len(self._formats) == 1:
            return self._formats[0].name
        claims = {one.claim for one in taken}
        likely = [format.name for format in self._formats if format.claims_request(self.body)]
        likely += [format.name for format in self._formats if format.name == stored]
        fitting = (name for name in likely if all(fits_format(name, claim) for claim in claims))
        name = next(fitting, None) or settle_format(None, [one.claim for one in taken])
        if name and (key := FORMATS[name].messages_key) != self.key:
            raise InputError(f"the messages are in the {name} format, which has them under {key}")
        # Plain messages that follow another format's are read as Chat Completions.
        return name or (stored and self._formats[0].name)


def _role(item: Any) -> str | None:
    """Whose a bare part is, as Gemini's SDK takes it. None for a content, or a list of parts."""
    fields = item if isinstance(item, Mapping) else getattr(item, "__dict__", {})
    if isinstance(item, list) or "parts" in fields or "role" in fields:
        return None
    return "model" if fields.get("function_call") or fields.get("functionCall") else "user"


def _content(role: str, items: Iterable[Any]) -> dict[str, Any]:
    return {"role": role, "parts": list(map(_part, items))}


def _part(item: Any) -> Any:
    if isinstance(item, str):
        return {"text": item}
    if hasattr(item, "uri"):  # an uploaded file
        return {"file_data": {"file_uri": item.uri, "mime_type": item.mime_type}}
    return item


def _messages_key(request: object, format_name: str | None) -> str:
    """The field that has the messages."""
    if not isinstance(request, Mapping):
        raise InputError(
            f"request must be the body that you would send, such as dict(model=…, messages=…), "
            f"but it is {request!r:.60}"
        )
    formats = [format_named(format_name)] if format_name else FORMATS.values()
    keys = list(dict.fromkeys(format.messages_key for format in formats))
    found = [key for key in keys if request.get(key)]
    if len(found) != 1:
        has = " and ".join(found) or "none"
        raise InputError(f"request needs its messages under one of {', '.join(keys)}; it has {has}")
    for key in ("previous_response_id", "conversation") if found == ["input"] else ():
        if request.get(key):
            raise InputError(
                f"request has {key}, so its history lives with the provider and cannot be "
                "edited; send the whole input instead"
            )
    return found[0]
