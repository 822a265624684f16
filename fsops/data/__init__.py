"""Arrow values, the roles of columns, the label, samples, and rows kept on disk."""
