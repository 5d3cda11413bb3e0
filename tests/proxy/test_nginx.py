"""The nginx configuration in docs/proxy.md, before three proxies that share nothing."""

import re
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import httpx2

from support import providers
from support.chat import lines, spans, step, user
from support.dialects import texts
from support.proxying import listening, start_proxy
from support.stored import on_disk
from support.tools import ROOT, installed
from windowkeeper import count_tokens

FLAGS = ["--listen", "0", "--allow-host", "windowkeeper", "--require-token"]
NAMES = [f"chat{number}" for number in range(6)]


@contextmanager
def nginx(folder, ports):
    program = installed("nginx/usr/sbin/nginx", "nginx.sh")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/proxy.md").read_text("utf-8"), re.S)[1]
    site = re.sub(r"10\.0\.0\.(\d):8484", lambda m: f"127.0.0.1:{ports[int(m[1]) - 1]}", site)
    site = site.replace("listen 8080", f"listen 127.0.0.1:{port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    places = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {places} {site} }}"
    )
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            while not (folder / "pid").exists():  # it is written once nginx listens
                assert process.poll() is None
                time.sleep(0.01)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def test_conversations_outlive_their_proxy(tmp_path, upstream):
    homes = [tmp_path / f"home{number}" for number in range(3)]
    histories = {name: [user(f"Weigh the crates of {name}.")] for name in NAMES}

    def take_step(name):
        """Returns the home that its markers lead to, if it has any."""
        histories[name] += step("weigh", lines(f"{name}_crate{len(histories[name])}"))
        body, headers = {"messages": histories[name]}, {"x-windowkeeper-conversation": name}
        assert client.post("/v1/chat/completions", json=body, headers=headers).status_code == 200
        window = upstream.received[-1].body["messages"]
        assert providers.faults("openai-chat", window) == []
        assert count_tokens(texts(window)) < 2200
        for span in spans(texts(window)):
            assert f"{name}_crate" in on_disk(span)
            call = {"name": "read_elided", "arguments": {"path": span}, "request": body}
            read = client.post("/v1/windowkeeper/tools/openai-chat", json=call, headers=headers)
            assert read.json()["text"] == on_disk(span)
        return next((home for home in homes if str(home) in texts(window)), None)

    with ExitStack() as stack:
        flags = [upstream.url, *FLAGS, "--budget-tokens", "2000"]
        started = [start_proxy(*flags, home=home, WINDOWKEEPER_TOKEN="shared") for home in homes]
        for process in started:
            stack.callback(process.kill)
        proxies = [stack.enter_context(listening(process)) for process in started]
        url = stack.enter_context(nginx(tmp_path, [proxy.port for proxy in proxies]))
        client = httpx2.Client(base_url=url, headers={"x-windowkeeper-token": "shared"}, timeout=60)
        assert httpx2.get(f"{proxies[0].url}/v1/models").status_code == 401
        before = [{name: take_step(name) for name in NAMES} for _ in range(4)][-1]
        dead = before[NAMES[0]]
        proxies[homes.index(dead)].kill()
        proxies[homes.index(dead)].wait()
        dead.rename(tmp_path / "gone with its machine")
        after = [{name: take_step(name) for name in NAMES} for _ in range(2)][-1]
    assert set(after.values()) <= set(homes) - {dead}
    assert all(after[name] == home for name, home in before.items() if home != dead)
