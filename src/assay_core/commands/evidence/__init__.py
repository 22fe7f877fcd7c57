"""Verifying and linting the evidence bundles that upstream Assay writes."""
