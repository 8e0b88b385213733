"""The one thing to try after a run."""

from collections.abc import Collection, Mapping, Sequence

from textclf.base.targets import Targets
from textclf.experiment.result import TrialResult
from textclf.experiment.trial import AutoTrial
from textclf.metrics.intervals import FALSE_ALARM_RATE
from textclf.metrics.scores import label_scores
from textclf.reporting.summary import never_predicted, remedy_for

type Step = tuple[str, str]  # a setting, and its value as it is logged
_BY_PROBABILITY, _EMBEDDINGS = ("decision.by", "probability"), ("model.embeddings", "true")
_AUTO, _TREE = ("model", "auto"), ("model", "tree")
STEPS = _BY_PROBABILITY, _TREE, _AUTO, _EMBEDDINGS
_GAIN_WORTH_SAYING = 0.005


def steps_in(runs: Sequence[Mapping[str, object]]) -> set[Step]:
    """Those that some run has taken, by the runs' params."""
    return {
        (key, value) for key, value in STEPS for run in runs if str(run.get(key)).lower() == value
    }


def next_step(result: TrialResult, taken: Collection[Step] = ()) -> str:
    """The likeliest gain, among the steps that neither this run nor any other has `taken`."""
    taken = {*taken, *steps_in([result.trial.params])}
    trial, report = result.trial, result.fit_report
    if report and report.unfinished and not isinstance(trial, AutoTrial):
        return f"Next: let the fit converge. {remedy_for(report)}."
    if _BY_PROBABILITY not in taken and (gain := _gain_by_probability(result)):
        return f"Next: {gain}"
    if never_predicted(result) and result.metric != "f1_macro":
        return "Next: try model=auto metric=f1_macro, which counts rare classes as much as others."
    if _AUTO not in taken:
        if result.corpus.task.default_model == "tree" and _TREE not in taken:
            return "Next: try model=tree, which is far faster and smaller with this many labels."
        return "Next: try model=auto, which tunes and blends models."
    if not (_EMBEDDINGS in taken or result.encoders):
        return (
            "Next: for more accuracy, add model.embeddings=true model.budget=120 (it needs the "
            "embed extra, and downloads about 220 MB)."
        )
    return "Next: read the worst errors in the report, and look for wrong labels among them."


def _gain_by_probability(result: TrialResult) -> str:
    """Says so if the most probable class is significantly more often right than the model's own."""
    cv, is_possible = result.cv, "decision.by=probability" not in result.corpus.task.unsupported
    if cv is None or not is_possible or result.is_baseline or result.is_blend or result.has_rule:
        return ""
    given, n_labels = cv.predictions, cv.labels.n_labels
    if (given.chosen.argmax(axis=1) == (likeliest := given.probabilities.argmax(axis=1))).all():
        return ""
    metric = "f1_macro" if result.metric == "f1_macro" else "accuracy"
    old = label_scores(cv.labels, cv.predicted)
    new = label_scores(cv.labels, Targets.one_a_row(likeliest, n_labels))
    before, of_model = old.values[metric], old.influences[metric]
    after, of_likeliest = new.values[metric], new.influences[metric]
    p_value = cv.clusters.paired_p_value(after - before, of_likeliest - of_model)
    if after - before < _GAIN_WORTH_SAYING or p_value >= FALSE_ALARM_RATE:
        return ""
    return f"decision.by=probability would raise the {metric} from {before:.4f} to {after:.4f}."
