"""A real `serve --http`, and plain requests to it."""

import json
import re
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from support.stdio import COMMAND

TOKEN = "a-token-for-tests"
HEADERS = {
    "Authorization": f"Bearer {TOKEN}",
    "Accept": "application/json, text/event-stream",
    "Content-Type": "application/json",
}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@contextmanager
def serving_http(*options):
    with subprocess.Popen([*COMMAND, "serve", *options], stderr=subprocess.PIPE, text=True) as run:
        try:
            yield re.search(r"http://\S+", run.stderr.readline())[0]
        finally:
            run.terminate()


def exchange(url, body, headers, method="POST"):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request(method, urlsplit(url).path, body, headers)
        response = connection.getresponse()
        return response, response.read()


def status(url, **changes):
    headers = {name: value for name, value in (HEADERS | changes).items() if value}
    return exchange(url, json.dumps(PING), headers)[0].status


def ask(url, token, method, **params):
    request = PING | {"method": method, "params": params}
    headers = HEADERS | {"Authorization": f"Bearer {token}"}
    return json.loads(exchange(url, json.dumps(request), headers)[1])


def call(url, tool, token=TOKEN, **arguments):
    """The text of a tool's reply or refusal."""
    reply = ask(url, token, "tools/call", name=tool, arguments=arguments)
    return reply["result"]["content"][0]["text"]
