"""Assay's implementation. The public names are in `assay_core.api`; users import them from `assay`."""

__version__ = "0.1.0"
