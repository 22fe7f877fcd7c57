"""Optional dependencies, and the error for a provider that cannot be set up."""

from importlib.util import find_spec

from assay_core.safety.diagnostics import AssayError


def setup_error(message: str, fix: str) -> AssayError:
    return AssayError.of("E_PROVIDER_SETUP", message, fix=fix)


def require_extra(extra: str, *modules: str) -> None:
    """Raise `AssayError` unless these modules are installed. None of them is imported."""
    for module in modules:
        if find_spec(module) is None:
            raise setup_error(
                f"the `{extra}` provider needs the module `{module}`, which is not installed",
                f"add the extra: in Assay's source folder, run `pip install '.[{extra}]'`",
            )
