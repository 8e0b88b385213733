"""The report of `textclf drift`."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from textclf.inference.predictor import Predictor
from textclf.monitoring.drift import Check, DriftProfile, Tally
from textclf.monitoring.judging import Drift
from textclf.monitoring.monitor import Monitor
from textclf.reporting.page import Block, Figure, Page, Panel, Section, Series, Shown, Table

_LISTED, _BARS, _TERMS_NAMED, _EXCERPT = 20, 12, 10, 300


@dataclass(frozen=True, eq=False)
class DriftReport:
    """The page's first section is the summary."""

    has_drifted: bool
    verdict: str
    rows: int
    checks: list[Check]
    page: Page


def drift_report(model: Predictor, source: str, sample: Monitor, drift: Drift) -> DriftReport:
    """The verdict, and what is behind it."""
    found, checks, drifted = sample.tally, drift.checks, drift.drifted
    assert model.drift_profile is not None and found is not None
    verdict = f"No drift: these {sample.rows:,} texts are like the training texts."
    advice = "Labels can change while texts do not, so only labelled rows can tell the accuracy."
    if drifted:
        verdict = f"Drift: these {sample.rows:,} texts differ from the training texts."
        advice = (
            "The confidence and any rule's precision may not hold on them. Label a sample, and run "
            "`textclf evaluate` to learn the accuracy."
        )
    if found.blank:
        verdict += f" Blank texts: {found.blank:,}. The other checks leave those out."
    rows = [[term, Shown(before, ".2%"), Shown(now, ".2%")] for term, before, now in drift.terms]
    terms = Table(["term", "of training texts", "of these texts"], rows, "terms", _LISTED)
    summary: list[Block] = [verdict, _checks_table(checks), advice]
    if drifted and terms.rows:
        summary.append(f"New terms: {', '.join(row[0] for row in terms.rows[:_TERMS_NAMED])}.")
    on_sample = (
        f", among a sample of {len(sample.texts):,}" if len(sample.texts) < found.rows else ""
    )
    counted = f"The shares of these texts are of {drift.texts_counted:,}"
    if drift.texts_counted < len(sample.texts):
        counted += ", since copies count once, here as in training"
    sections = [
        Section("Verdict", summary),
        Section(
            "New terms",
            [
                f"Words that are far more common than in training{on_sample}: {len(terms.rows):,}.",
                *([f"{counted}."] if terms.rows else []),
                terms,
            ],
        ),
        Section(
            "Least familiar rows",
            [f"The rows least like the training texts{on_sample}.", _examples(model, sample)],
        ),
        Section("Class mix", _class_mix(model, model.drift_profile, found)),
        Section("Lengths", [_lengths(model.drift_profile, found)]),
    ]
    return DriftReport(
        bool(drifted), verdict, sample.rows, checks, Page(f"Drift of {source}", sections)
    )


def _checks_table(checks: list[Check]) -> Table:
    rows = []
    for check in checks:
        pattern = ".1%" if check.name.endswith("share") else ".3f"
        shown = Shown(check.expected, pattern), Shown(check.found, pattern)
        rows.append([check.name, *shown, "DRIFTED" if check.has_drifted else "ok"])
    return Table(["check", "expected", "found", "verdict"], rows)


def _examples(model: Predictor, sample: Monitor) -> Table:
    assert model.familiarity is not None
    familiarity = model.familiarity.of(sample.scores)
    rows = [
        [str(sample.numbers[k]), Shown(familiarity[k], ".4f"), sample.texts[k][:_EXCERPT]]
        for k in np.argsort(familiarity, kind="stable")[: 5 * _LISTED]
    ]
    return Table(["row", "familiarity", "text"], rows, "examples", _LISTED)


def _class_mix(model: Predictor, profile: DriftProfile, found: Tally) -> list[Block]:
    before, now = (100 * part.labels / max(part.rows, 1) for part in (profile.expected, found))
    order = np.argsort(-np.abs(now - before), kind="stable")
    names, drawn = [model.classes[k] for k in order], order[:_BARS]
    bars = [
        Series(title, names[:_BARS], shares[drawn])
        for title, shares in (("expected", before), ("found", now))
    ]
    title = "The classes that changed most" if len(order) > _BARS else ""
    rows = [
        [name, Shown(before[k] / 100, ".2%"), Shown(now[k] / 100, ".2%")]
        for name, k in zip(names, order, strict=True)
    ]
    return [
        f"The model's own labels, on the {found.rows:,} texts that are not blank and on held-out "
        "training texts.",
        Figure("classes", [Panel(title, "% of texts", "", bars, "rows")]),
        Table(["class", "expected", "found"], rows, "classes", _LISTED),
    ]


def _lengths(profile: DriftProfile, found: Tally) -> Figure:
    edges = profile.length_edges.tolist()
    names = [f"{low}-{high - 1}" if high > low + 1 else str(low) for low, high in pairwise(edges)]
    parts = {"expected": profile.expected, "found": found}
    bars = [
        Series(title, [*names, f"{edges[-1]}+"], 100 * part.lengths / max(part.rows, 1))
        for title, part in parts.items()
    ]
    return Figure("lengths", [Panel("", "words", "% of texts", bars, "bars")])
