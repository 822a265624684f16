"""Statistics of plain arrays. Nothing here knows of features or windows."""
