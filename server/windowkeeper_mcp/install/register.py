"""What `install` and `uninstall` change in a host's list of servers. Each returns what it did."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.metadata import files
from pathlib import Path, PureWindowsPath
from typing import Any

from windowkeeper import InputError, find_home
from windowkeeper_mcp.install.config_file import ConfigFile
from windowkeeper_mcp.install.layouts import Entry, delete_unless_commented
from windowkeeper_mcp.install.settings import NAME
from windowkeeper_mcp.install.table import Host

HOME = "WINDOWKEEPER_HOME"


def own_command() -> Path:
    """This installation's script. `python -m` would import from the folder that a host is in."""
    for file in files(NAME) or []:
        if file.name in (NAME, f"{NAME}.exe"):
            return Path(os.path.normpath(str(file.locate())))
    raise InputError("this installation has no `windowkeeper` script to register")


def entries(config: ConfigFile, host: Host) -> dict[str, Any]:
    return {name: host.layout.read(entry) for name, entry in config.servers().items()}


def registered_home(config: ConfigFile, host: Host) -> Path:
    """The store that the host's windowkeeper uses."""
    entry = entries(config, host).get(NAME, {})
    return find_home(entry.get("env", {}).get(HOME) if is_stdio(entry) else None)


def register(config: ConfigFile, host: Host, wrap: bool) -> list[str]:
    command = str(own_command())
    env = {
        name: os.path.normpath(Path(os.environ[name]).expanduser().absolute())
        for name in host.variables
        if os.environ.get(name)
    }
    done = [*_register_server(config, host, command, env), *host.settings.add(config)]
    # Markers work only if every entry writes to the home that the server reads.
    home = entries(config, host)[NAME].get("env", {}).get(HOME)
    for name, entry in entries(config, host).items():
        if wrap and wrappable(entry):
            if _is_command_line(entry):
                done.append(f"Left {name} unwrapped: move the arguments in `command` to `args`.")
                continue
            front = [command, "wrap", "--name", name, *host.wrap, "--"]
            host.layout.put_behind(config.document, [config.key, name], entry, front)
            done.append(f"Wrapped {name}.")
        elif not is_wrapped(entry):
            continue
        moves_default = entry.get("env", {}).keys() & {"HOME", "USERPROFILE"}
        store = home or (moves_default and str(find_home()))
        _update(config, host, name, command, {HOME: store} if store else {})
    return done


def unregister(config: ConfigFile, host: Host) -> list[str]:
    done = list(host.settings.remove(config, registered_home(config, host)))
    for name, entry in entries(config, host).items():
        if name == NAME and not is_stdio(entry):
            done.append(f"Left {NAME}, which is not a local command.")
        elif name == NAME:
            config.document.delete([config.key, name])
            done.append(f"Removed {NAME}.")
        elif is_wrapped(entry):
            _unwrap(config, host, name, entry)
            done.append(f"Unwrapped {name}.")
        elif is_stdio(entry) and _runs_us(entry):
            done.append(f"Left {name}, which runs {NAME} but was not written by `install`.")
    return done


def is_stdio(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("command"), str)
        and isinstance(entry.get("args", []), list)
        and isinstance(entry.get("env", {}), dict)
        and entry.get("type", "stdio") == "stdio"
    )


def wrappable(entry: Any) -> bool:
    return is_stdio(entry) and not _runs_us(entry)


def _register_server(
    config: ConfigFile, host: Host, command: str, env: dict[str, str]
) -> Iterator[str]:
    entry = entries(config, host).get(NAME, {})
    if is_stdio(entry):
        # The user's own options and settings stay, but not a launcher such as `uvx windowkeeper`.
        args = entry.get("args", [])
        wanted = args[args.index("serve") :] if "serve" in args else list(host.serve)
        if args != wanted:
            host.layout.set_args(config.document, [config.key, NAME], entry, wanted)
        _update(config, host, NAME, command, env)
        if config.changed:
            yield f"Updated {NAME}."
        return
    if entry:  # such as the address of a team's server
        raise InputError(
            f"{config.path} was left alone: its `{NAME}` is not a local command. Rename that "
            "entry, and run this again"
        )
    if host.adder and (program := shutil.which(host.adder[0])):
        options = [f"--env={name}={value}" for name, value in env.items()]
        adding = [program, *host.adder[1:], NAME, *options, "--", command, *host.serve]
        _run_on_copy(config, adding, host.folder_variable, host.config().name)
    else:
        entry = {**host.fields, **host.layout.written(command, host.serve)}
        entry |= {host.layout.env: env} if env else {}
        if config.key in config.document.value():
            config.document.set([config.key, NAME], entry)
        else:
            config.document.set([config.key], {NAME: entry})
    yield f"Registered {NAME}."


def _run_on_copy(config: ConfigFile, command: list[str], variable: str, name: str) -> None:
    """The host's command edits a copy, so that the diff, backup and write are as for any host."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, name)
        copy.write_text(config.document.text, "utf-8")
        run = subprocess.run(
            command,
            env=os.environ | {variable: folder},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        config.load(copy.read_text("utf-8"))
    if NAME not in config.servers():
        said = run.stderr.replace(str(copy), str(config.path)).strip()
        raise InputError(f"{command[0]} did not add {NAME}, so {config.path} is as it was: {said}")


def _update(config: ConfigFile, host: Host, name: str, command: str, env: dict[str, str]) -> None:
    entry, keys = entries(config, host)[name], [config.key, name]
    if entry["command"] != command:
        host.layout.set_command(config.document, keys, command)
    if env and "env" not in entry:
        config.document.set([*keys, host.layout.env], env)
        return
    for variable, value in env.items():
        if entry["env"].get(variable) != value:
            config.document.set([*keys, host.layout.env, variable], value)


def _runs_us(entry: Entry) -> bool:
    args = entry.get("args", [])
    launched = any(word in args for word in (NAME, "windowkeeper_mcp"))
    return _is_our_script(entry) or (launched and ("serve" in args or "wrap" in args))


def _is_our_script(entry: Entry) -> bool:
    return PureWindowsPath(entry["command"]).stem == NAME  # it splits at either slash


def is_wrapped(entry: Any) -> bool:
    if not is_stdio(entry) or not _is_our_script(entry):
        return False
    args = entry.get("args", [])
    return args[:2] == ["wrap", "--name"] and "--" in args[3:-1]


def _is_command_line(entry: Entry) -> bool:
    """Some hosts take a whole line as `command`. How they split it is theirs to say."""
    program, space, _ = entry["command"].partition(" ")
    if not space or shutil.which(entry["command"]):
        return False
    return not entry.get("args") or bool(shutil.which(program))


def _unwrap(config: ConfigFile, host: Host, name: str, entry: Entry) -> None:
    place, document = [config.key, name], config.document
    host.layout.take_from_behind(document, place, entry, entry["args"].index("--", 3) + 1)
    if HOME in (env := entry.get("env", {})):
        document.delete([*place, host.layout.env, HOME])
        if len(env) == 1:
            delete_unless_commented(document, [*place, host.layout.env])
