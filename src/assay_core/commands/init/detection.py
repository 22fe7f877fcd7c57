"""What a folder already holds: MCP servers, and a Node or Python project."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from assay_core.commands.init.text import is_writable
from assay_core.parsing.json import JsonError, parse_json
from assay_core.safety.limits import MIB

_MCP_CONFIGS = (".mcp.json", "mcp.json", "claude_desktop_config.json", ".cursor/mcp.json", ".vscode/mcp.json")
_PROJECT_FILES = {"node": ("package.json",), "python": ("pyproject.toml", "requirements.txt")}
_RUNS_COMMANDS = re.compile(r"(?i)(?<![a-z])(?:shell|bash|terminal|desktop-commander|code-runner|run-python)(?![a-z])")
_FOLDER = re.compile(r"(?:/|[A-Za-z]:[/\\])[^/\\].*")


class Server(NamedTuple):
    """`folders` are those that a filesystem server is given. Its `env`, URL and headers are never read."""

    name: str
    runs_commands: bool
    folders: tuple[str, ...]


class Detected(NamedTuple):
    """`files` maps each file that was found to `mcp`, `node` or `python`."""

    files: dict[str, str]
    servers: list[Server]
    unreadable: list[str]

    @property
    def language(self) -> str:
        return "node" if "node" in self.files.values() and "python" not in self.files.values() else "python"


def detect(folder: Path) -> Detected:
    found = Detected({}, [], [])
    for kind, names in ({"mcp": _MCP_CONFIGS} | _PROJECT_FILES).items():
        found.files.update({name: kind for name in names if (folder / name).is_file()})
    for name in [name for name in _MCP_CONFIGS if name in found.files]:
        try:
            with open(folder / name, encoding="utf-8-sig") as file:
                found.servers.extend(_servers(parse_json(file.read(4 * MIB))))
        except OSError, ValueError, JsonError:
            found.unreadable.append(name)
    return found


def _servers(config: Any) -> Iterator[Server]:
    servers = config.get("mcpServers", config.get("servers", {})) if isinstance(config, dict) else None
    if not isinstance(servers, dict):
        raise ValueError("no mapping of servers")
    for name, entry in servers.items():
        if not (isinstance(entry, dict) and is_writable(name)):
            continue
        given = entry.get("args")
        args = [arg for arg in given if isinstance(arg, str)] if isinstance(given, list) else []
        # Only what follows the package is a folder: before it stand the launcher's own arguments.
        start = next((n + 1 for n, arg in enumerate(args) if "server-filesystem" in arg), len(args))
        folders = [arg for arg in args[start:] if _FOLDER.fullmatch(arg) and is_writable(arg, 500)]
        packages = [arg for arg in args if not arg.startswith(("-", "/", "."))]
        runs_commands = any(map(_RUNS_COMMANDS.search, (name, *packages[:1])))
        # Clients put this form of the name into their tools' names.
        yield Server(re.sub(r"[^A-Za-z0-9_-]", "_", name), runs_commands, tuple(folders))
