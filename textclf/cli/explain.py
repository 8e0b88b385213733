"""Show the terms that decided a text; with no text, each class's top terms."""

import argparse

from textclf.api.loading import load
from textclf.base.errors import SettingError, suggest
from textclf.cli.terminal.output import say
from textclf.data.corpus import Layout
from textclf.inference.explanation import class_index
from textclf.reporting.page import Shown, Table


def main(arguments: list[str]) -> int:
    """Run `textclf explain`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf explain", description=__doc__)
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument("text", nargs="?")
    parser.add_argument(
        "--column",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a cell of the row, for a model that reads other columns; repeat it for each",
    )
    parser.add_argument("--label", help="this class, not the most probable one or all")
    parser.add_argument("--top", type=int, default=10, help="how many terms (default: 10)")
    options = parser.parse_intermixed_args(arguments)
    if options.top < 1:
        raise SettingError(f"--top must be at least 1, not {options.top}.")
    model = load(options.model)
    if options.text is None and not options.column:
        only = options.label and model.classes[class_index(model.classes, options.label)]
        for label, terms in model.top_terms(options.top).items():
            if only == label or (only is None and terms):
                say([f"{label}: {', '.join(term for term, _ in terms)}"])
        return 0
    given = _row(model.layout, options.text, options.column)
    explanation = model.explain(given, options.label)
    shown, others = explanation.terms[: options.top], explanation.terms[options.top :]
    if others:
        shown.append((f"({len(others)} other terms)", sum(value for _, value in others)))
    parts = [*shown, ("(intercept)", explanation.base), ("= score", explanation.score)]
    unknown = "" if explanation.terms else " The model knows none of the text's terms."
    rows = [
        [term, Shown(value, "+.1e" if 0 < abs(value) < 1e-4 else "+.4f")] for term, value in parts
    ]
    answer = f"{explanation.label}, with probability {explanation.probability:.3f}."
    if model.layout.order:
        (row,) = model.predict_table([given]).itertuples()
        low, predicted, high = (
            f"{v:.4g}" if isinstance(v, float) else v for v in (row.low, row.prediction, row.high)
        )
        answer = (
            f"{predicted}, and 90% likely from {low} to {high}. A curve maps the score to that."
        )
    table = Table(["term", "contribution"], rows)
    say(
        [
            answer + unknown,
            "",
            table,
        ]
    )
    if explanation.nearest:
        nearest = [
            [row, Shown(cosine, ".2f")] for row, cosine in explanation.nearest[: options.top]
        ]
        say(["", Table(["nearest training rows", "similarity"], nearest)])
    return 0


def _row(layout: Layout, text: str | None, cells: list[str]) -> str | dict[str, str]:
    """The text stands for the last text field. A column that is not given is missing."""
    names = [*map(str, layout.text), *(str(column.name) for column in layout.features)]
    row = dict.fromkeys(names, "") | {str(layout.text[-1]): text or ""}
    for name, _, value in (cell.partition("=") for cell in cells):
        if name not in row:
            raise SettingError(f"The model reads no column {name!r}. {suggest(name, names)}")
        row[name] = value
    return row if len(row) > 1 or cells else str(text)
