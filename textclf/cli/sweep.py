"""`textclf sweep`, and sweep.py: `train` with -m."""

from textclf.cli import train


def main(arguments: list[str]) -> int:
    """Run `textclf sweep`, and return its exit code."""
    return train.main(arguments, sweeping=True)
