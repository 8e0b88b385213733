"""Runs trials and logs each as it ends. A single run is one of these with no parent."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from textclf.base.progress import progress
from textclf.driver.auto import AutoModel, AutoSearch
from textclf.driver.recording import logged_params
from textclf.driver.request import Request
from textclf.driver.session import Run, Session
from textclf.evaluation.comparison import varying
from textclf.experiment.lab import Fits, Lab
from textclf.experiment.outcome import Outcome
from textclf.experiment.trial import Trial
from textclf.tracking.records import CANDIDATE, Record


@dataclass(frozen=True, eq=False)
class Ended:
    """The run is logged. If it has an outcome, it is still open for a report and a model."""

    trial: Trial
    run: Run
    outcome: Outcome | None = None
    error: Exception | None = None


def name_of(trial: Trial, keys: Sequence[str]) -> str:
    """By the settings that tell it from the sweep's other trials, if any do."""
    params = logged_params(trial)
    values = {
        key: f"{v:.4g}" if isinstance(v := trial.params.get(key), float) else params.get(key)
        for key in keys
    }
    if own := [
        f"{key.removeprefix('model.').removeprefix('optimizer.')}={v}"
        for key, v in values.items()
        if v is not None
    ]:
        return " ".join(own)
    return f"{params['model']} on {data_name(trial)}"


def data_name(trial: Trial) -> str:
    choice = trial.params["dataset"]
    return Path(trial.params["dataset.path"]).name if choice == "file" else str(choice)


def names_of(trials: Sequence[Trial]) -> dict[Trial, str]:
    keys = varying([logged_params(trial) for trial in trials])
    return {trial: name_of(trial, keys) for trial in trials}


def run_trials(session: Session, names: dict[Trial, str], parent: Run | None) -> Iterator[Ended]:
    plain = [trial for trial in names if not isinstance(trial.model, AutoModel)]
    with progress(
        "Fitting", sum(len(trial.fold_numbers) + 1 for trial in plain), shown=bool(plain)
    ) as advance:
        for fits in session.lab.fit(plain, advance=advance):
            yield conclude(session, fits, names[fits.trial], parent)
    for trial in [trial for trial in names if isinstance(trial.model, AutoModel)]:
        yield _run_auto(session, trial, names[trial], parent)


def fit_alone(lab: Lab, request: Request, trial: Trial) -> Outcome:
    """With nothing logged."""
    if isinstance(trial.model, AutoModel):
        return AutoSearch(lab, request, trial, time.time()).run(survives_interrupt=False)
    (fits,) = lab.fit([trial])
    if fits.error is not None:
        raise fits.error
    return Outcome.of(fits, lab.material(trial))


def _run_auto(session: Session, trial: Trial, name: str, parent: Run | None) -> Ended:
    began = time.time() if parent else session.began
    run = session.start(name, trial.key, parent, began=began)

    def log_candidate(name: str, fits: Fits, outcome: Outcome | None) -> None:
        child = session.start(name, fits.trial.key, run, CANDIDATE)
        if outcome is None:
            assert fits.error is not None
            session.fail(child, fits.trial, fits.error)
        else:
            session.record(child, outcome, brief=True)
            session.end(child)

    try:
        search = AutoSearch(session.lab, session.request, trial, began, log_candidate)
        # In a sweep, Ctrl-C is meant for the sweep.
        outcome = search.run(survives_interrupt=parent is None)
    except Exception as error:
        session.fail(run, trial, error)
        return Ended(trial, run, error=error)
    session.record(run, outcome, time.time() - began)
    session.log(run, Record(tags={"candidates": ",".join(search.tried)}))
    return Ended(trial, run, outcome)


def conclude(session: Session, fits: Fits, name: str, parent: Run | None) -> Ended:
    trial = fits.trial
    spent = sum(sum(fit.seconds.values()) for fit in fits.splits.values())
    run = session.start(
        name, trial.key, parent, began=time.time() - spent if parent else session.began
    )
    if fits.error is not None:
        session.fail(run, trial, fits.error)
        return Ended(trial, run, error=fits.error)
    outcome = Outcome.of(fits, session.lab.material(trial))
    session.record(run, outcome, None if parent else time.time() - session.began)
    return Ended(trial, run, outcome)
