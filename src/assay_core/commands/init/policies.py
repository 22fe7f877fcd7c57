"""The packs: ready policies, fitted to the MCP servers that a project has."""

import re
from collections.abc import Iterator, Sequence

from assay_core.commands.init.detection import Server
from assay_core.commands.init.text import template
from assay_core.parsing.yaml_writer import inline

PACKS = {
    "default": "any tool but a shell or an interpreter; files are read only in /app, /data and /workspace",
    "hardened": "four read-only tools and no other; paths only in /app and /data",
    "dev": "the same rules as default",
}
PARENT_SEGMENT = r"(^|[/\\])\.\.([/\\]|$)"


def pack_policy(pack: str, servers: Sequence[Server] = ()) -> str:
    hardened = pack == "hardened"
    folders = ["/app", "/data"]
    if not hardened:
        folders += ["/workspace", *(folder.rstrip("/\\") for server in servers for folder in server.folders)]
    escaped = (re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", folder) for folder in dict.fromkeys(folders))
    denied = [", ".join(map(inline, names)) + "," for names in denied_names()]
    denied += dict.fromkeys(
        f"{inline(f'mcp__{server.name}__*')},  # This MCP server runs commands."
        for server in servers
        if server.runs_commands
    )
    offered = dict.fromkeys(f"mcp__{server.name}__TOOL" for server in servers if not server.runs_commands)
    return template(
        f"packs/{'hardened' if hardened else 'default'}.yaml",
        name=pack,
        denied="\n    ".join(denied),
        offered="".join(f"    # - {name}\n" for name in offered),
        folders=inline(rf"^({'|'.join(escaped)})([/\\]|$)"),
        parent=inline(PARENT_SEGMENT),
    )


def denied_names() -> Iterator[list[str]]:
    """Each name of a shell or an interpreter, in the spellings that agents give it."""
    for line in template("packs/shells.txt").splitlines():
        name, *others = line.split() or ["#"]
        if name.startswith("#"):
            continue
        pascal = name.title().replace("_", "")
        if "_" in name:
            camel = pascal[0].lower() + pascal[1:]
            yield [f"*{name}", f"*{camel}", f"*{pascal}", name.upper(), *others]
        else:
            # One word is part of too many innocent names, so it has no `*`.
            yield [name, pascal, name.upper(), *others]
