"""Templates, and which texts may go into them."""

import re
from importlib.resources import files

from assay_core.safety.masking import has_secret

# YAML allows a key 1,024 characters, and an escape takes up to ten.
_LONGEST_NAME = 100


def template(name: str, /, **values: str) -> str:
    """A data file with each `@name@` filled in. One pass, so a value is never read as a template."""
    text = files(__package__).joinpath(*name.split("/")).read_text(encoding="utf-8")
    return re.sub(r"@([a-z_]+)@", lambda match: values[match[1]], text)


def is_writable(text: str, longest: int = _LONGEST_NAME) -> bool:
    """Whether text from a trace or a config may go into a file: no credential, no lone surrogate."""
    return len(text) <= longest and not re.search("[\ud800-\udfff]", text) and not has_secret(text)
