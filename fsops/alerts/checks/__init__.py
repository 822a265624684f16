"""The checks that a comparison is put to."""
