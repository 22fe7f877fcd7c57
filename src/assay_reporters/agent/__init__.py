"""The agent JSONL report: its writer, `gate` and `convert`."""
