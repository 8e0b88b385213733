"""A model on raw text."""

from collections.abc import Hashable
from dataclasses import dataclass

from textclf.base.arrays import Array
from textclf.base.settings import Settings
from textclf.base.strings import Strings
from textclf.features.vectorizers import EncodingContext
from textclf.inference.classifier import Classifier
from textclf.inference.member import Member, TextMember
from textclf.models.base import Model, TextExamples
from textclf.models.learner import EncodedCorpus, Learner, Preparation


@dataclass(frozen=True)
class TextLearner(Learner):
    """Hands the texts to a `TextModel` as they are."""

    model: Model
    optimizer: None = None

    @property
    def parts(self) -> tuple[Settings, ...]:
        return (self.model,)

    @property
    def encoding_key(self) -> Hashable:
        return TextLearner

    @property
    def preparation_key(self) -> Hashable:
        return TextLearner

    def encode(self, context: EncodingContext) -> Strings:
        return context.counter.texts

    def prepare(self, corpus: EncodedCorpus, rows: Array, seed: int) -> Preparation:
        return _Texts(_examples(corpus, rows[corpus.with_weight(rows)]))

    def classifier_and_rows(
        self, member: Member, corpus: EncodedCorpus, rows: Array
    ) -> tuple[Classifier, TextExamples]:
        assert isinstance(member, TextMember)
        return member.classifier, _examples(corpus, rows)


@dataclass(frozen=True, eq=False)
class _Texts(Preparation):
    train: TextExamples

    def examples(self, corpus: EncodedCorpus, rows: Array) -> TextExamples:
        return _examples(corpus, rows)

    def member(self, classifier: Classifier) -> Member:
        return TextMember(classifier)


def _examples(corpus: EncodedCorpus, rows: Array) -> TextExamples:
    return TextExamples(corpus.encoding.tolist(rows), **corpus.labels_of(rows))
