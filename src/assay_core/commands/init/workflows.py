"""CI workflows, and where they install Assay from."""

import json
import re
import shlex
from collections.abc import Sequence
from importlib.metadata import distribution
from typing import NamedTuple
from urllib.parse import urlsplit

from assay_core.commands.init.detection import Detected
from assay_core.commands.init.text import is_writable, template
from assay_core.parsing.yaml_writer import inline
from assay_core.safety.diagnostics import AssayError

WORKFLOWS = {"github": ".github/workflows/assay.yml", "gitlab": ".gitlab-ci.yml"}
_ANY_INSTALL = "python -m pip install ."


class Agent(NamedTuple):
    """The command that runs the agent, and the folder of its cassettes."""

    command: str
    cassettes: str

    @property
    def flags(self) -> list[str]:
        return [f"--target-cmd={self.command}", f"--cassettes={self.cassettes}"]

    def require_writable(self) -> None:
        # Both CI systems expand `$` before any shell sees it.
        if not all(
            text.strip() and text.isprintable() and "$" not in text and is_writable(text, 1000) for text in self
        ):
            message = "the target command and the cassettes' folder must each be one line, with no `$` or credential"
            raise AssayError.of("E_INVALID_ARGS", message, fix="put the command into a script, and name that")


def workflow(ci: str, suites: Sequence[str], *, source: str | None, detected: Detected, agent: Agent | None) -> str:
    install = _install_command(detected)
    if agent is None:
        program = "node your-agent.js" if detected.language == "node" else "python your_agent.py"
        example = shlex.join(Agent(program, "cassettes").flags)
        steps = template(f"templates/{ci}-no-agent.yml", install=install or _ANY_INSTALL, flags=example)
    else:
        steps = _agent_steps(ci, install, is_node=detected.language == "node")
    return template(
        f"templates/{ci}.yml",
        source=inline(source or ""),
        suites=inline(suites),
        agent_steps=steps,
        agent_flags=" " + shlex.join(agent.flags) if agent else "",
    )


def _install_command(detected: Detected) -> str | None:
    if detected.language == "node":
        return "npm ci"
    if "requirements.txt" in detected.files:
        return "python -m pip install -r requirements.txt"
    return "python -m pip install ." if "pyproject.toml" in detected.files else None


def _agent_steps(ci: str, install: str | None, *, is_node: bool) -> str:
    if install is None:
        return ""
    runtime = template(f"templates/{ci}-node.yml") if is_node else ""
    return runtime + template(f"templates/{ci}-agent.yml", install=install)


def installed_source() -> str | None:
    """The URL that this copy of Assay was installed from, if another machine can use it too."""
    try:
        return source_of(json.loads(distribution("assay-core").read_text("direct_url.json") or ""))
    except ImportError, ValueError:
        return None


def source_of(recorded: object) -> str | None:
    """A pip requirement from a `direct_url.json`, pinned, and without a login."""
    if not isinstance(recorded, dict):
        return None
    url = urlsplit(str(recorded.get("url")))
    # A query is usually a signature: it is a credential, and it expires.
    if url.scheme not in ("https", "ssh") or url.query or url.hostname in (None, "localhost", "127.0.0.1"):
        return None
    user = "git@" if url.scheme == "ssh" and url.username == "git" else ""
    source = f"{url.scheme}://{user}{url.netloc.rpartition('@')[2]}{url.path}"
    fragments = [f"subdirectory={recorded['subdirectory']}"] if "subdirectory" in recorded else []
    vcs, archive = recorded.get("vcs_info"), recorded.get("archive_info")
    if isinstance(vcs, dict):
        source = f"{vcs.get('vcs')}+{source}@{vcs.get('commit_id')}"
    elif isinstance(archive, dict) and (digest := archive.get("hashes", {}).get("sha256")):
        fragments.insert(0, f"sha256={digest}")
    source += "#" + "&".join(fragments) if fragments else ""
    # Both CI systems expand `$` in a variable.
    return source if is_writable(source, 1000) and not re.search(r"[$\s]", source) else None
