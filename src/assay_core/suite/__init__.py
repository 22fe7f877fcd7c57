"""From `eval.yaml` to a `Suite`."""
