"""The audit of a labelled file. Each section starts with its finding, in one sentence."""

from itertools import pairwise
from typing import Any, cast

import numpy as np

from textclf.base.arrays import Array
from textclf.data.labels.votes import is_unanimous
from textclf.evaluation.label_errors import suspects
from textclf.evaluation.scored import Scored
from textclf.reporting.data_summary import describe_data
from textclf.reporting.page import Block, Figure, Page, Panel, Section, Series, Shown, Table
from textclf.reporting.run_page import label_text
from textclf.splits.giveaways import giveaways_in
from textclf.splits.overlap import Overlap

_SHOWN, _BARS, _EXCERPT = 25, 20, 1000
_RARE = 5  # rows


class Audit:
    """The findings of `textclf audit`, as a page."""

    def __init__(self, overlap: Overlap, scored: Scored | None) -> None:
        self.overlap, self.corpus, self.scored = overlap, overlap.corpus, scored
        self.train = self.corpus.class_targets.slice(0, self.corpus.n_train)
        self.repeats = _sets_of(overlap.repeats[: self.corpus.n_train])
        self._has_votes = self.train.shares is not None

    def page(self) -> Page:
        """The findings, then a section for each. What needs a decision comes first."""
        checks = {
            "Likely mislabelled": self._suspects(by_agreed=True),
            "Voters disagreed": self._suspects(by_agreed=False) if self._has_votes else [],
            "Conflicting labels": self._conflicts(),
            "Train and test overlap": self._overlap(),
            "Terms that give the label away": self._giveaways(),
            "Duplicates": self._duplicates(),
            "Near-duplicates": self._near_duplicates(),
            "Class balance": self._balance(),
            "Lengths": self._lengths(),
            "Rows": self._rows(),
        }
        sections = [Section(title, blocks) for title, blocks in checks.items() if blocks]
        findings = Table(["check", "finding"], [[s.title, s.blocks[0]] for s in sections])
        return Page(f"Audit of {self.corpus.name}", [Section("Findings", [findings]), *sections])

    def _number(self, row: int) -> str:
        return f"{'test ' if row >= self.corpus.n_train else ''}{self.corpus.row_numbers[row]}"

    def _label(self, row: int) -> str:
        return ", ".join(self.corpus.labels[k] for k in self.corpus.targets.of_row(row))

    def _text(self, row: int) -> str:
        return self.corpus.texts[row][:_EXCERPT]

    def _rows(self) -> list[Block]:
        rows = self.corpus.dropped_rows()
        return describe_data(self.overlap) + _listed(["part", "row", "reason"], rows, "dropped")

    def _balance(self) -> list[Block]:
        sizes, names = self.train.counts(), self.corpus.classes
        order = np.argsort(-sizes, kind="stable")
        most, least = order[0], order[-1]
        finding = (
            f"From {sizes[most]:,} rows ({names[most]}) down to {sizes[least]:,} ({names[least]})."
        )
        if rare := np.count_nonzero(sizes < _RARE):
            finding += f" Classes with under {_RARE} rows: {rare:,}."
        ends = order if len(order) <= _BARS else np.r_[order[: _BARS // 2], order[-_BARS // 2 :]]
        bars = Series("", [names[k] for k in ends], sizes[ends])
        title = "The largest and smallest classes" if len(ends) < len(order) else ""
        rows = [[names[k], int(sizes[k]), Shown(sizes[k] / len(self.train), ".3f")] for k in order]
        figure = Figure("balance", [Panel(title, "rows", "", [bars], "rows")])
        return [finding, figure, *_listed(["class", "rows", "share"], rows, "classes")]

    def _lengths(self) -> list[Block]:
        lengths = np.diff(self.overlap.counter.words().offsets)[: len(self.train)] - 1
        median, longest = int(np.median(lengths)), int(lengths.max())
        finding = f"{lengths.min():,} to {longest:,} tokens, with a median of {median:,}."
        if wordless := np.count_nonzero(lengths == 0):
            finding += f" Texts with no word at all: {wordless:,}."
        edges = np.unique(np.geomspace(1, longest + 2, 14).astype(int) - 1)
        names = [
            f"{low}-{high - 1}" if high > low + 1 else str(low) for low, high in pairwise(edges)
        ]
        bars = Series("", names, np.histogram(lengths, edges)[0])
        return [finding, Figure("lengths", [Panel("", "tokens", "rows", [bars], "bars")])]

    def _sets(self, sets: list[Array], name: str) -> list[Block]:
        rows = [
            [
                len(copies),
                " ".join(map(self._number, copies)),
                " | ".join(dict.fromkeys(map(self._label, copies))),
                self._text(copies[0]),
            ]
            for copies in sets
        ]
        return _listed(["copies", "rows", "labels", "text"], rows, name)

    def _duplicates(self) -> list[Block]:
        extra = sum(map(len, self.repeats)) - len(self.repeats)
        finding = f"Rows that repeat another, apart from case and punctuation: {extra:,}."
        return [finding, *self._sets(self.repeats, "duplicates")]

    def _conflicts(self) -> list[Block]:
        sets = [rows for rows in self.repeats if len(set(map(self._label, rows))) > 1]
        return [
            f"Texts that appear under different labels: {len(sets):,}.",
            *self._sets(sets, "conflicts"),
        ]

    def _near_duplicates(self) -> list[Block]:
        pairs = self.overlap.all_near_copies()
        rows = [
            [
                Shown(self._similarity(*pair)),
                *(part(row) for part in (self._number, self._label, self._text) for row in pair),
            ]
            for pair in pairs.tolist()
        ]
        rows.sort(key=lambda row: -row[0])  # type: ignore[operator]
        finding = f"Pairs of texts of which one nearly copies the other: {len(rows):,}."
        if across := np.count_nonzero((pairs >= self.corpus.n_train).sum(axis=1) == 1):
            finding += f" Between training and test: {across:,}."
        header = ["similarity", "row", "other row", "label", "other label", "text", "other text"]
        return [finding, *_listed(header, rows, "near-duplicates")]

    def _similarity(self, *rows: int) -> float:
        """The share of their words that both have (Jaccard's)."""
        tokens = self.overlap.counter.words()
        first, second = (
            set(tokens.ids[tokens.offsets[row] : tokens.offsets[row + 1] - 1].tolist())
            for row in rows
        )
        return len(first & second) / len(first | second)

    def _overlap(self) -> list[Block]:
        if not self.corpus.n_test:
            return []
        shared = self.corpus.test_rows[self.overlap.repeated_in_test]
        rows = [
            [
                str(self.corpus.row_numbers[row]),
                self._number(twin),
                self._label(row),
                self._label(twin),
                self._text(row),
            ]
            for row in shared.tolist()
            for twin in [self.overlap.repeats[row]]
        ]
        header = ["test row", "training row", "test label", "training label", "text"]
        return [
            f"Test rows whose text is also in training: {len(rows):,}.",
            *_listed(header, rows, "overlap"),
        ]

    def _giveaways(self) -> list[Block]:
        found = giveaways_in(self.overlap.counter, self.train)
        rows = [
            [
                one.term,
                self.corpus.classes[one.label],
                Shown(one.recall, ".2f"),
                Shown(one.precision, ".2f"),
            ]
            for one in found
        ]
        finding = (
            f"Terms that are in most rows of one class and almost nowhere else: {len(rows):,}."
        )
        if rows:
            finding += " Check that new texts will have them too."
        return [finding, *_listed(["term", "class", "of its rows", "precision"], rows, "giveaways")]

    def _suspects(self, by_agreed: bool) -> list[Block]:
        """Rows on which the voters agreed, as they do if there is only one; or the others."""
        if (scored := self.scored) is None:
            return ["There are too few different texts to cross-validate."]
        places, likelihoods = suspects(scored, self.corpus.task)
        if scored.labels.shares is not None:
            is_wanted = is_unanimous(scored.labels.shares[places]) == by_agreed
            places, likelihoods = places[is_wanted], likelihoods[is_wanted]
        predicted = scored.predicted
        rows = [
            [
                self._number(scored.rows[place]),
                self._label(scored.rows[place]),
                label_text(predicted.of_row(place), self.corpus.labels),
                likelihood,
                self._text(scored.rows[place]),
            ]
            for place, likelihood in zip(places.tolist(), likelihoods.tolist(), strict=True)
        ]
        finding = (
            f"Rows that a model trained on the others is confident are mislabelled: "
            f"{len(rows):,}, the surest first."
        )
        header = ["row", "label", "suggested", "probability of the label", "text"]
        if by_agreed:
            finding += " All voters agreed on these." * self._has_votes
            return [finding, *_listed(header, rows, "suspects")]
        n_disputed = np.count_nonzero(~is_unanimous(cast(Array, self.train.shares)))
        finding = (
            f"Rows on which the voters disagreed: {n_disputed:,}. They may be unclear, and not "
            f"wrong. On {len(rows):,}, the model confidently gives another label than the majority."
        )
        return [finding, *_listed(header, rows, "disputed")]


def _sets_of(repeats: Array) -> list[Array]:
    """The sets of rows that share a text, largest first."""
    rows = np.flatnonzero(np.bincount(repeats)[repeats] > 1)
    rows = rows[np.argsort(repeats[rows], kind="stable")]
    sets = np.split(rows, np.flatnonzero(np.diff(repeats[rows])) + 1) if len(rows) else []
    return sorted(sets, key=len, reverse=True)


def _listed(header: list[str], rows: list[Any], name: str) -> list[Block]:
    """An empty table is not shown, and is still written, over that of an earlier audit."""
    return [Table(header, rows, name, _SHOWN)]
