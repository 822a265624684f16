"""Breaks: changes that data does not make by itself. Nothing here knows of labels, history or settings."""
