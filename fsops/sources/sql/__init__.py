"""Rows from SQL databases."""
