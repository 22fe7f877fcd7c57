"""CI workflows, and where they install Assay from."""

import json
import re
from collections.abc import Sequence
from importlib.metadata import distribution
from urllib.parse import urlsplit

from assay_core.commands.init.detection import Detected
from assay_core.commands.init.text import is_writable, template
from assay_core.parsing.yaml_writer import inline

WORKFLOWS = {"github": ".github/workflows/assay.yml", "gitlab": ".gitlab-ci.yml"}


def workflow(ci: str, suites: Sequence[str], source: str | None, detected: Detected) -> str:
    if detected.language == "node":
        record = "npm ci && node your-agent.js"
    elif "requirements.txt" in detected.files:
        record = "python -m pip install -r requirements.txt && python your_agent.py"
    else:
        record = "python -m pip install . && " * ("pyproject.toml" in detected.files) + "python your_agent.py"
    return template(f"templates/{ci}.yml", source=inline(source or ""), suites=inline(suites), record=record)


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
