"""Views of what `explain` and `coverage` return."""
