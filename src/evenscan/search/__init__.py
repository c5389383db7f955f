"""Hyperparameter optimization: search spaces, strategies and successive halving."""
