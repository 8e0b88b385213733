"""A saved model, packaged as an MLflow model."""
