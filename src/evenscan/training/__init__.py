"""Classifier training."""
