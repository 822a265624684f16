"""Bins, and the counting of rows under them."""
