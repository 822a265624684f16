"""What leaves fsops for people: MLflow runs, the report and notifications."""
