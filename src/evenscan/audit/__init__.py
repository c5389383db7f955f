"""Shortcut probes, subgroup metrics and label issues."""
