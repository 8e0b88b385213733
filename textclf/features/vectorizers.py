"""Vectorizers: how texts are read into a matrix, and how a fold weighs that matrix."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, IncompatibleError
from textclf.base.jobs import Pool
from textclf.base.settings import Count, Range, Settings, Share
from textclf.base.strings import Strings
from textclf.features.reader import Reader
from textclf.features.terms import Analyzer, TermCounter
from textclf.kernels import counts
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Matrix

Order = Annotated[int, Range(1, 10)]
# Counts past this size are held in single bytes, which is worth compiling a kernel again for.
_LARGE_BYTES = 200_000_000


class FeatureTrait(Enum):
    """What features can be that some models or selectors cannot take."""

    SIGNED = "features that can be negative"
    CENTERED = "centred features"


@dataclass(frozen=True, eq=False)
class Encoded:
    """Every text of a corpus. No row depends on another, so the folds can share it."""

    reader: Reader
    matrix: Matrix
    class_names: Matrix | None = None  # a row for each class; see class_names.py
    field: tuple[str, int, int] | None = None  # if it is of one: its name, place, and of how many


@dataclass(frozen=True, eq=False)
class EncodingContext:
    """A corpus's texts, and the workers that may help to encode them."""

    counter: TermCounter
    n_train: int
    classes: tuple[str, ...]
    unlabelled: Strings | None
    pool: Pool
    deadline: float | None = None  # on the clock of `time.monotonic`

    def training_sample(self, count: int) -> list[str]:
        return self.counter.texts.tolist(np.arange(0, self.n_train, self.n_train // count + 1))


class TermSurvey(NamedTuple):
    """The terms that some rows have, with how many rows have each, and how often in all."""

    n_rows: int
    terms: Array
    frequency: Array
    totals: Array


@dataclass(frozen=True)
class EncodingCost:
    """How long encoding would take, and how many dense columns it would give."""

    seconds: float
    width: int


@dataclass(frozen=True)
class Vectorizer(Settings):
    """Settings that turn texts into features: `encode` reads each text, `fit` learns a fold's."""

    section = "vectorizer"
    is_dense: ClassVar[bool] = False
    is_pretrained: ClassVar[bool] = False  # it needs a download, and a sample cannot time it

    standardize: bool
    class_names: bool = field(default=False, kw_only=True)
    fields: Literal["joined", "separate"] = field(default="joined", kw_only=True)

    @property
    def traits(self) -> frozenset[FeatureTrait]:
        return frozenset()

    @property
    def scaling_traits(self) -> frozenset[FeatureTrait]:
        return frozenset(FeatureTrait if self.standardize else ())

    @property
    def reads_word_order(self) -> bool:
        return True

    @property
    def encoding(self) -> Hashable:
        """Vectorizers for which this is equal share the result of `encode`."""
        raise NotImplementedError

    def encode(self, context: EncodingContext) -> Encoded:
        raise NotImplementedError

    def revision_used(self, context: EncodingContext) -> str:
        """The version of whatever it reads besides the texts, such as an encoder."""
        return ""

    def encoding_cost(self, context: EncodingContext) -> EncodingCost:
        """A forecast, for a vectorizer that `is_pretrained`."""
        raise NotImplementedError

    def fit(self, encoded: Encoded, rows: Array) -> ColumnTransform:
        raise NotImplementedError


@dataclass(frozen=True)
class Ngrams(Vectorizer):
    """Counts of word n-grams, weighed as counts, presence or tf-idf."""

    weighting: Literal["count", "binary", "tfidf"]
    tokenizer: Literal["unicode", "sklearn", "spaces"]
    ngram_min: Order
    ngram_max: Order
    stop_words: Literal["english"] | tuple[str, ...] | None
    min_df: Count | Share
    max_df: Count | Share
    max_features: Count | None
    sublinear_tf: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_order("ngram", self.ngram_min, self.ngram_max)

    @property
    def overrules(self) -> dict[str, str]:
        return {"vectorizer.sublinear_tf": "binary weighting"} if self.weighting == "binary" else {}

    @property
    def reads_word_order(self) -> bool:
        return self.ngram_max > 1

    @property
    def encoding(self) -> Analyzer:
        return Analyzer(self.tokenizer, self.ngram_min, self.ngram_max, self._stop_list())

    def encode(self, context: EncodingContext) -> Encoded:
        vocabulary, matrix = context.counter.count(self.encoding)
        if matrix.nbytes > _LARGE_BYTES and matrix.values.max() < 2**8:
            matrix = matrix.with_values(matrix.values.astype(np.uint8))
        return Encoded(vocabulary, matrix)

    def fit(self, encoded: Encoded, rows: Array) -> ColumnTransform:
        matrix = encoded.matrix.sparse()
        terms, frequency = matrix.survey(rows)
        totals = frequency
        if self.max_features is not None and self.weighting != "binary":
            totals = matrix.column_sums(np.bincount(rows, minlength=len(matrix)).astype("f8"))[
                terms
            ]
        return self.weighting_of(encoded.reader, TermSurvey(len(rows), terms, frequency, totals))

    def weighting_of(self, reader: Reader, survey: TermSurvey) -> ColumnTransform:
        n_rows, terms, frequency, totals = survey
        least, most = (_as_rows(bound, n_rows) for bound in (self.min_df, self.max_df))
        if not len(terms):
            raise DataError("The training texts have no terms: they are empty, or all stop words.")
        if least > 1 or most < n_rows:
            wanted = (least <= frequency) & (frequency <= most)
            terms, frequency, totals = terms[wanted], frequency[wanted], totals[wanted]
        if not len(terms):
            raise DataError(
                f"No term occurs in between {least:g} and {most:g} of the {n_rows} training "
                "texts. Lower vectorizer.min_df or raise vectorizer.max_df."
            )
        if self.max_features is not None and self.max_features < len(terms):
            wanted = self._most_frequent(
                reader, terms, frequency if self.weighting == "binary" else totals
            )
            terms, frequency = terms[wanted], frequency[wanted]
        damping = counts.SUBLINEAR if self.sublinear_tf else counts.RAW
        if self.weighting != "tfidf":
            damping = counts.BINARY if self.weighting == "binary" else damping
            return replace(ColumnTransform.keeping(terms, len(reader)), damping=damping)
        idf = 1 + np.log((1 + n_rows) / (1 + np.arange(frequency.max() + 1)))
        cut = ColumnTransform.keeping(terms, len(reader), idf.astype(np.float32)[frequency])
        return replace(cut, damping=damping, unit_length=1.0)

    def _stop_list(self) -> tuple[str, ...]:
        if self.stop_words == "english":
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

            return tuple(sorted(ENGLISH_STOP_WORDS))
        return self.stop_words or ()

    def _most_frequent(self, reader: Reader, terms: Array, totals: Array) -> Array:
        """Flags for the `max_features` most frequent terms; a tie goes to the earlier spelling."""
        assert self.max_features is not None
        bar = np.partition(totals, -self.max_features)[-self.max_features]
        wanted, tied = totals > bar, np.flatnonzero(totals == bar)
        names = reader.names(terms[tied])
        by_name = sorted(range(len(tied)), key=names.__getitem__)
        wanted[tied[by_name[: self.max_features - wanted.sum()]]] = True
        return np.asarray(wanted)


@dataclass(frozen=True)
class WordChar(Ngrams):
    """Word n-grams beside character n-grams; each half of a row has the same length."""

    char_min: Order
    char_max: Order

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_order("char", self.char_min, self.char_max)

    @property
    def encoding(self) -> Analyzer:
        return replace(super().encoding, char_min=self.char_min, char_max=self.char_max)

    def weighting_of(self, reader: Reader, survey: TermSurvey) -> ColumnTransform:
        cut, boundary = super().weighting_of(reader, survey), reader.second_half
        return replace(cut, unit_length=cut.unit_length / 2**0.5, boundary=boundary)


def _as_rows(bound: float, rows: int) -> float:
    """A whole number counts rows and a fraction is a share of them, as in scikit-learn."""
    return bound if isinstance(bound, int) else bound * rows


def _check_order(prefix: str, low: int, high: int) -> None:
    if low > high:
        raise IncompatibleError(
            f"vectorizer.{prefix}_min={low} is above vectorizer.{prefix}_max={high}. "
            f"Set vectorizer.{prefix}_max={low} or more."
        )
