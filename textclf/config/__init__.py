"""YAML and overrides to trials. The only user of Hydra."""
