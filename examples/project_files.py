"""The one tool that the example agents have of their own: reading the current folder."""

from pathlib import Path

SYSTEM = "Answer questions about the project in the current folder. Read its files first."
DESCRIPTION = "Read a file of the project, or list a folder such as `.`."
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


def read_file(path: str) -> str:
    root, target = Path.cwd().resolve(), Path(path).resolve()
    if not target.is_relative_to(root) or is_hidden(target.relative_to(root)):
        return f"Error: {path} is hidden or outside the project"
    try:
        if target.is_dir():
            return "\n".join(sorted(entry.name for entry in target.iterdir()))
        return target.read_text("utf-8", errors="replace")
    except OSError as error:
        return f"Error: {error}"


def is_hidden(path: Path) -> bool:
    """Keeps files such as .env from going to the provider."""
    return any(name.startswith(".") for name in path.parts)
