"""What reads a model's input."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from textclf.base.arrays import Array
from textclf.base.rows import FeatureColumn, Rows

if TYPE_CHECKING:
    from textclf.features.terms import Vocabulary


class Reader(ABC):
    """Turns new rows into the columns that a vectorizer was fitted on."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def count(self, rows: Rows) -> Any:
        """A matrix with a row for each."""

    @abstractmethod
    def names(self, terms: Array) -> list[str]: ...

    def read(self, rows: Rows, logits: Sequence[Any]) -> Any:
        """As `count`, for a member of a blend. The `logits` are those of the members before it."""
        return self.count(rows)

    def subset(self, terms: Array) -> tuple[Reader, Array]:
        """The least reader that still gives these columns, and their numbers in it."""
        return self, terms

    def self_contained(self) -> Reader:
        """One that needs no download, and no file but the saved model."""
        return self

    def check(self) -> None:  # noqa: B027
        """Raise ValueError if it was loaded with parts that do not fit together."""

    @property
    def has_terms(self) -> bool:
        """Whether each column is an n-gram."""
        return False

    @property
    def columns(self) -> tuple[FeatureColumn, ...]:
        """Those that it reads beside the text."""
        return ()

    @property
    def second_half(self) -> int:
        """The first column of the part of a row that is normalised apart from the rest."""
        return 0

    @property
    def identity(self) -> Hashable:
        """Equal for readers that give the same columns, such as copies from two workers."""
        return self

    @property
    def default_vocabularies(self) -> tuple[Vocabulary, ...]:
        """Itself, if it counts the default tokenizer's words of the whole text."""
        return ()

    @property
    def reads_new_words(self) -> bool:
        """Whether it can make something of a word that training lacked, as by its characters."""
        return True

    @property
    def encoder_name(self) -> str:
        """Of the pretrained encoder that it runs, if any."""
        return ""

    @property
    def packages(self) -> tuple[str, ...]:
        """What must be installed to use it, beyond what every model needs."""
        return ()
