"""A sweep: a parent run with a child for each trial. It is resumed if it ran before."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from textclf.base.errors import IncompatibleError
from textclf.base.provenance import code_digest, digest_of
from textclf.comparison.boards import Board, Entry, Influences, rank
from textclf.config.plan import Skipped
from textclf.driver.candidates import pipelines_of
from textclf.driver.ledger import SweepLedger
from textclf.driver.naming import data_name, logged_params, names_of, ranking_name
from textclf.driver.run_log import Run, RunLog
from textclf.driver.trials import fit_alone, run_trials
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import AutoTrial, PipelineTrial, Trial
from textclf.metrics.intervals import Z_95
from textclf.reporting.page import Block
from textclf.reporting.render.tables import to_csv
from textclf.reporting.sweeps import leaderboard, sweep_page
from textclf.reporting.sweeps.learning_curves import ends_of_curves
from textclf.reporting.verdict import for_terminal
from textclf.tracking.errors import TrackingError
from textclf.tracking.records import (
    ADVICE,
    DATA_NAME,
    KEY,
    NAME,
    OUTCOME,
    PRUNED,
    SWEEP,
    WINNER,
    RunRecord,
)
from textclf.tracking.tracker import Call

_ROWS_PRINTED = 20


class Sweep:
    """Runs a plan's trials under one parent run, ranks them, and publishes the winner."""

    def __init__(self, runner: TrialRunner, log: RunLog, keep_trials: bool) -> None:
        self.runner, self.log, self.plan = runner, log, log.plan
        self.boards: list[Board] = []
        self.winner: TrialResult | None = None
        self.winning_trial: Trial | None = None
        self._earlier_seconds = 0.0  # worked before it was resumed
        self._names, skipped = self._runnable()
        parent, finished = self._open(list(self._names))
        self.ledger = SweepLedger(log, parent, skipped, keep_trials)
        self.ledger.adopt(finished)

    def run(self, run_launched: Callable[[str, int], None]) -> None:
        """`run_launched` runs one trial, by its parent's id and its number, in another process."""
        if self.plan.search is not None:
            from textclf.driver.search import search  # imports Optuna

            search(self.runner, self.log, self.ledger, self.plan.search)
        else:
            self._run_listed(run_launched)
        self._conclude()

    def _run_listed(self, run_launched: Callable[[str, int], None]) -> None:
        ledger, parent = self.ledger, self.ledger.parent
        ledger.trials = {trial.key: trial for trial in self._names}
        if self.plan.launcher is not None:
            waiting = self._waiting()
            numbers = [number for number, trial in enumerate(self.plan.trials) if trial in waiting]
            self.plan.launcher.run(partial(run_launched, parent.id), numbers)
            ledger.adopt(self.log.tracker.ask("finished_children", parent.handle))
        for logged in run_trials(self.runner, self.log, self._waiting(), parent):
            ledger.add(logged)

    def _waiting(self) -> dict[Trial, str]:
        finished = self.ledger.finished
        return {trial: name for trial, name in self._names.items() if trial.key not in finished}

    def _runnable(self) -> tuple[dict[Trial, str], list[Skipped]]:
        """The trials that suit their data, with their names; and the others."""
        names, skipped = names_of(self.plan.trials), list(self.plan.skipped)
        for trial in self.plan.trials:
            try:
                trial.check_against(self.runner.corpora.corpus(trial))
            except IncompatibleError as error:
                skipped.append(Skipped(names.pop(trial), str(error)))
                if not names:
                    raise
        return names, skipped

    def _open(self, trials: list[Trial]) -> tuple[Run, list[Entry]]:
        """The parent run, and the trials that it finished before."""
        log, plan, key = self.log, self.plan, self._key(trials)
        name = f"sweep: {log.sweep_title} on {', '.join(dict.fromkeys(map(data_name, trials)))}"
        # A search with a larger budget goes on from a smaller one.
        budget = plan.search.trials if plan.search else None
        earlier = log.tracker.ask("resume", key, budget) if plan.tracking.resume else None
        if earlier is not None:
            resumed, finished = earlier
            count = len({entry.tags[KEY] for entry in finished})
            log.say(
                [
                    f"Resuming: {count} trials are already finished "
                    "(tracking.resume=false starts afresh)."
                ]
            )
            self._earlier_seconds = resumed.metrics.get("time/total", sum(e.cost for e in finished))
            parent = Run(resumed.run_id, plan.tracking.name or resumed.name)
            log.write(parent, RunRecord(tags=plan.tracking.run_tags | {NAME: parent.name}))
            return parent, finished
        parent = log.start(name, key, kind=SWEEP, began=log.began)
        first, *others = map(logged_params, trials)
        searched = plan.search.space if plan.search else {}
        shared = {
            setting: value
            for setting, value in first.items()
            if setting not in searched and all(other.get(setting) == value for other in others)
        }
        data = ranking_name(trials[0], self.runner.corpora.corpus(trials[0]))
        log.write(parent, RunRecord({**shared, "sweep": str(plan.sweep)}, tags={DATA_NAME: data}))
        return parent, []

    def _key(self, trials: list[Trial]) -> str:
        """Equal for sweeps whose trials can stand for each other's."""
        plan, on_data = self.plan, []
        for trial in trials:
            folds = self.runner.corpora.folds(trial)
            on_data.append((trial.key, folds.digest, folds.corpus.digest))
        space = [plan.search.space, plan.search.prune] if plan.search else None
        # These can change under unchanged settings: an encoder, and the parts of a portfolio.
        pipelines = {trial.learner: trial for trial in trials if isinstance(trial, PipelineTrial)}
        revisions = {
            learner.vectorizer.revision_used(self.runner.context(trial))
            for learner, trial in pipelines.items()
        }
        candidates = [one.key for trial in trials for one in pipelines_of(plan.builder, trial)]
        inputs = code_digest(), sorted(revisions), sorted(candidates)
        return digest_of([sorted(on_data), space, plan.tracking.save_all, inputs])

    def _ask(self, call: Call, *arguments: Any) -> Any:
        """None once tracking has failed: the sweep still ends, and its results are rescued."""
        try:
            return self.log.tracker.ask(call, *arguments)
        except TrackingError:
            return None

    def _read_influences(self, entry: Entry) -> Influences | None:
        kept = self.ledger.influences.get(entry.tags[KEY])
        return kept or self._ask("influences", entry.run_id)

    def _conclude(self) -> None:
        log, ledger = self.log, self.ledger
        entries = [ledger.finished[key].entry for key in ledger.trials if key in ledger.finished]
        ranked = [entry for entry in entries if PRUNED not in entry.tags]
        self.boards = rank(ranked, None, self._read_influences)
        for board in self.boards:
            log.say(["", *leaderboard.board_blocks(board, _ROWS_PRINTED)])
        if notes := _notes(ledger, entries):
            log.say(["", *notes])
        choices = list(map(self._choice, self.boards))
        titles = map(sweep_page.winners_title, self.boards)
        saved = [self._publish_winner(*winner) for winner in zip(choices, titles, strict=True)]
        record = self._parent_record(choices, len(entries), notes)
        log.write(ledger.parent, record)
        log.end(
            ledger.parent, "FAILED" if ledger.failures else "FINISHED", record.metrics["time/total"]
        )
        if saved:
            log.deliver(ledger.parent, saved[0])

    def _choice(self, board: Board) -> Board:
        """The runs that the winner is chosen from. Of learning curves, those with the most rows."""
        if not (ends := ends_of_curves(board)):
            return board
        runs = [run for entry in ends for run in entry.by_seed or [entry]]
        return rank(runs, board.metric, self._read_influences)[0]

    def _parent_record(self, choices: list[Board], n_trials: int, notes: list[Block]) -> RunRecord:
        parent = self.ledger.parent
        diverged = [
            run.entry for run in self.ledger.failures if run.tags["stop_reason"] == "diverged"
        ]
        curves = {
            run_id: self._ask("curves", run_id, ["train/loss", "val/loss"]) or {}
            for run_id in sweep_page.curves_wanted(self.boards, diverged)
        }
        experiment_id, _ = self._ask("named_experiment") or ("", "")
        runs = f"#/experiments/{experiment_id}/runs"
        record = RunRecord(
            metrics={
                "time/total": self._earlier_seconds + time.time() - self.log.began,
                "sweep/trials": n_trials,
                "sweep/failed": len(self.ledger.failures),
                "sweep/skipped": len(self.ledger.skipped),
            },
            tags=self.log.description(
                sweep_page.description(self.boards, choices, runs, parent.id)
            ),
            texts={"leaderboard.csv": to_csv(leaderboard.export_table(self.boards))},
            page=sweep_page.sweep_page(parent.name, self.boards, diverged, curves, notes),
        )
        if self.ledger.failures:
            record.tags[OUTCOME] = f"{len(self.ledger.failures):,} failed"
        if len(choices) == 1:
            record.metrics.update(_scores_of(choices[0]))
            record.tags[WINNER] = choices[0].best.run_id
        return record

    def _publish_winner(self, board: Board, title: str) -> Path | None:
        best, ledger = board.best, self.ledger
        trial, run = ledger.trials[best.tags[KEY]], ledger.finished[best.tags[KEY]]
        is_published = self._ask("has_model", run.handle)
        if isinstance(trial, AutoTrial):
            tried = {"model.candidates": run.tags["candidates"].split(",")}
            trial = self.plan.builder.trial(trial.overrides | tried)
        leader, result = ledger.leaders.get(best.tags["folds_digest"], (None, None))
        if leader is not run:  # another process finished it, and kept no model
            is_needed = self.plan.output or not is_published
            result = fit_alone(self.runner, self.plan.builder, trial) if is_needed else None
        self.winning_trial = self.winning_trial or trial
        self.winner = self.winner or result
        self.log.say(["", f"{title}: {best.name}"])
        if result is None:
            return None
        self.log.say(for_terminal(result, board))
        self.log.suggest(result)
        return self.log.save(result)[0] if is_published else self.log.publish(run, result, board)


