"""The runs that a user looks for first, and that MLflow's table would hide unless they are pinned.

The table loads only its first page. And a candidate of model=auto, which has no report, may
outscore the blend.
"""

from collections import defaultdict

from textclf.comparison.boards import Entry
from textclf.metrics.scores import LOWER_IS_BETTER, oriented
from textclf.tracking.reading.history import History
from textclf.tracking.records import CANDIDATE, DATA_NAME, KIND, PARENT, TRIAL

_RUNS_A_PAGE = 100


def runs_to_pin(history: History, experiment: str, runs: list[Entry], score: str) -> list[str]:
    """Of these runs, which are newest first: the best on each data set, and the latest."""
    metric = score.partition("/")[2]
    order = f"metrics.`{score}` {'ASC' if metric in LOWER_IS_BETTER else 'DESC'}"
    page = history.client.search_runs([experiment], order_by=[order], max_results=_RUNS_A_PAGE)
    loaded = {run.info.run_id for run in page}

    def merit(run: Entry) -> float:
        return oriented(metric, run.metrics[score])

    trials: dict[str | None, list[Entry]] = defaultdict(list)
    candidates: dict[str | None, list[Entry]] = defaultdict(list)
    for run in runs:
        if score in run.metrics and run.tags.get(KIND) in (TRIAL, CANDIDATE):
            by_data = trials if run.tags[KIND] == TRIAL else candidates
            by_data[run.tags.get(DATA_NAME)].append(run)
    pinned = []
    for data, on_data in trials.items():
        best = max(on_data, key=merit)
        if best.run_id not in loaded or any(merit(run) >= merit(best) for run in candidates[data]):
            pinned.append(best.run_id)
    latest = next((run for run in runs if PARENT not in run.tags), None)
    if latest is not None and latest.run_id not in {*loaded, *pinned}:
        pinned.append(latest.run_id)
    return pinned
