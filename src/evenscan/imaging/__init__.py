"""Decoding of image files to grayscale arrays. Bundled in model packages: imports are relative."""
