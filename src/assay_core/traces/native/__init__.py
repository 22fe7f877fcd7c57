"""The formats of Assay and of upstream."""
