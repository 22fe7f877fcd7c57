"""Each parsing library, wrapped once with its limits."""
