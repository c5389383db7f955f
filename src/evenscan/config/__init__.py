"""The schema of params.yaml, its validation and I/O, and the recipes."""
