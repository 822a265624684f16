"""The demo: a year of real flights, and the example DAG to run on it."""
