"""The candidates of model=auto."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from textclf.base.errors import IncompatibleError, SettingError, suggest
from textclf.config.building import EXTRA_WEIGHT, Builder
from textclf.data.corpus import Corpus
from textclf.experiment.result import TrialResult
from textclf.experiment.stacking import BOOSTED_TREES
from textclf.experiment.trial import AutoTrial, PipelineTrial, Trial

_FEW_ROWS = 30  # a class, on average
_NOT_SETTINGS = "tune", "when", "urgent"
SELF_TRAINED, UNSURE, _EXTRA = "self_trained", "unsure", "extra"


@dataclass(frozen=True)
class Candidate:
    """An entry of the portfolio, with any changes to it."""

    entry: str
    savings: tuple[str, ...] = ()  # ways to spend less time on the encoder
    is_self_trained: bool = False
    value: float | None = None  # of the setting that the entry tunes
    extra_weight: float | None = None  # of the rows of dataset.extra_path
    unsure_share: float | None = None  # of the rows, which it learns from in a cascade

    @classmethod
    def parse(cls, name: str) -> Candidate:
        """As in model.candidates: `entry+saving+unsure_0.2+self_trained+extra_0.3@value`."""
        untuned, _, value = name.partition("@")
        entry, *changes = untuned.split("+")
        amounts, savings = {}, []
        try:
            for change in changes:
                kind, _, amount = change.partition("_")
                if kind in (_EXTRA, UNSURE):
                    amounts[kind] = float(amount)
                elif change != SELF_TRAINED:
                    savings.append(change)
            tuned = float(value) if value else None
        except ValueError as error:
            raise SettingError(f"The candidate {name} cannot be made: {error}") from error
        if not 0 < amounts.get(UNSURE, 0.5) < 1:
            raise SettingError(f"In the candidate {name}, the unsure share is not between 0 and 1.")
        is_self_trained = SELF_TRAINED in changes
        return cls(
            entry, (*savings,), is_self_trained, tuned, amounts.get(_EXTRA), amounts.get(UNSURE)
        )

    def __str__(self) -> str:
        name = "+".join([self.entry, *self.savings, *[SELF_TRAINED] * self.is_self_trained])
        for kind, amount in (UNSURE, self.unsure_share), (_EXTRA, self.extra_weight):
            name += "" if amount is None else f"+{kind}_{amount:g}"
        return name if self.value is None else f"{name}@{self.value:g}"

    def trial(self, builder: Builder, auto: AutoTrial) -> PipelineTrial:
        """The pipeline that it stands for."""
        if self.entry not in auto.portfolio:
            hint = suggest(self.entry, auto.portfolio)
            raise SettingError(f"The portfolio has no {self.entry}. {hint}")
        settings = {"optimizer.tol": auto.config["portfolio_tol"], "vectorizer.class_names": True}
        settings |= auto.portfolio[self.entry]
        for saving in (*self.savings, *[UNSURE] * (self.unsure_share is not None)):
            if saving not in auto.savings:
                raise SettingError(f"{self} has an unknown part. {suggest(saving, auto.savings)}")
            settings |= auto.savings[saving]
        if auto.auto.encoder:
            if "vectorizer.model" in settings:
                raise IncompatibleError(f"{self} has its own encoder, and model.encoder is set.")
            settings["vectorizer.model"] = auto.auto.encoder
        if self.extra_weight is not None:
            settings[EXTRA_WEIGHT] = self.extra_weight
        if self.value is not None:
            settings[settings.get("tune", "")] = self.value
        try:
            trial = builder.variant(
                auto, {k: v for k, v in settings.items() if k not in _NOT_SETTINGS}
            )
        except IncompatibleError:
            raise
        except ValueError as error:
            raise SettingError(f"The candidate {self} cannot be made: {error}") from error
        return trial.with_self_training() if self.is_self_trained else trial


def suits(corpus: Corpus, when: str | list[str] | None) -> bool:
    """Whether the data is of the kind, or of all the kinds, that an entry is for."""
    if isinstance(when, list):
        return all(suits(corpus, kind) for kind in when)
    has_many_labels = corpus.task.shortlist_length is not None
    kinds = {
        None: True,
        "few_rows": corpus.n_train <= _FEW_ROWS * corpus.n_classes,
        "two_classes": corpus.task.is_binary(corpus.n_classes) and not corpus.layout.order,
        "few_labels": not has_many_labels,
        "many_labels": has_many_labels,
        "ordered": bool(corpus.layout.order),
        "several_fields": len(corpus.texts.names) > 1,
    }
    if when not in kinds:
        raise SettingError(f"when={when} is not known. {suggest(str(when), filter(None, kinds))}")
    return kinds[when]


def is_urgent(corpus: Corpus, entry: dict[str, Any]) -> bool:
    """Whether, on this data, no cheaper entry may use up its time."""
    return "urgent" in entry and suits(corpus, entry["urgent"])


def entries_for(corpus: Corpus, portfolio: dict[str, Any], with_embeddings: bool) -> list[str]:
    """Those that suit the data, in the order to try them. The urgent ones follow the first."""
    names = [
        name
        for name, entry in portfolio.items()
        if suits(corpus, entry.get("when"))
        and (with_embeddings or entry.get("vectorizer") != "embedding")
    ]
    return names[:1] + sorted(names[1:], key=lambda name: not is_urgent(corpus, portfolio[name]))


def pipelines_of(builder: Builder, trial: Trial) -> list[PipelineTrial]:
    """The pipelines that a trial may fit: itself, or the candidates of model=auto."""
    if not isinstance(trial, AutoTrial):
        return [cast(PipelineTrial, trial)]
    pipelines = []
    for name in trial.auto.candidates or trial.portfolio:
        if name == BOOSTED_TREES:
            continue
        with suppress(IncompatibleError):
            pipelines.append(Candidate.parse(name).trial(builder, trial))
    return pipelines


def self_training_remark(result: TrialResult) -> str:
    """Whether the unlabelled texts are used."""
    is_used = any(fits.trial.is_self_trained for fits in result.members)
    outcome = (
        "helped in cross-validation, and is"
        if is_used
        else "did not help in cross-validation, and is not"
    )
    return f"Self-training on the unlabelled texts {outcome} used."
