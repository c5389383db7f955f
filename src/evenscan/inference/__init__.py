"""Torch-free prediction. Bundled in model packages, so its imports are relative."""
