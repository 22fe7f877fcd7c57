"""The machinery of a run: pairing, judging, statuses, baselines and events."""
