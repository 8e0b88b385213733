"""The options that override a model's decision rule."""

import argparse
from typing import Any

from textclf.base.errors import SettingError


def add_rule_options(parser: argparse.ArgumentParser, ranks: bool = True) -> None:
    """Add --positive, --precision and --recall; and for a command that `ranks`, --top-k."""
    group = parser.add_argument_group("in place of the model's own decision rule")
    group.add_argument(
        "--positive",
        metavar="CLASS",
        help="the class that the goal is for; none drops the saved rule",
    )
    group.add_argument(
        "--precision", type=float, help="such as 0.95; with no class, abstain on less reliable rows"
    )
    group.add_argument("--recall", type=float, help="such as 0.95, of the positive class")
    if ranks:
        group.add_argument(
            "--top-k", type=int, default=1, metavar="K", help="also the K most probable classes"
        )


def rule_overrides(options: argparse.Namespace) -> dict[str, Any]:
    """These options, as the keywords of `Predictor.policy`."""
    if options.top_k < 1:
        raise SettingError(f"--top-k must be at least 1, not {options.top_k}.")
    return {"positive": options.positive, "precision": options.precision, "recall": options.recall}
