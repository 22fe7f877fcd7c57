"""Importing code that the user named on the command line. A suite or a trace never names any."""

import os
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from assay_core.model.finding import content_key


def import_source(source: str, *, again: bool = False) -> ModuleType:
    """A module by its name, or a file by a path that ends in `.py`. With `again`, a file is run anew."""
    _make_importable(os.getcwd())
    if not source.endswith(".py"):
        return import_module(source)
    path = Path(source).resolve()
    # Under its own stem, a file such as `json.py` would replace the module of that name.
    name = f"assay_file_{content_key(str(path))}"
    if name in sys.modules and not again:
        return sys.modules[name]
    spec = spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    _make_importable(str(path.parent))
    # Dataclasses and pickle look a class's module up by name.
    sys.modules[name] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _make_importable(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)
