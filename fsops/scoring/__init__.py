"""Bins, counts and every statistic. No source, history or server is touched here."""
