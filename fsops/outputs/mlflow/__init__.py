"""One MLflow run for each monitor and window. Only `address` can be imported without loading MLflow."""
