"""The same conversation, spelt in each provider's format. Every method gives a list of messages."""

import base64
import json
import struct
import zlib
from itertools import count
from typing import NamedTuple

from support.chat import lines

_numbers = count(1)


class Call(NamedTuple):
    tool: str
    id: str | None
    about: str = "x"


class Blocks(NamedTuple):
    """A result in several blocks, or in none: texts, and the bytes of pictures."""

    items: tuple


def png(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((width + 1) * height), 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def b64(content):
    return base64.b64encode(content).decode()


class Dialect:
    text_type, messages_key, system_key = "text", "messages", None

    def user(self, text):
        return [{"role": "user", "content": text}]

    def system(self, text):
        return [{"role": "system", "content": text}]

    def request(self, history, system=None, tools=()):
        """A body for the provider. `tools` are pairs of a name and a description."""
        body = {"model": "mock", self.messages_key: list(history)}
        if system and self.system_key:
            body[self.system_key] = system
        elif system:
            body[self.messages_key][:0] = self.system(system)
        return body | ({"tools": [self.tool(*pair) for pair in tools]} if tools else {})

    def content(self, output):
        """A result's text, or its blocks in this format."""
        if not isinstance(output, Blocks):
            return output
        return [
            {"type": self.text_type, "text": item} if isinstance(item, str) else self.image(item)
            for item in output.items
        ]

    def picture(self, content, text):
        return self.user(self.content(Blocks((text, content))))

    def exchange(self, tool, text, signature=None):
        """One call and its result."""
        call = Call(tool, f"call_{next(_numbers)}")
        return self.step("", [call], signature) + self.results([(call, text)])

    def work(self, *tools):
        return [message for tool in tools for message in self.exchange(tool, lines(tool))]


class Chat(Dialect):
    name = "openai-chat"

    def tool(self, name, description):
        return {"type": "function", "function": {"name": name, "description": description}}

    def step(self, text, calls=(), signature=None):
        message = {"role": "assistant", "content": text or None}
        if signature:
            message["reasoning_content"] = "Let me see."
        if calls:
            message["tool_calls"] = [
                {
                    "type": "function",
                    "function": {"name": call.tool, "arguments": json.dumps({"q": call.about})},
                    **({"id": call.id} if call.id else {}),
                }
                for call in calls
            ]
        return [message]

    def results(self, answers, words=None):
        messages = [
            {"role": "tool", "content": self.content(output)}
            | ({"tool_call_id": call.id} if call.id else {})
            for call, output in answers
        ]
        return messages + (self.user(words) if words else [])

    def image(self, content):
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64(content)}"}}

    def usage(self, tokens):
        return {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": tokens // 2}}


class Responses(Dialect):
    name = "openai-responses"
    text_type, messages_key, system_key = "input_text", "input", "instructions"

    def tool(self, name, description):
        return {"type": "function", "name": name, "description": description}

    def step(self, text, calls=(), signature=None):
        number, items = next(_numbers), []
        if signature:
            sealed = {"summary": [], "encrypted_content": signature}
            items.append({"type": "reasoning", "id": f"rs_{number}", **sealed})
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            items.append({"type": "message", "role": "assistant", "content": content})
        for n, call in enumerate(calls):
            item = {"type": "function_call", "call_id": call.id, "name": call.tool}
            item["arguments"] = json.dumps({"q": call.about})
            items.append(item | ({"id": f"fc_{number}_{n}"} if signature else {}))
        return items

    def results(self, answers, words=None):
        items = [
            {"type": "function_call_output", "call_id": call.id, "output": self.content(output)}
            for call, output in answers
        ]
        return items + (self.user(words) if words else [])

    def load_tool(self, tool, about=""):
        """A search that loads a deferred tool."""
        own = {"execution": "client", "call_id": f"search_{next(_numbers)}"}
        return [
            {"type": "tool_search_call", **own, "arguments": {"q": about}},
            {"type": "tool_search_output", **own, "tools": [self.tool(tool, "")]},
        ]

    def script(self, *outputs):
        """A custom tool's call, with an output for each thing that it reported."""
        own = {"call_id": f"call_{next(_numbers)}"}
        said = [{"type": "custom_tool_call_output", **own, "output": text} for text in outputs]
        return [{"type": "custom_tool_call", **own, "name": "exec", "input": "run()"}, *said]

    def task(self, text):
        """As Codex hands work to a thread: an output that answers no call."""
        return [{"type": "function_call_output", "name": "create_thread", "output": text}]

    def agent_message(self, text):
        content = [{"type": "input_text", "text": text}]
        return [{"type": "agent_message", "author": "a", "recipient": "b", "content": content}]

    def references(self, *ids):
        return [{"type": "item_reference", "id": stored_id} for stored_id in ids]

    def screenshot(self, content, about=""):
        call_id = f"call_{next(_numbers)}"
        shot = self.image(content) | {"type": "computer_screenshot"}
        return [
            {
                "type": "computer_call",
                "call_id": call_id,
                "action": {"type": "type", "text": about},
            },
            {"type": "computer_call_output", "call_id": call_id, "output": shot},
        ]

    def image(self, content):
        return {"type": "input_image", "image_url": f"data:image/png;base64,{b64(content)}"}

    def usage(self, tokens):
        return {"input_tokens": tokens, "input_tokens_details": {"cached_tokens": tokens // 2}}


class Anthropic(Dialect):
    name, system_key = "anthropic", "system"

    def tool(self, name, description):
        return {"name": name, "description": description, "input_schema": {"type": "object"}}

    def step(self, text, calls=(), signature=None):
        content = []
        if signature:
            content.append({"type": "thinking", "thinking": "Let me see.", "signature": signature})
        if text:
            content.append({"type": "text", "text": text})
        content += [
            {"type": "tool_use", "id": call.id, "name": call.tool, "input": {"q": call.about}}
            for call in calls
        ]
        return [{"role": "assistant", "content": content}]

    def results(self, answers, words=None):
        content = [
            {"type": "tool_result", "tool_use_id": call.id, "content": self.content(output)}
            for call, output in answers
        ]
        return self.user(content + ([{"type": "text", "text": words}] if words else []))

    def reminder(self, text):
        return [{"role": "system", "clear_at": "next_user_message", "content": text}]

    def effort(self, level):
        return [{"role": "system", "content": [], "output_config": {"effort": level}}]

    def tool_change(self, kind, tool):
        """`kind` is "addition" or "removal"."""
        return self.system(
            [{"type": f"tool_{kind}", "tool": {"type": "tool_reference", "name": tool}}]
        )

    def load_tool(self, tool):
        """The output of a search that loads a deferred tool."""
        return [{"type": "tool_reference", "tool_name": tool}]

    def source(self, kind, text, title=None):
        """A block that may be cited: a "text" or "pdf" document, or a "search_result"."""
        pdf = {"type": "base64", "media_type": "application/pdf", "data": b64(text.encode())}
        block = {
            "text": {"type": "document", "source": {"type": "text", "data": text}},
            "pdf": {"type": "document", "source": pdf},
            "search_result": {
                "type": kind,
                "source": "s",
                "content": self.content(Blocks((text,))),
            },
        }[kind]
        return block | {"title": title, "citations": {"enabled": True}}

    def citation(self, source, index):
        """Of the whole of a block from `source`, which has this place in the request."""
        if source["type"] == "search_result":
            where = {"search_result_index": index, "source": "s", "title": source["title"]}
            text = source["content"][0]["text"]
            return {"type": "search_result_location", "cited_text": text, **where}
        kind, text = "char_location", source["source"]["data"]
        if source["source"]["type"] == "base64":
            kind, text = "page_location", base64.b64decode(text).decode()
        where = {"document_index": index, "document_title": source["title"]}
        return {"type": kind, "cited_text": text, **where}

    def image(self, content):
        source = {"type": "base64", "media_type": "image/png", "data": b64(content)}
        return {"type": "image", "source": source}

    def usage(self, tokens):
        cached = {"cache_read_input_tokens": tokens // 2, "cache_creation_input_tokens": None}
        return {"input_tokens": tokens - tokens // 2, **cached}


class Gemini(Dialect):
    name, messages_key, system_key = "gemini", "contents", "systemInstruction"

    def tool(self, name, description):
        return {"functionDeclarations": [{"name": name, "description": description}]}

    def __init__(self, snake_case=False):
        self.snake_case = snake_case

    def key(self, first, second):
        return f"{first}_{second}" if self.snake_case else first + second.title()

    def user(self, text):
        return [{"role": "user", "parts": [{"text": text}]}]

    def system(self, text):
        return []

    def step(self, text, calls=(), signature=None):
        parts = [
            {self.key("function", "call"): {**self.named(call), "args": {"q": call.about}}}
            for call in calls
        ]
        said = [{"text": text}] if text else []
        if signature:
            sealed = signature.encode() if self.snake_case else signature
            (parts or said)[0][self.key("thought", "signature")] = sealed
        return [{"role": "model", "parts": said + parts}]

    def results(self, answers, words=None):
        parts = [
            {self.key("function", "response"): self.named(call) | self.content(output)}
            for call, output in answers
        ]
        return [{"role": "user", "parts": parts + ([{"text": words}] if words else [])}]

    def responded(self, call, response, content=None):
        """A result with this very object, and a picture that it may refer to as "shot"."""
        result = self.named(call) | {"response": response}
        if content:
            result["parts"] = [self.image(content)]
            result["parts"][0][self.key("inline", "data")][self.key("display", "name")] = "shot"
        return [{"role": "user", "parts": [{self.key("function", "response"): result}]}]

    def named(self, call):
        return {"name": call.tool, **({"id": call.id} if call.id else {})}

    def content(self, output):
        if not isinstance(output, Blocks):
            return {"response": {"output": output}}
        said = {f"text{n}": item for n, item in enumerate(output.items) if isinstance(item, str)}
        pictures = [self.image(item) for item in output.items if isinstance(item, bytes)]
        return {"response": said} | ({"parts": pictures} if pictures else {})

    def image(self, content):
        data = content if self.snake_case else b64(content)
        return {self.key("inline", "data"): {self.key("mime", "type"): "image/png", "data": data}}

    def picture(self, content, text):
        return [{"role": "user", "parts": [{"text": text}, self.image(content)]}]

    def usage(self, tokens):
        return {"prompt_token_count" if self.snake_case else "promptTokenCount": tokens}


DIALECTS = {
    "openai-chat": Chat(),
    "openai-responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "gemini-snake-case": Gemini(snake_case=True),
}


def texts(value):
    """Every string in some messages, one to a line."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return "\n".join(filter(None, map(texts, items)))
    return value if isinstance(value, str) else ""
