"""What every provider format tells us about its messages, and how it patches copies of them."""

from __future__ import annotations

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypeVar

from windowkeeper.errors import InputError
from windowkeeper.formats import cache_marks
from windowkeeper.formats.limits import Limits
from windowkeeper.formats.media import Media, recognised

Message = dict[str, Any]
Block = dict[str, Any]
Kind = Literal["system", "user", "reply", "thinking", "call", "result", "blank"]
# What a host wrote in the user's name. An echo is of the command that asked for a compaction.
HostText = Literal["reminder", "report", "notification", "relayed", "summary", "echo"]
T = TypeVar("T")

_ENCODED = re.compile(r"[A-Za-z0-9+/_=-]{200,}")
_JSON_TYPES: dict[type, str] = {str: "a string", list: "an array", dict: "an object"}


@dataclass(frozen=True, slots=True)
class Part:
    """The facts about one block of a message, or about a whole message that has no blocks."""

    kind: Kind
    text: str = ""
    name: str | None = None
    call_id: str | None = None
    media: tuple[Media, ...] = ()
    unseen_tokens: int = 0  # what the provider bills beyond the text and the media
    fixed_media: tuple[Media, ...] = ()  # what no edit can take out; priced in `unseen_tokens`
    editable: bool = False  # its content may be replaced by text
    is_plain_text: bool = False  # a user's text, which may be shortened as a last resort
    hosted: bool = False  # a call or result that the provider runs, inside a model message
    is_error: bool = False  # a result that is flagged as a failure
    running: bool = False  # a result that leaves its call open
    may_repeat: bool = False  # a result that may be one of several to its call
    may_wait: bool = False  # a call that the provider lets stay unanswered
    pinned: bool = False  # the provider needs it in every later request
    is_reference: bool = False  # only the id of an item that the provider has stored
    stands_alone: bool = False  # a task or message from another agent, which answers no call
    clears: bool = False  # a system reminder that the provider hides once the user's side speaks
    cites: bool = False  # a reply that points at documents by their place in the request
    is_computer_use: bool = False  # from then on, every result needs the address of a page
    replaces_earlier: bool = False  # the provider's own summary
    is_setting: bool = False  # a system message with no words, which may stand anywhere
    host_text: HostText | None = None
    quotes_user: bool = False  # a result that carries the user's words

    @property
    def by_model(self) -> bool:
        is_models = self.hosted or self.kind in ("reply", "thinking", "call")
        return is_models and not self.stands_alone

    def as_stored(self, kind: Kind) -> Part:
        """An earlier release may have read it as another kind, which its turn and files have."""
        if self.kind in (kind, "blank"):
            return self
        return replace(self, kind=kind, pinned=self.pinned or self.is_reference)