def _notes(ledger: SweepLedger, entries: list[Entry]) -> list[Block]:
    """What the leaderboard does not show: the trials that are missing from it, and why."""
    notes: list[Block] = [f"Skipped {skip.settings}: {skip.reason}" for skip in ledger.skipped]
    pruned = sum(PRUNED in entry.tags for entry in entries)
    unscored = sum("cv/accuracy" not in entry.metrics for entry in entries) - pruned
    if pruned:
        notes.append(f"{pruned} trials were pruned before their last fold.")
    if unscored:
        notes.append(
            f"{unscored} trials have no cross-validation, so they are not ranked. "
            "Their test scores are in MLflow."
        )
    unfinished = defaultdict(list)
    for entry in entries:
        if ADVICE in entry.tags:
            unfinished[entry.tags[ADVICE]].append(entry.name)
    for advice, names in unfinished.items():
        which = names[0] if len(names) == 1 else f"{len(names)} trials, such as {names[0]},"
        notes.append(f"WARNING: {which} did not converge. {advice}.")
    return [*notes, *(f"FAILED {run.name}: {run.tags['error']}" for run in ledger.failures)]


def _scores_of(board: Board) -> dict[str, float]:
    """A sweep's own scores: the winner's, with those of CV allowing for the choice."""
    scores = {k: v for k, v in board.best.metrics.items() if k.startswith(("cv/", "test/"))}
    scores |= {f"cv/{name}": estimate.value for name, estimate in board.expected.items()}
    estimate = board.expected.get(board.metric)
    if estimate is not None:
        scores["sweep/optimism"] = abs(board.best.score(board.metric) - estimate.value)
        scores["sweep/margin"] = Z_95 * estimate.error
    return scores
