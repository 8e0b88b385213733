"""The one thing to try after a run."""

from textclf.base.targets import Targets
from textclf.evaluation import metrics
from textclf.evaluation.comparison import Board
from textclf.evaluation.intervals import FALSE_ALARM_RATE
from textclf.experiment.result import TrialResult
from textclf.experiment.trial import AutoTrial
from textclf.reporting.summary import never_predicted, remedy_for

_GAIN_WORTH_SAYING = 0.005


def next_step(result: TrialResult, board: Board | None = None) -> str:
    """The likeliest gain that neither the run nor the `board` that it won has tried."""
    runs = [standing.entry.params for standing in board.standings] if board else []

    def tried(key: str, value: object) -> bool:
        values = (params.get(key) for params in [result.trial.params, *runs])
        return str(value).lower() in (str(found).lower() for found in values)

    trial, report = result.trial, result.decisive
    if report and report.unfinished and not isinstance(trial, AutoTrial):
        return f"Next: let the fit converge. {remedy_for(report)}."
    if not tried("decision.by", "probability") and (gain := _gain_by_probability(result)):
        return f"Next: {gain}"
    if never_predicted(result) and not (tried("model", "auto") and result.metric == "f1_macro"):
        return "Next: try model=auto metric=f1_macro, which counts rare classes as much as others."
    if not tried("model", "auto"):
        if result.corpus.has_many_labels and not tried("model", "tree"):
            return "Next: try model=tree, which is far faster and smaller with this many labels."
        return "Next: try model=auto, which tunes and blends models."
    if not (tried("model.embeddings", True) or result.encoders):
        return (
            "Next: for more accuracy, add model.embeddings=true model.budget=120 (it needs the "
            "embed extra, and downloads about 220 MB)."
        )
    return "Next: read the worst errors in the report, and look for wrong labels among them."


def _gain_by_probability(result: TrialResult) -> str:
    """Says so if the most probable class is significantly more often right than the model's own."""
    cv = result.cv
    if cv is None or result.is_baseline or result.corpus.has_many_labels:
        return ""
    if not result.fold_calibration.keeps_label or result.has_rule:
        return ""
    likeliest = Targets.one_a_row(cv.decisions.probabilities.argmax(axis=1), cv.labels.n_labels)
    metric = "f1_macro" if result.metric == "f1_macro" else "accuracy"
    old, new = (
        metrics.label_scores(cv.labels, given, False) for given in (cv.predicted, likeliest)
    )
    before, of_model = old.values[metric], old.influences[metric]
    after, of_likeliest = new.values[metric], new.influences[metric]
    p_value = cv.clusters.paired_p_value(after - before, of_likeliest - of_model)
    if after - before < _GAIN_WORTH_SAYING or p_value >= FALSE_ALARM_RATE:
        return ""
    return f"decision.by=probability would raise the {metric} from {before:.4f} to {after:.4f}."
