"""The servers that proxy.py times against. Each is started with its name and a port."""

import asyncio
import json
import re
import sys

TICKS, TICK_SECONDS = 400, 0.005  # of the slow stream


def event(**fields):
    chunk = {"id": "c", "object": "chat.completion.chunk", "model": "gpt-4o", **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


WORD = event(choices=[{"index": 0, "delta": {"content": "Done."}}])
END = event(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}]) + b"data: [DONE]\n\n"
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def chunked(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


async def answer(reader, writer):
    """A provider that takes no time to think."""
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            await reader.readexactly(int(length[1]) if length else 0)
            writer.write(HEAD + chunked(WORD))
            for _ in range(TICKS if b"x-slow" in head else 0):
                await asyncio.sleep(TICK_SECONDS)
                writer.write(chunked(WORD))
            writer.write(chunked(END) + chunked(b""))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def provider(port):
    server = await asyncio.start_server(answer, "127.0.0.1", port, limit=2**24, backlog=1024)
    await server.serve_forever()


def bare(port, upstream):
    """The proxy's own server and HTTP client, with nothing between them."""
    from windowkeeper_mcp.listening import listen
    from windowkeeper_mcp.proxy.forward import Admitted, Forwarder, under
    from windowkeeper_mcp.proxy.server import server_of

    passing = Admitted(lambda request, send: send(request), token_header="")
    server_of(Forwarder(under(upstream), lambda _: passing)).run([listen("127.0.0.1", port)])


if __name__ == "__main__":
    name, port, *rest = sys.argv[1:]
    asyncio.run(provider(int(port))) if name == "provider" else bare(int(port), *rest)
