"""What an optimizer minimises: a loss and a penalty, on a design matrix."""
