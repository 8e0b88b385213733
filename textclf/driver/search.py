"""Optuna proposes the trials, and prunes them fold by fold."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna

from textclf.base.errors import IncompatibleError, SettingError
from textclf.base.progress import progress
from textclf.driver.recording import settings_record
from textclf.driver.request import Search, Skipped
from textclf.driver.session import Session
from textclf.driver.trials import conclude, name_of
from textclf.evaluation import scoring
from textclf.evaluation.folds import REFIT
from textclf.evaluation.metrics import oriented
from textclf.experiment.lab import Fits
from textclf.experiment.trial import Trial
from textclf.tracking.records import PRUNED, Record

if TYPE_CHECKING:
    from textclf.driver.sweep import Sweep

# Trials are proposed in batches of a fixed size, so that the search is the same on any machine.
_BATCH = 4
_UNPRUNED_TRIALS = 8


@dataclass(eq=False)
class _Proposal:
    asked: optuna.Trial
    trial: Trial
    fits: Fits
    scores: list[float] = field(default_factory=list)  # of each fold, as pruning saw them
    pruned: bool = False


def search(session: Session, settings: Search, sweep: Sweep) -> None:
    base = session.request.trials[0]
    if not base.fold_numbers:
        raise SettingError(
            "A search chooses by cross-validation, so it needs cv.folds of 2 or more."
        )
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(
        seed=base.evaluation.seed, n_startup_trials=_UNPRUNED_TRIALS
    )
    pruner = (
        optuna.pruners.MedianPruner(_UNPRUNED_TRIALS, 1)
        if settings.prune
        else optuna.pruners.NopPruner()
    )
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    session.lab.kept_encodings = session.lab.kept_features = _BATCH
    deadline = session.began + (settings.seconds or np.inf)
    with progress("Searching", settings.trials) as advance:
        for done in count(0, _BATCH):
            size = _BATCH if settings.trials is None else min(_BATCH, settings.trials - done)
            if size <= 0 or (done and time.time() > deadline):
                return
            _Batch(session, settings, sweep, study).run(size)
            advance(size)


@dataclass(eq=False)
class _Batch:
    session: Session
    settings: Search
    sweep: Sweep
    study: optuna.Study

    def run(self, size: int) -> None:
        proposals = [p for p in (self._propose() for _ in range(size)) if p is not None]
        new: dict[Trial, _Proposal] = {}
        for proposal in proposals:
            key = proposal.trial.key
            if key not in self.sweep.finished and key not in self.sweep.trials:
                new[proposal.trial] = proposal
            self.sweep.trials.setdefault(key, proposal.trial)
        for fold in [*self.session.request.trials[0].fold_numbers, REFIT]:
            alive = [trial for trial, own in new.items() if not (own.pruned or own.fits.error)]
            for fits in self.session.lab.fit(alive, [fold]):
                self._advance(new[fits.trial], fits, fold)
        for proposal in new.values():
            self._log(proposal)
        for proposal in proposals:
            self._tell(proposal)

    def _propose(self) -> _Proposal | None:
        request, asked = self.session.request, self.study.ask()
        overrides = dict(request.trials[0].overrides)
        space = self.settings.space
        try:
            # Groups come first, since their choices decide which other settings exist.
            overrides |= {key: _suggest(asked, key, space[key]) for key in space if "." not in key}
            chosen = request.derive(overrides)
            # A scikit-learn model takes any parameter.
            present, is_foreign = chosen.params, hasattr(chosen.model, "estimator")
            overrides |= {
                key: _suggest(asked, key, space[key])
                for key in space
                if "." in key and (key in present or (is_foreign and key.startswith("model.")))
            }
            trial = request.derive(overrides)
            trial.check_against(self.session.lab.material(trial).corpus)
        except IncompatibleError as error:
            self.sweep.skipped.append(
                Skipped(
                    " ".join(f"{k}={overrides[k]}" for k in space if k in overrides), str(error)
                )
            )
            self.study.tell(asked, state=optuna.trial.TrialState.FAIL)
            return None
        return _Proposal(asked, trial, Fits(trial))

    def _advance(self, proposal: _Proposal, fits: Fits, fold: int) -> None:
        fits.splits = proposal.fits.splits | fits.splits
        proposal.fits = fits
        if fits.error is not None or fold == REFIT:
            return
        material = self.session.lab.material(fits.trial)
        metric = fits.trial.evaluation.metric_for(material.corpus)
        score = scoring.quick_score(
            material.folds(fits.trial),
            fold,
            fits.splits[fold].logits,
            fits.trial.calibration_rule,
            metric,
        )
        proposal.scores.append(oriented(metric, score))
        proposal.asked.report(float(np.mean(proposal.scores)), fold)
        proposal.pruned = fold < len(fits.trial.fold_numbers) - 1 and proposal.asked.should_prune()

    def _log(self, proposal: _Proposal) -> None:
        session, trial = self.session, proposal.trial
        name, steps = (
            name_of(trial, list(self.settings.space)),
            {"search_scores": json.dumps(proposal.scores)},
        )
        if not proposal.pruned:
            ended = conclude(session, proposal.fits, name, self.sweep.parent)
            session.log(ended.run, Record(tags=steps))
            self.sweep.take(ended)
            return
        # Scores from some of the folds must not stand beside those from all.
        run = session.start(name, trial.key, self.sweep.parent, kind=PRUNED)
        tags = {**steps, PRUNED: f"after fold {len(proposal.scores)}", "stop_reason": PRUNED}
        session.log(run, replace(settings_record(trial, session.request.command(trial)), tags=tags))
        session.end(run)
        self.sweep.finished[trial.key] = run

    def _tell(self, proposal: _Proposal) -> None:
        """From what was logged, so that a resumed search takes the same course."""
        states, run = optuna.trial.TrialState, self.sweep.finished.get(proposal.trial.key)
        if run is None:
            self.study.tell(proposal.asked, state=states.FAIL)
            return
        scores = json.loads(run.tags["search_scores"])
        for fold in range(len(proposal.scores), len(scores)):
            proposal.asked.report(float(np.mean(scores[: fold + 1])), fold)
        if PRUNED in run.tags:
            self.study.tell(proposal.asked, state=states.PRUNED)
        else:
            metric = run.tags["metric"]
            self.study.tell(proposal.asked, oriented(metric, run.metrics[f"cv/{metric}"]))


def _suggest(asked: optuna.Trial, key: str, values: Any) -> Any:
    if isinstance(values, list):
        return values[asked.suggest_categorical(key, list(range(len(values))))]
    low, high, log = values["low"], values["high"], bool(values.get("log"))
    if isinstance(low, int) and isinstance(high, int):
        return asked.suggest_int(key, low, high, log=log)
    return float(f"{asked.suggest_float(key, low, high, log=log):.4g}")