class Format(ABC):
    name: ClassVar[str]
    limits: ClassVar[Limits]
    messages_key: ClassVar[str] = "messages"  # in a request
    # The fields with the system prompt, the tools and the reply's schema. A dot leads into one.
    preamble_keys: ClassVar[tuple[str, ...]]
    prompt_key: ClassVar[str] = "input_tokens"  # in a report of usage
    text_type: ClassVar[str] = "text"  # of a block in a user message
    blocks_key: ClassVar[str] = "content"
    joins_model_messages: ClassVar[bool] = True  # neighbouring model messages are one step
    results_follow_calls: ClassVar[bool] = True  # nothing may stand between them
    results_share_message: ClassVar[bool] = False
    results_open_message: ClassVar[bool] = False  # they come before any text in it
    signs_prefix: ClassVar[bool] = False  # an edit invalidates the thinking that follows it
    thinking_needs_output: ClassVar[bool] = False  # it is refused without what it led to
    system_precedes_model: ClassVar[bool] = False  # no user message may follow a system one
    opens_with_user: ClassVar[bool] = False  # a call cannot be the first message
    skips_to_summary: ClassVar[bool] = False  # it ignores all before a summary of its own

    @abstractmethod
    def claims(self, message: Message) -> bool:
        """Whether the message has something that only this format has."""

    @abstractmethod
    def read(self, message: Message) -> list[Part]:
        """The message's parts. Raises InputError if the message is malformed."""

    @abstractmethod
    def rewrite(self, message: Message, index: int, text: str, keep_media: bool) -> Message:
        """A copy in which the editable part at `index` holds this text."""

    @abstractmethod
    def tool_definition(self, name: str, description: str, schema: Block) -> Block: ...

    @abstractmethod
    def no_result(self, message: Message, call: Part, text: str) -> Message | None:
        """A message that answers a call of `message` with this text, if text can answer it."""

    def prompt_tokens(self, usage: Mapping[str, Any]) -> int | None:
        """The size of the whole prompt, if this is the format's usage. 0 if it does not say."""
        return whole_number(usage, self.prompt_key)

    def claims_request(self, request: Mapping[str, Any]) -> bool:
        """Whether its fields beside the messages show that it is in this format."""
        return False

    def preamble_fields(self, request: Mapping[str, Any]) -> list[Any]:
        return [_field_at(request, key) for key in self.preamble_keys]

    def shown_tools(self, tools: list[Block]) -> list[Block]:
        """What the model sees of a request's tools before it has loaded any."""
        return tools

    def loaded_tools(self, message: Message, index: int) -> list[str]:
        """The deferred tools whose definitions the provider puts in place of this part."""
        return []

    def user_message(self, text: str) -> Message:
        return {"role": "user", "content": text}

    def reply_message(self, text: str) -> Message:
        return {"role": "assistant", "content": text}

    def join(self, first: Message, second: Message) -> Message:
        """One user message with the content of both. Plain text stays plain."""
        texts = [message.get("content") for message in (first, second)]
        if all(isinstance(text, str) for text in texts):
            return {**second, **first, "content": "\n\n".join(map(str, texts))}
        blocks = [
            [{"type": self.text_type, "text": text}]
            if isinstance(text, str)
            else message[self.blocks_key]
            for text, message in zip(texts, (first, second), strict=True)
        ]
        return {**second, **first, self.blocks_key: blocks[0] + blocks[1]}

    def select(self, message: Message, indexes: Sequence[int]) -> Message:
        """A copy with only these blocks."""
        return {**message, self.blocks_key: [message[self.blocks_key][i] for i in indexes]}

    def merge(self, first: Message, second: Message) -> Message:
        """A copy of the first message, with the blocks of both."""
        return {**first, "content": content_blocks(first) + content_blocks(second)}

    def with_block(self, message: Message, index: int, block: Block) -> Message:
        blocks = list(message[self.blocks_key])
        blocks[index] = block
        return {**message, self.blocks_key: blocks}

    def in_place_of(self, message: Message, index: int, block: Block) -> Message:
        """A copy with another block at `index`, which takes over the old one's cache mark."""
        if isinstance(message[self.blocks_key], str):
            return {**message, self.blocks_key: block["text"]}
        old = message[self.blocks_key][index]
        return self.with_block(message, index, block | cache_marks.latest([old]))


def _field_at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def field(holder: Block, key: str, expected: type[T]) -> T:
    value = holder.get(key)
    if not isinstance(value, expected):
        found = f"it is {value!r:.60}" if key in holder else "it is missing"
        raise InputError(f'"{key}" must be {_JSON_TYPES[expected]}, but {found}')
    return value


def optional_text(holder: Block, key: str) -> str | None:
    return None if holder.get(key) in (None, "") else field(holder, key, str)


def objects(holder: Block, key: str) -> list[Block]:
    items = field(holder, key, list)
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise InputError(f'"{key}"[{index}] must be an object, but it is {item!r:.60}')
    return items


