"""Tool-call policies: the loader, the rules and the monitor that steps them."""
