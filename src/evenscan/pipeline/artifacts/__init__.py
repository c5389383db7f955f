"""Typed loaders and savers for the files that stages exchange.

There is one module per artifact, so that a stage's code fingerprint covers only what it uses.
"""
