"""Check a labelled file for what would mislead a model or its score."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from textclf.api.settings import request_for
from textclf.base.errors import SettingError
from textclf.base.progress import progress
from textclf.cli.file_options import add_file_options, column, spelling_of, text_columns
from textclf.cli.output import say
from textclf.data.files import FileDataset
from textclf.experiment.lab import Lab
from textclf.experiment.outcome import Outcome
from textclf.reporting.audit_page import Audit
from textclf.reporting.html import write_page
from textclf.reporting.page import Table

# Probabilities that are steady under wrong labels come from a strongly penalised model.
_MODEL = {"model.C": 5.0, "optimizer.tol": 3e-3}
_CHARACTER_BYTES = 5_000_000  # past this, words alone are nearly as good and much faster
_FOLDS, _ROWS_PRINTED = 5, 3


@dataclass(frozen=True)
class _AuditedFile(FileDataset):
    prefix = "--"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("textclf audit", description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--test", help="a test file, to check for overlap")
    parser.add_argument("--group", type=column, help="a column whose rows belong together")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the HTML page; its tables go beside it as CSV (default: FILE-audit/audit.html)",
    )
    add_file_options(parser, labelled=True)
    options = parser.parse_args(arguments)
    path = options.output or Path(f"{Path(options.file).stem}-audit")
    if path.suffix.lower() not in (".html", ".htm"):
        if path.suffix.lower() in (".csv", ".xlsx", ".json"):
            raise SettingError(
                f"The output is a page or a folder, not {path}. The tables go beside it as CSV."
            )
        path /= "audit.html"

    settings = {
        **spelling_of(options),
        "path": options.file,
        "test_path": options.test,
        "text": text_columns(options, ("text",)),
        "label": "label" if options.label is None else options.label,
        "group": options.group,
        "label_separator": options.label_separator,
        "keep_label_case": options.keep_label_case,
    }
    request = request_for({"dataset": "file", **{f"dataset.{k}": v for k, v in settings.items()}})
    (base,) = request.trials
    with request.executor.open() as pool:
        lab = Lab(pool)
        lab.adopt(base, corpus := _AuditedFile(**vars(base.dataset)).load())
        material, judged = lab.material(base), None
        vectorizer = "word_char" if len(corpus.texts.data) < _CHARACTER_BYTES else "tfidf"
        trial = request.vary(base, {**_MODEL, "vectorizer": vectorizer, "vectorizer.min_df": 1})
        if material.overlap(trial).training_clusters.units.max() + 1 >= _FOLDS:
            with progress("Cross-validating", _FOLDS) as advance:
                (fits,) = lab.fit([trial], range(_FOLDS), advance)
            if fits.error is not None:
                raise fits.error
            judged = Outcome.of(fits, material).cv
    page = Audit(material.overlap(trial), judged).page()
    write_page(page, path, prefix=f"{path.stem}-")
    for section in page.sections:
        print(section.title)
        tables = [
            b
            for b in section.blocks
            if isinstance(b, Table) and b.rows and b.name not in ("classes", "near-duplicates")
        ]
        sentences = [block for block in section.blocks if isinstance(block, str)]
        say([*sentences, *(replace(table, shown=_ROWS_PRINTED) for table in tables)], indent="  ")
    say(["", f"The page is {path}, with each table beside it as CSV."])
    return 0
