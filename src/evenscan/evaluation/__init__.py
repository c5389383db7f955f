"""Metrics, calibration, decision thresholds and statistical comparisons of models."""
