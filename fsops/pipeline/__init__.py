"""The stages of a run: score, alert, select, publish."""
