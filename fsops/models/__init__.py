"""Models of the label: how their inputs are encoded, how they are fitted, and how they are scored."""
