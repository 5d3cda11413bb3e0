"""Builds the Claude Desktop bundle: `uv run bundle/build.py [FOLDER]`, by default into dist/."""

import json
import sys
import tomllib
import zipfile
from pathlib import Path

import tomlkit

ROOT = Path(__file__).resolve().parents[1]
ENTRY_POINT = "start.py"
START = 'from windowkeeper_mcp.main import main\n\nmain(["serve"])\n'


def manifest(project: dict) -> dict:
    return {
        "manifest_version": "0.4",
        **{key: project[key] for key in ("name", "version", "description", "license")},
        "author": {"name": project["name"]},
        "server": {
            "type": "uv",
            "entry_point": ENTRY_POINT,
            "mcp_config": {
                "command": "uv",
                "args": ["run", "--directory", "${__dirname}", ENTRY_POINT],
            },
        },
        "tools_generated": True,
        "prompts_generated": True,
        "compatibility": {"runtimes": {"python": project["requires-python"]}},
    }


def build(folder: Path) -> Path:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project, hatch = settings["project"], settings["tool"]["hatch"]
    # Without the dev group, which uv would install on the user's machine.
    shipped = {"project": project, "build-system": settings["build-system"]}
    sources = [
        file
        for package in hatch["build"]["targets"]["wheel"]["packages"]
        for file in sorted((ROOT / package).rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    ]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{project['name']}-{project['version']}.mcpb"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest(project), indent=2))
        bundle.writestr("pyproject.toml", tomlkit.dumps(shipped | {"tool": {"hatch": hatch}}))
        bundle.writestr(ENTRY_POINT, START)
        for file in [ROOT / "LICENSE", ROOT / project["readme"], *sources]:
            bundle.write(file, file.relative_to(ROOT))
    return path


if __name__ == "__main__":
    print(build(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist"))
