"""Project paths, stage artifacts, code fingerprints and resumable stage execution."""
