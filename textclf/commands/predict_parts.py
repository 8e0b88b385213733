"""Predictions for a table in parts: one file for each, so that a run can be taken up again."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from textclf.base.errors import DataError, NoRowsError, SettingError
from textclf.base.files import output_file
from textclf.base.jobs import Pool, check_cancelled, in_order
from textclf.base.progress import progress
from textclf.commands.predict import Labeller
from textclf.data.corpus import Layout
from textclf.data.tables.parts import Shard, files_of, folder_of
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import RawTable, ReadOptions, Wanted
from textclf.data.writing.writers import WRITERS, write_tables
from textclf.inference.format.codec import encode
from textclf.inference.predictor import Predictor
from textclf.rules.goal import Goal

MANIFEST = "_textclf.json"  # readers of a folder of parts skip a name that starts with _
_COMPRESSED = ".gz", ".bz2", ".xz", ".zst", ".zip"


@dataclass(frozen=True, eq=False)
class Labelling:
    """All that decides a part's predictions. It is sent to each worker once."""

    model: Predictor
    layout: Layout
    reading: ReadOptions
    goal: Goal | None  # in place of the model's
    top_k: int

    def labeller(self) -> Labeller:
        rule = self.model.rule_for(self.goal or self.model.goal)
        return Labeller(self.model, self.layout, self.reading, rule, self.top_k)

    def digest(self) -> str:
        tree, arrays = encode(self.model)
        options = self.layout, self.reading, self.goal and vars(self.goal), self.top_k
        digest = hashlib.sha256(f"{json.dumps(tree)}{options}".encode())
        for array in arrays.values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class PartsReport:
    """Of the parts that were written now."""

    n_written: int
    n_done_before: int
    tally: Counter[str]
    notes: list[str]


def predict_parts(
    labelling: Labelling, given: str, folder: Path, kind: str | None, pool: Pool
) -> PartsReport:
    """Write each part's predictions under its own name in `folder`, unless they are there."""
    outputs = _outputs(Path(given).expanduser(), folder, kind)
    _claim(
        folder,
        {"input": str(Path(given).expanduser().resolve()), "to": kind, "model": labelling.digest()},
    )
    missing = {
        s: path
        for s, path in outputs.items()
        if not path.exists() or _changed(s.path) > _changed(path)
    }
    shared, tally, notes = pool.send(labelling), Counter[str](), dict[str, None]()
    with progress("Predicting", len(missing)) as advance:
        calls = ((shared, shard, path) for shard, path in missing.items())
        for of_part, its_notes in in_order(pool, _predict_part, calls):
            tally.update(of_part)
            notes |= dict.fromkeys(its_notes)
            advance(1)
    return PartsReport(len(missing), len(outputs) - len(missing), tally, list(notes))


def _outputs(path: Path, folder: Path, kind: str | None) -> dict[Shard, Path]:
    """The paths are absolute, since a worker has another current folder."""
    files, root = files_of(path) or [path] * path.is_file(), folder_of(path).absolute()
    if not files:
        raise DataError(f"No file matches {path}.")
    if folder.resolve() == root.resolve() or (
        path.is_dir() and root.resolve() in folder.resolve().parents
    ):
        raise SettingError(
            f"The output would lie among the input's parts. Name a folder outside {root}."
        )
    outputs = {}
    for file in files:
        name = file.absolute().relative_to(root)
        name = name.with_suffix("") if name.suffix.lower() in _COMPRESSED else name
        own = name.suffix.lower().lstrip(".")
        name = name.with_suffix(f".{kind or (own if own in WRITERS else 'csv')}")
        outputs[Shard(root, file.absolute())] = folder.absolute() / name
    if len(set(outputs.values())) < len(outputs):
        raise SettingError(f"Two parts of {path} differ only in their endings. Rename one.")
    return outputs


def _claim(folder: Path, manifest: dict[str, str | None]) -> None:
    """Refuse a folder that holds anything but the same job's parts."""
    path, text = folder / MANIFEST, json.dumps(manifest, indent=1).encode()
    if path.is_file() and path.read_bytes() == text:
        return
    if folder.exists() and any(not inner.name.startswith(".") for inner in folder.iterdir()):
        what = "predictions of another model, input or options" if path.is_file() else "other files"
        raise SettingError(f"{folder} holds {what}. Name another folder, or empty this one.")
    with output_file(path) as out:
        out.write(text)


def _changed(path: Path) -> int:
    return path.stat().st_mtime_ns


def _predict_part(labelling: Labelling, shard: Shard, path: Path) -> tuple[Counter[str], list[str]]:
    labeller, layout = labelling.labeller(), labelling.layout

    def tables() -> Iterator[RawTable]:
        for table in read_tables(shard, Wanted.of(layout.text, layout.features), labelling.reading):
            check_cancelled()
            yield table

    try:
        write_tables(labeller.label(tables()), path, path.suffix.lstrip("."))
    except NoRowsError:  # as Spark leaves for an empty partition
        return Counter({"empty parts, skipped": 1}), []
    return labeller.tally, [*labeller.notes, *filter(None, [labeller.drift_warning()])]
