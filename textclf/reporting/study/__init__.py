"""The tables and figures that a study's YAML can ask for. docs/studies.md lists them."""
