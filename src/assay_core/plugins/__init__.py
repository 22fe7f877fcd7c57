"""The plugin manager, and the events that it carries to reporters."""
