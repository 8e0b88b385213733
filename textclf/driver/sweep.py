"""A parent run with a child for each trial; resumed if it ran before."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textclf.base.errors import IncompatibleError
from textclf.base.provenance import code_digest
from textclf.driver.auto import AutoModel
from textclf.driver.recording import logged_params
from textclf.driver.request import Skipped
from textclf.driver.session import Run, Session
from textclf.driver.trials import Ended, data_name, fit_alone, names_of, run_trials
from textclf.evaluation.comparison import Board, Entry, Influences, rank
from textclf.evaluation.intervals import Z_95
from textclf.evaluation.metrics import oriented
from textclf.experiment.outcome import Outcome
from textclf.experiment.trial import Trial, digest_of
from textclf.reporting import leaderboard, summary
from textclf.reporting.page import Block
from textclf.reporting.tables import to_csv
from textclf.tracking.errors import TrackingError
from textclf.tracking.records import KEY, PRUNED, SWEEP, WINNER, Record

_ROWS_PRINTED, _INFLUENCES_KEPT = 20, 10**6


class Sweep:
    def __init__(self, session: Session, watch: Callable[[Ended], None]) -> None:
        self.session, self.request, self.watch = session, session.request, watch
        self.skipped, self.failures = list(session.request.skipped), list[str]()
        self.finished: dict[str, Run] = {}  # by the trial's key, as is `trials`
        self.trials: dict[str, Trial] = {}
        self.boards: list[Board] = []
        self.winner: Outcome | None = None
        # Only each leader's fits are kept, so memory does not grow with the trials.
        self._leaders: dict[str, tuple[Run, Outcome]] = {}
        # The first few are kept, which spares a small sweep from reading them back.
        self._influences: dict[str, Influences] = {}

    def run(self, run_launched: Callable[[str, int], None]) -> None:
        names = self._runnable()
        self._open(list(names))
        if self.request.search is not None:
            from textclf.driver.search import search  # imports Optuna

            search(self.session, self.request.search, self)
        else:
            if self.request.launch is not None:
                waiting = [
                    n
                    for n, t in enumerate(self.request.trials)
                    if t in names and t.key not in self.finished
                ]
                self.request.launch(partial(run_launched, self.parent.id), waiting)
                self._adopt(self.session.tracker.ask("finished_children", self.parent.handle))
            self.trials = {trial.key: trial for trial in names}
            waiting_names = {t: name for t, name in names.items() if t.key not in self.finished}
            for ended in run_trials(self.session, waiting_names, self.parent):
                self.take(ended)
        self._conclude()

    def take(self, ended: Ended) -> None:
        self.watch(ended)
        outcome, run = ended.outcome, ended.run
        if outcome is None:
            self.failures.append(f"FAILED {run.name}: {run.tags['error']}")
            return
        self.session.end_trial(run, outcome)
        self.finished[ended.trial.key] = run
        if outcome.cv and outcome.refitted:
            if len(self.finished) * len(outcome.cv.rows) < _INFLUENCES_KEPT:
                row_numbers = outcome.material.corpus.row_numbers[outcome.cv.rows]
                influences = Influences(row_numbers, outcome.cv.clusters, outcome.cv.influences)
                self._influences[ended.trial.key] = influences
            leader = self._leaders.get(outcome.folds.digest)
            if leader is None or _merit(outcome) > _merit(leader[1]):
                self._leaders[outcome.folds.digest] = run, outcome

    def _runnable(self) -> dict[Trial, str]:
        names = names_of(self.request.trials)
        for trial in self.request.trials:
            try:
                trial.check_against(self.session.lab.material(trial).corpus)
            except IncompatibleError as error:
                self.skipped.append(Skipped(names.pop(trial), str(error)))
                if not names:
                    raise
        return names

    def _open(self, trials: list[Trial]) -> None:
        session, request = self.session, self.request
        folds = [session.lab.material(trial).folds(trial) for trial in trials]
        data = [(dealt.digest, dealt.corpus.digest) for dealt in folds]
        # A search with a larger budget goes on from a smaller one.
        budget = request.search and request.search.trials
        space = request.search and [request.search.space, request.search.prune]
        wanted = [space, request.tracking.save_all, code_digest(), self._indirect_inputs(trials)]
        key = digest_of([sorted(zip((t.key for t in trials), data, strict=True)), wanted])
        name = f"{request.sweep} on {', '.join(dict.fromkeys(map(data_name, trials)))}"
        if earlier := request.tracking.resume and session.tracker.ask("resume", key, budget):
            self.parent = Run(earlier[0], name)
            self._adopt(earlier[1])
            session.say(
                [
                    f"Resuming: {len(self.finished)} trials are already finished "
                    "(tracking.resume=false starts afresh)."
                ]
            )
            return
        self.parent = session.start(name, key, kind=SWEEP, began=session.began)
        first, *others = map(logged_params, trials)
        searched = request.search.space if request.search else {}
        shared = {
            k: v
            for k, v in first.items()
            if k not in searched and all(o.get(k) == v for o in others)
        }
        session.log(self.parent, Record({**shared, "sweep": str(request.sweep)}))

    def _indirect_inputs(self, trials: list[Trial]) -> list[str]:
        """What can change under unchanged settings: the parts of auto's portfolio, and encoders."""
        candidates = [
            self.request.vary(trial, {key: value for key, value in entry.items() if key != "tune"})
            for trial in trials
            if isinstance(trial.model, AutoModel)
            for entry in trial.config["portfolio"].values()
        ]
        plain = [trial for trial in trials if not isinstance(trial.model, AutoModel)]
        revisions = {vectorizer.revision_used() for vectorizer in {t.vectorizer for t in plain}}
        return [*sorted(revisions), *(candidate.key for candidate in candidates)]

    def _adopt(self, entries: Iterable[Entry]) -> None:
        self.finished |= {entry.tags[KEY]: Run.of(entry) for entry in entries}

    def _ask(self, *call: Any) -> Any:
        """None once tracking has failed: the sweep still ends, and its results are rescued."""
        try:
            return self.session.tracker.ask(*call)
        except TrackingError:
            return None

    def _read_influences(self, entry: Entry) -> Influences | None:
        return self._influences.get(entry.tags[KEY]) or self._ask("influences", entry.run_id)

    def _conclude(self) -> None:
        session = self.session
        entries = [self.finished[key].entry for key in self.trials if key in self.finished]
        ranked = [entry for entry in entries if PRUNED not in entry.tags]
        self.boards = rank(ranked, None, self._read_influences)
        notes = self._notes(entries)
        for board in self.boards:
            session.say(["", *leaderboard.board_blocks(board, _ROWS_PRINTED)])
        saved = [self._publish_winner(board) for board in self.boards]
        wanted = leaderboard.curves_wanted(self.boards)
        curves = {run: self._ask("curves", run, ["train/loss", "val/loss"]) or {} for run in wanted}
        page = leaderboard.sweep_page(self.parent.name, self.boards, curves, notes)
        counts = {
            "trials": len(entries),
            "failed": len(self.failures),
            "skipped": len(self.skipped),
        }
        record = Record(
            metrics={"time/total": time.time() - session.began}
            | {f"sweep/{k}": n for k, n in counts.items()},
            texts={"leaderboard.csv": to_csv(leaderboard.export_table(self.boards))},
            page=page,
        )
        if len(self.boards) == 1:
            record.metrics.update(_scores_of(self.boards[0]))
            record = replace(record, tags={WINNER: self.boards[0].best.run_id})
        session.log(self.parent, record)
        session.end(self.parent, "FAILED" if self.failures else "FINISHED")
        session.say(["", *notes] * bool(notes))
        if saved and saved[0]:
            session.deliver(saved[0])

    def _notes(self, entries: list[Entry]) -> list[Block]:
        notes: list[Block] = [f"Skipped {skip.settings}: {skip.reason}" for skip in self.skipped]
        if pruned := sum(PRUNED in entry.tags for entry in entries):
            notes.append(f"{pruned} trials were pruned before their last fold.")
        if unscored := sum("cv/accuracy" not in entry.metrics for entry in entries) - pruned:
            notes.append(
                f"{unscored} trials have no cross-validation, so they are not ranked. "
                "Their test scores are in MLflow."
            )
        if unfinished := sum(entry.tags.get("converged") == "false" for entry in entries):
            notes.append(
                f"WARNING: {unfinished} trials did not converge. Raise max_iter, or the rate."
            )
        return [*notes, *self.failures]

    def _publish_winner(self, board: Board) -> Path | None:
        best = board.best
        session, trial, run = (
            self.session,
            self.trials[best.tags[KEY]],
            self.finished[best.tags[KEY]],
        )
        published = self._ask("has_model", run.handle)
        leader, outcome = self._leaders.get(best.tags["folds_digest"], (None, None))
        if leader is not run:
            outcome = None if published and not self.request.output else self._fit_again(trial, run)
        self.winner = self.winner or outcome
        session.say(
            ["", f"Winner: {best.name}", *(summary.scores(outcome, board) if outcome else [])]
        )
        if outcome is None:
            return None
        return session.save(outcome) if published else session.publish(run, outcome)

    def _fit_again(self, trial: Trial, run: Run) -> Outcome:
        """The winner was finished by another process, which kept no model."""
        if "candidates" in run.tags:
            tried = {"model.candidates": run.tags["candidates"].split(",")}
            trial = self.request.derive(trial.overrides | tried)
        return fit_alone(self.session.lab, self.request, trial)


def _scores_of(board: Board) -> dict[str, float]:
    """A sweep's own: the winner's, with its CV scores allowing for the choice."""
    scores = {k: v for k, v in board.best.metrics.items() if k.startswith(("cv/", "test/"))}
    scores |= {f"cv/{name}": estimate.value for name, estimate in board.expected.items()}
    if estimate := board.expected.get(board.metric):
        scores["sweep/optimism"] = abs(board.best.score(board.metric) - estimate.value)
        scores["sweep/margin"] = Z_95 * estimate.error
    return scores


def _merit(outcome: Outcome) -> float:
    return oriented(outcome.metric, outcome.metrics[f"cv/{outcome.metric}"])
