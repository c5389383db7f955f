"""Readers that list the labeled files of a data source."""
