"""What a data set is: settings that load a corpus."""

from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

import numpy as np

from textclf.base.errors import DataError
from textclf.base.settings import Count, Range, Seed, Settings, Share
from textclf.data.corpus import Corpus
from textclf.data.labels.ordered import with_levels, with_order_hint

_MISSED_SHARE = 0.05


@dataclass(frozen=True)
class Dataset(Settings):
    """Settings that load a corpus. A subclass writes `read`."""

    section = "dataset"
    has_ratings: ClassVar[bool] = False
    has_word_order: ClassVar[bool] = True

    limit: Count | None
    train_fraction: Share
    seed: Seed
    extra_weight: Annotated[float, Range(0, 1000)] | None = field(default=None, kw_only=True)

    @property
    def has_validation_set(self) -> bool:
        return False

    @property
    def is_sharded(self) -> bool:
        """Whether the corpus stays in parts, of which the driver holds only a sample."""
        return False

    def source(self) -> Dataset:
        """Data sets for which this is equal load the same corpus."""
        return replace(
            self, train_fraction=1.0, extra_weight=None, seed=self.seed if self.limit else 0
        )

    def load(self) -> Corpus:
        return self.checked(self.read().limited(self.limit, self.seed))

    def checked(self, corpus: Corpus) -> Corpus:
        """With its labels in order, once they are seen to make a task."""
        corpus = (
            with_levels(corpus)
            if corpus.layout.order
            else with_order_hint(corpus.with_sorted_labels())
        )
        names = [corpus.labels[k] for k in np.flatnonzero(corpus.fitted_counts)]
        if len(names) < 2:
            found = f"only the class {names[0]!r}" if names else "no label"
            raise DataError(f"The training rows of {corpus.name} have {found}; two are needed.")
        _check_labels_agree(corpus)
        counts = corpus.targets.slice(0, corpus.n_train).counts()
        if not corpus.targets.has_one_a_row and np.isin(counts, [0, corpus.n_train]).all():
            raise DataError(f"The training rows of {corpus.name} all have the same labels.")
        return corpus

    def read(self) -> Corpus:
        raise NotImplementedError


def _check_labels_agree(corpus: Corpus) -> None:
    """Refuse a file that has none of the training labels, and a validation set that lacks many."""
    if len(corpus.texts) == corpus.n_train or corpus.layout.order:
        return
    sizes = corpus.targets.slice(0, corpus.n_train).counts()
    parts = {
        "extra": corpus.targets.slice(corpus.n_train, corpus.extra_rows.stop).counts() > 0,
        "validation": corpus.targets.slice(corpus.n_fitted, corpus.first_test).counts() > 0,
        "test": corpus.targets.slice(corpus.first_test, len(corpus.texts)).counts() > 0,
    }
    for part, present in parts.items():
        if present.any() and not sizes[present].any():
            raise DataError(
                f"No {part} label (such as {corpus.labels[present.argmax()][:60]!r}) is a training "
                f"label (such as {corpus.labels[sizes.argmax()][:60]!r}). Check the {part} file's "
                "label column."
            )
    # Only a class that should have had several rows there is missed.
    is_missed = ~parts["validation"] & (sizes * corpus.n_validation >= 5 * corpus.n_train)
    if sizes[is_missed].sum() > _MISSED_SHARE * sizes.sum():
        raise DataError(
            f"The validation file lacks classes, such as {corpus.labels[is_missed.argmax()]!r}, "
            f"that have {sizes[is_missed].sum() / sizes.sum():.0%} of the training labels. Its "
            "scores and calibration would not hold for them. Add rows of each, or use folds."
        )
