"""A real MCP client on a real server's stdio, for tests that are not async."""

import os
import sys
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

COMMAND = [sys.executable, "-m", "windowkeeper_mcp"]


class Refused(Exception):
    """A tool answered with an error."""


class Session:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call(self, tool, /, **arguments):
        """The text of the reply's one block."""
        reply = self.portal.call(self.client.call_tool, tool, arguments)
        (block,) = reply.content
        if reply.is_error:
            raise Refused(block.text)
        return block.text


@contextmanager
def serving(*arguments, env=None, **client_options):
    """Runs `windowkeeper ARGUMENTS`, by default `serve`, on the test's home."""
    env = {"WINDOWKEEPER_HOME": os.environ["WINDOWKEEPER_HOME"], **(env or {})}
    args = [*COMMAND[1:], *(arguments or ["serve"])]
    client = Client(StdioServerParameters(command=COMMAND[0], args=args, env=env), **client_options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as opened:
        yield Session(portal, opened)
