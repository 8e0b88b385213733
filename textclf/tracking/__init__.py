"""Results to MLflow, and back. The only user of MLflow."""
