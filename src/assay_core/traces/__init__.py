"""Trace readers: one module per format, all ending in `Episode`."""
