"""Imports point one way: doors, then the API, then the ledger and the window, then the leaves."""

import ast
import re
import subprocess
import sys

import windowkeeper
from support.tools import ROOT

# What each part may import of the library. `keeper.py` stands above them all.
LEAVES = {"errors", "tokens", "tuning", "options"}
CORE = {*LEAVES, "calls", "elide", "formats", "window"}
STORED = {*CORE, "strategies", "hosts", "ledger"}
MAY_IMPORT = {
    **dict.fromkeys(["errors", "tokens", "tuning", "home"], frozenset()),
    "options": {"errors"},
    "calls": LEAVES,
    "elide": LEAVES,
    "formats": LEAVES,
    "hosts": {"formats"},
    "window": CORE,
    "strategies": CORE,
    "ledger": {*CORE, "hosts"},
    "step": STORED,
    "recall": {*STORED, "keeper"},  # the model's tool is bound to a keeper
    "transcripts": {*STORED, "step"},
    "wire": {*STORED, "step", "recall", "keeper"},
    "accounts": {*STORED, "step", "recall", "transcripts"},
}
PURE = {"calls", "elide", "formats", "window", "strategies", "hosts"}
IMPURE = {"datetime", "os", "pathlib", "random", "shutil", "socket", "subprocess", "time"}
MCP = {"mcp", "mcp_types", "windowkeeper_mcp"}


def imports_under(folder):
    """Each file's dotted name, with the dotted name of all that it imports."""
    found = {}
    for file in (ROOT / folder).rglob("*.py"):
        name = ".".join(file.relative_to(ROOT / folder).with_suffix("").parts)
        found[name] = set()
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                found[name] |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def layer(name):
    """A library file's or folder's name, or else that of the package."""
    package, _, rest = name.partition(".")
    return rest.partition(".")[0] if package == "windowkeeper" else package


def offences(folder, is_offence):
    found = imports_under(folder)
    assert found
    return [(a, b) for a, imported in found.items() for b in imported if is_offence(a, b)]


def test_lower_layers_know_nothing_of_higher_ones():
    def climbs(importer, imported):
        own = layer(importer)
        is_ours = imported.partition(".")[0] == "windowkeeper"
        return is_ours and own in MAY_IMPORT and layer(imported) not in {own, *MAY_IMPORT[own]}

    assert offences("store", climbs) == []


def test_doors_import_only_public_names():
    public = {f"windowkeeper.{name}" for name in windowkeeper.__all__}

    def is_private(_, imported):
        return imported.partition(".")[0] == "windowkeeper" and imported not in public

    assert offences("server", is_private) == []


def test_doors_reach_into_nothing_private():
    reached = [
        (file.name, ast.unparse(node))
        for file in (ROOT / "server").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and re.match("_[^_]", node.attr)
        and ast.unparse(node.value) != "self"
    ]
    assert reached == []


def test_a_keeper_shows_doors_nothing_of_its_store(keeper):
    assert {name for name in vars(keeper) if not name.startswith("_")} == {"home", "config"}


def test_the_pure_layers_have_no_files_and_no_clock():
    assert offences("store", lambda a, b: layer(a) in PURE and layer(b) in IMPURE) == []


def test_only_the_ledger_touches_sqlite():
    def is_stray(importer, imported):
        return layer(imported) in ("sqlite3", "sqlite_utils") and layer(importer) != "ledger"

    assert offences("store", is_stray) + offences("server", is_stray) == []


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    return {name.partition(".")[0] for name in output.splitlines()[-1].split()}


def test_the_library_loads_nothing_of_mcp():
    assert offences("store", lambda _, imported: layer(imported) in MCP) == []
    loaded = loaded_by("from windowkeeper import *; WindowKeeper().list_conversations()")
    assert "sqlite3" in loaded
    assert not loaded & MCP


def test_help_loads_nothing_heavy():
    loaded = loaded_by(
        "from windowkeeper_mcp.main import main; main(['--help'], standalone_mode=0)"
    )
    assert not loaded & {"mcp", "pydantic", "rich", "sqlite3", "toktok"}
