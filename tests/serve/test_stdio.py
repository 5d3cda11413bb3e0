"""The transport, given bytes that no SDK client would send."""

import io
import json

import pytest

from support.chat import lines, step, user
from support.stdio import Refused
from support.wire import wired
from windowkeeper_mcp.serve import stdio


def test_odd_characters_lose_nothing_and_crash_nothing(keeper):
    odd = "half \ud83d of a pair\r\nNUL \0 here\r\nbare \r and \u2028 too\r\n"
    messages = [user("Go."), *step("cat", odd + lines("crate"))]
    sendable = odd.replace("\ud83d", "\ufffd")
    with wired() as wire:
        wire.call("append_messages", conversation="c", messages=messages)
        assert wire.call("append_messages", conversation="c", messages=messages, at=0).startswith(
            '{"stored":0,'
        )
        window = json.loads(wire.call("get_window", conversation="c"))
        assert window["messages"][2]["content"].startswith(sendable)
        wire.call("compact_window", conversation="c", budget_tokens=200)
        (lost,) = json.loads(wire.call("list_dropped_tools", conversation="c"))["results"]
        assert wire.call("read_elided", path=lost["recover_at"]) == sendable + lines("crate")

        for tool, arguments in [
            ("get_window", {"conversation": "\ud83d"}),
            ("read_elided", {"path": "\ud83d"}),
            (
                "compact_window",
                {"conversation": "c", "keep_tools": ["\ud83d"], "strategy": "\ud83d"},
            ),
            ("\ud83d", {}),
        ]:
            with pytest.raises(Refused):
                wire.call(tool, **arguments)
        assert "error" in wire.request("no/such\ud83d", {})
        assert wire.exchange(b'{"jsonrpc":"2.0","id":"\\ud83d","method":"ping"}')["id"] == "\ud83d"
    assert keeper.export("c") == messages


def test_a_line_that_cannot_be_read_is_answered_under_its_id():
    deep = b"[" * 100_000 + b"]" * 100_000
    with wired() as wire:
        for line, request_id, code in [
            (b"not JSON", None, -32700),
            (b"[1, 2]", None, -32600),
            (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', None, -32600),
            (b'{"jsonrpc":"2.0","id":"a","method":7}', "a", -32600),
            (b'{"jsonrpc":"2.0","id":7,"method":"ping","params":{"a":"\xff"}}', 7, -32700),
            (b'{"jsonrpc": "2.0", "id": 8, "method": "ping", "params": %s}' % deep, 8, -32700),
            (
                b'{"method":"ping","params":{"id":1,"a":%s},"jsonrpc":"2.0","id":9}' % deep,
                9,
                -32700,
            ),
            (b'{"method":"ping","params":{"a":%s,"id":1}}' % deep, None, -32700),
        ]:
            reply = wire.exchange(line)
            assert (reply["id"], reply["error"]["code"]) == (request_id, code)
        wire.send(b"\r")
        ping = b'\xef\xbb\xbf{"jsonrpc":"2.0","id":"crlf","method":"ping"}\r'
        assert wire.exchange(ping) == {"jsonrpc": "2.0", "id": "crlf", "result": {}}


def test_an_endless_line_is_skipped_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(stdio, "LONGEST_LINE", 2**20)
    long = b'{"method":"ping","params":{"a":"%s"},"jsonrpc":"2.0","id":3}\n' % (b"x" * 2**21)
    wire = io.BytesIO(long + b'{"jsonrpc":"2.0","id":4,"method":"ping"}\n')
    refusal, is_refusal = stdio._next_message(wire)
    assert (is_refusal, refusal.id) == (True, 3)
    assert "longer than 1 MiB" in refusal.error.message
    assert stdio._next_message(wire)[0].id == 4
    assert stdio._next_message(wire) is None


def test_a_call_is_answered_though_the_input_ends_behind_it():
    arguments = {"conversation": "c", "messages": [user("Go.")]}
    params = {"name": "append_messages", "arguments": arguments}
    with wired() as wire:
        request = {"jsonrpc": "2.0", "id": "last", "method": "tools/call", "params": params}
        wire.send(json.dumps(request).encode())
        wire.process.stdin.close()
        (block,) = json.loads(wire.process.stdout.readline())["result"]["content"]
    assert json.loads(block["text"])["stored"] == 1
