"""Choosing a subset of the features from rows in memory. Nothing here reads or writes."""
