"""Ingestion, the image store, duplicate detection, splits and lineage."""
