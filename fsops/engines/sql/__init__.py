"""Counting and sampling inside a database."""
