"""All alerting: the checks, what is usual for a feature, the life of an alert, and its wording."""
