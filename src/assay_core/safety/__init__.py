"""Masking, limits and file output: what keeps Assay from leaking or destroying anything."""
