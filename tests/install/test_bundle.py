import json
import sys
import tomllib

from support.tools import ROOT


def test_the_bundle_is_valid_and_serves_the_tools(account):
    account.add_real_hosts()
    bundle = account.run(sys.executable, ROOT / "bundle/build.py", account.project).strip()
    folder = account.project / "unpacked"

    account.run("mcpb", "unpack", bundle, folder)
    assert "passes" in account.run("mcpb", "validate", folder / "manifest.json")
    assert "dependency-groups" not in tomllib.loads((folder / "pyproject.toml").read_text())

    # The bundle's own sources, on the dependencies that are here already.
    entry_point = json.loads((folder / "manifest.json").read_text())["server"]["entry_point"]
    env = {"PYTHONPATH": f"{folder / 'store'}:{folder / 'server'}"}
    server = {"command": sys.executable, "args": [str(folder / entry_point)], "env": env}
    account.write(".cursor/mcp.json", json.dumps({"mcpServers": {"windowkeeper": server}}))
    (probe,) = json.loads(account.windowkeeper("doctor", "cursor", "--json"))["servers"]
    assert "read_elided" in probe["tools"]
