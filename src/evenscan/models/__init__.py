"""Classifier architectures and pretrained weights."""
