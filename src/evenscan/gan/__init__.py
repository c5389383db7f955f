"""Generative adversarial networks and synthetic image pools."""
