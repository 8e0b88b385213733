"""Optuna proposes the trials, and prunes them fold by fold."""

import json
import time
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import optuna

from textclf.base.errors import IncompatibleError, SettingError
from textclf.base.progress import progress
from textclf.config.plan import Search, Skipped
from textclf.driver.ledger import SweepLedger
from textclf.driver.naming import name_of
from textclf.driver.recording import settings_record
from textclf.driver.run_log import RunLog
from textclf.driver.trials import candidates_of, log_fits
from textclf.experiment.fits import TrialFits
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import PipelineTrial, Trial
from textclf.metrics.scores import oriented
from textclf.splits.folds import REFIT
from textclf.tracking.records import PRUNED, RunRecord

# Trials are proposed in batches of a fixed size, so that the search is the same on any machine.
_BATCH = 4
_UNPRUNED_TRIALS = 8


@dataclass(eq=False)
class _Proposal:
    asked: optuna.Trial
    trial: PipelineTrial
    fits: TrialFits
    scores: list[float] = field(default_factory=list)  # of each fold, as pruning saw them
    pruned: bool = False


def search(runner: TrialRunner, log: RunLog, ledger: SweepLedger, settings: Search) -> None:
    """Run trials from the space until the budget is spent, and add them to the ledger."""
    base = log.plan.trials[0]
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
    deadline = log.began + (settings.seconds or np.inf)
    with progress("Searching", settings.trials) as advance:
        for done in count(0, _BATCH):
            size = _BATCH if settings.trials is None else min(_BATCH, settings.trials - done)
            if size <= 0 or (done and time.time() > deadline):
                return
            _Batch(runner, log, ledger, settings, study).run(size)
            advance(size)


@dataclass(eq=False)
class _Batch:
    runner: TrialRunner
    log: RunLog
    ledger: SweepLedger
    settings: Search
    study: optuna.Study

    def run(self, size: int) -> None:
        proposals = [p for p in (self._propose() for _ in range(size)) if p is not None]
        new: dict[PipelineTrial, _Proposal] = {}
        for proposal in proposals:
            key = proposal.trial.key
            if key not in self.ledger.finished and key not in self.ledger.trials:
                new[proposal.trial] = proposal
            self.ledger.trials.setdefault(key, proposal.trial)
        for fold in [*self.log.plan.trials[0].fold_numbers, REFIT]:
            alive = [p.trial for p in new.values() if not (p.pruned or p.fits.error)]
            for fits in self.runner.fit(alive, [fold], more_to_come=True):
                self._advance(new[fits.trial], fits, fold)
        for proposal in new.values():
            self._log(proposal)
        for proposal in proposals:
            self._tell(proposal)

    def _propose(self) -> _Proposal | None:
        plan, space, asked = self.log.plan, self.settings.space, self.study.ask()
        overrides = dict(plan.trials[0].overrides)
        try:
            # Groups come first, since their choices decide which other settings exist.
            overrides |= {key: _suggest(asked, key, space[key]) for key in space if "." not in key}
            chosen = _pipeline(plan.builder.trial(overrides))
            for key in [key for key in space if "." in key]:
                is_open = key.startswith("model.") and chosen.learner.model.takes_any_setting
                if key in chosen.params or is_open:
                    overrides[key] = _suggest(asked, key, space[key])
            trial = _pipeline(plan.builder.trial(overrides))
            trial.check_against(self.runner.corpora.corpus(trial))
        except IncompatibleError as error:
            settings = " ".join(f"{key}={overrides[key]}" for key in space if key in overrides)
            self.ledger.skipped.append(Skipped(settings, str(error)))
            self.study.tell(asked, state=optuna.trial.TrialState.FAIL)
            return None
        return _Proposal(asked, trial, TrialFits(trial))

    def _advance(self, proposal: _Proposal, fits: TrialFits, fold: int) -> None:
        fits.splits = proposal.fits.splits | fits.splits
        proposal.fits = fits
        if fits.error is not None or fold == REFIT:
            return
        folds = self.runner.corpora.folds(fits.trial)
        scoring = fits.trial.scoring(folds)
        # One fold's score on its own is enough to steer a search, and is never reported.
        alone, _ = replace(scoring, weights=None).score([{fold: fits.splits[fold].logits}])
        metric = scoring.calibration.metric
        proposal.scores.append(oriented(metric, alone.values[metric]))
        proposal.asked.report(float(np.mean(proposal.scores)), fold)
        proposal.pruned = fold < len(fits.trial.fold_numbers) - 1 and proposal.asked.should_prune()

    def _log(self, proposal: _Proposal) -> None:
        log, ledger, trial = self.log, self.ledger, proposal.trial
        name = name_of(trial, list(self.settings.space))
        steps = {"search_scores": json.dumps(proposal.scores)}
        if not proposal.pruned:
            twins = self.runner.fit(candidates_of(self.runner, trial)[1:], more_to_come=True)
            logged = log_fits(self.runner, log, [proposal.fits, *twins], name, ledger.parent)
            log.write(logged.run, RunRecord(tags=steps))
            ledger.add(logged)
            return
        # Scores from some of the folds must not stand beside those from all.
        run = log.start(name, trial.key, ledger.parent, kind=PRUNED)
        tags = {**steps, PRUNED: f"after fold {len(proposal.scores)}", "stop_reason": PRUNED}
        record = settings_record(trial, self.runner.corpora.corpus(trial), log.plan.command(trial))
        log.write(run, replace(record, tags=record.tags | tags))
        log.end(run)
        ledger.finished[trial.key] = run

    def _tell(self, proposal: _Proposal) -> None:
        """Tell Optuna what was logged, so that a resumed search takes the same course."""
        states, run = optuna.trial.TrialState, self.ledger.finished.get(proposal.trial.key)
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


def _pipeline(trial: Trial) -> PipelineTrial:
    if not isinstance(trial, PipelineTrial):
        raise IncompatibleError("model=auto is a search of its own. Run it without sweep=search.")
    return trial


def _suggest(asked: optuna.Trial, key: str, values: Any) -> Any:
    if isinstance(values, list):
        return values[asked.suggest_categorical(key, list(range(len(values))))]
    low, high, log = values["low"], values["high"], bool(values.get("log"))
    if isinstance(low, int) and isinstance(high, int):
        return asked.suggest_int(key, low, high, log=log)
    return float(f"{asked.suggest_float(key, low, high, log=log):.4g}")
