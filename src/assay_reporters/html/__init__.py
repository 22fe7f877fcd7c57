"""The self-contained HTML page, for a run and for an explanation."""