def content_blocks(holder: Block, key: str = "content") -> list[Block]:
    """Content as blocks, whether it was given as blocks or as one string."""
    content = holder.get(key)
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list):
        found = f"it is {content!r:.60}" if key in holder else "it is missing"
        raise InputError(f'"{key}" must be a string or an array, but {found}')
    blocks = objects(holder, key)
    for index, block in enumerate(blocks):
        if not isinstance(block.get("type"), str):
            raise InputError(f'"{key}"[{index}] must have a "type", but it is {block!r:.60}')
    return blocks


def block_types(message: Message) -> set[str]:
    content = message.get("content")
    blocks = content if isinstance(content, list) else []
    return {str(block.get("type")) for block in blocks if isinstance(block, dict)}


def has_chunked_thinking(message: Message) -> bool:
    """Mistral's chat messages have `thinking` blocks too, with a list where Claude's have text."""
    content = message.get("content")
    return isinstance(content, list) and any(
        isinstance(b, dict) and b.get("type") == "thinking" and isinstance(b.get("thinking"), list)
        for b in content
    )


def tool_keys(request: Mapping[str, Any]) -> set[str]:
    tools = request.get("tools")
    listed = tools if isinstance(tools, list | tuple) else []
    return {key for tool in listed if isinstance(tool, Mapping) for key in tool}


def role_kind(message: Message, kinds: Mapping[str, Kind]) -> Kind:
    role = message.get("role")
    if not isinstance(role, str) or role not in kinds:
        raise InputError(f'"role" is {role!r:.60}; allowed: {", ".join(kinds)}')
    return kinds[role]


def to_json(value: Any) -> str:
    """JSON as a provider's REST API spells it, with bytes in base64."""
    return json.dumps(value, ensure_ascii=False, default=lambda b: base64.b64encode(b).decode())


def sealed_tokens(encoded: Any) -> int:
    """Encrypted content is billed as the text inside: 3 bytes in 4 characters, 4 to a token."""
    return len(encoded) * 3 // 16 if isinstance(encoded, str | bytes) else 0


def opaque(kind: Kind, block: Any, **facts: Any) -> Part:
    """A block that we pass through untouched, and count by its JSON."""
    text = to_json(block)
    encoded = [(data, recognised(data)) for data in _ENCODED.findall(text)]
    unseen = sum(item.tokens if item else sealed_tokens(data) for data, item in encoded)
    media = tuple(item for _, item in encoded if item)
    return Part(kind, _ENCODED.sub("…", text), unseen_tokens=unseen, fixed_media=media, **facts)


def text_part(kind: Kind, text: str) -> Part:
    return Part(kind, text, editable=kind == "result", is_plain_text=kind == "user")


def result_of(inner: Sequence[Part], **facts: Any) -> Part:
    """One result from the parts inside it. Those that are not editable stay through any edit."""
    editable = [part for part in inner if part.editable]
    return Part(
        "result",
        "\n".join(part.text for part in editable if not part.media),
        media=tuple(item for part in editable for item in part.media),
        unseen_tokens=sum(p.unseen_tokens + len(p.text) // 3 for p in inner if not p.editable),
        fixed_media=tuple(item for part in inner for item in part.fixed_media),
        editable=bool(editable) or not inner,
        pinned=any(part.pinned for part in inner),
        **facts,
    )


def rewritten_content(
    content: str | list[Block] | None,
    text_block: Block,
    keep_media: bool,
    read: Callable[[Block], Part],
) -> str | list[Block]:
    """A result's content with one text block in place of all that is editable."""
    if not isinstance(content, list):
        return str(text_block["text"])
    stay: list[Block] = []
    gone: list[Block] = []
    for block in content:
        part = read(block)
        (stay if not part.editable or (keep_media and part.media) else gone).append(block)
    return [text_block | cache_marks.latest(gone), *stay]


def whole_number(usage: Mapping[str, Any], key: str) -> int | None:
    value = usage.get(key)
    return value if type(value) is int and 0 <= value < 10**12 else None
