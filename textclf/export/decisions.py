"""From logits to probabilities, labels and flags, as a graph.

Each step follows its namesake in `inference`: calibration.py, familiarity.py and rule.py. Values
for each text are columns, and `chosen` holds 0 and 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from textclf.base.arrays import Array
from textclf.base.onnx_graph import Value
from textclf.export.terms import WordTable
from textclf.export.vectors import VectorGraph
from textclf.inference.calibration import ODDS_LIMIT, RUNNER_UP_POWER
from textclf.inference.familiarity import SOME_NEW, SUREST, word_table
from textclf.inference.rule import Policy
from textclf.inference.trained import TrainedModel


@dataclass(frozen=True, eq=False)
class DecisionGraph:
    """Writes what a model does with its members' logits."""

    graph: VectorGraph
    model: TrainedModel

    def calibrated(self, logits: Sequence[Value]) -> tuple[Value, Value]:
        """The probabilities, and the model's own labels."""
        graph, calibration = self.graph, self.model.calibration
        weighted = [
            graph.op("Mul", *pair) for pair in zip(logits, calibration.weights, strict=True)
        ]
        scores = reduce(lambda total, part: graph.op("Add", total, part), weighted)
        chosen = self._largest(scores) if calibration.keeps_label else None
        if calibration.offsets is not None:
            scores = graph.op("Add", scores, calibration.offsets)
        if calibration.thresholds is not None:
            odds_against = graph.op("Exp", graph.op("Min", graph.op("Neg", scores), 700.0))
            chances = self._doubted(graph.op("Div", 1.0, graph.op("Add", odds_against, 1.0)))
            return chances, self._ones(graph.op("GreaterOrEqual", chances, calibration.thresholds))
        if calibration.bonus:
            scores = graph.op("Add", scores, graph.op("Mul", chosen, calibration.bonus))
        if calibration.preference is not None:
            chosen = self._largest(graph.op("Add", scores, calibration.preference))
        chances = self._doubted(graph.op("Softmax", scores))
        winners = self._largest(chances)
        if calibration.curve is not None:
            chances = self._corrected(chances, winners, calibration.curve)
        return chances, chosen or winners

    def confidence(self, chances: Value, chosen: Value) -> Value:
        graph = self.graph
        if not self.model.multilabel:
            return self._sum(graph.op("Mul", chances, chosen))
        right = graph.op("Abs", graph.op("Sub", graph.op("Add", chances, chosen), 1.0))
        return graph.op("Exp", self._sum(graph.op("Log", right)))

    def judged(
        self, chances: Value, chosen: Value, words: WordTable, n_texts: Value, is_known: Value
    ) -> tuple[Value, Value, Value]:
        """The probabilities; flags for the unfamiliar texts, and for those that lack a basis."""
        graph, profile, familiarity = self.graph, self.model.word_profile, self.model.familiarity
        assert profile is not None and familiarity is not None
        commonness, information, lengths = self._word_signals(words, n_texts)
        surest = (
            graph.op("ReduceMax", chances, [1])
            if self.model.multilabel
            else self.confidence(chances, chosen)
        )
        surest = graph.op("Min", graph.op("Max", surest, 1 - SUREST), SUREST)
        certainty = graph.op("Log", graph.op("Div", surest, graph.op("Sub", 1.0, surest)))
        signals = graph.op("Concat", commonness, information, certainty, axis=1)
        scores = graph.op(
            "Add", graph.op("MatMul", signals, familiarity.weights[:, :3].T), familiarity.offsets
        )
        is_unfamiliar = graph.op(
            "Less", graph.op("ReduceMin", scores, [1]), familiarity.least_familiar_score
        )
        has_basis = graph.both(
            graph.op("GreaterOrEqual", commonness, profile.floors[0]),
            graph.op("GreaterOrEqual", information, profile.floors[1]),
        )
        if profile.class_shares is not None:
            is_read = graph.op("And", is_known, self.model.reads_new_words)
            has_new_words = graph.both(
                graph.op("Less", commonness, SOME_NEW), graph.op("Greater", lengths, 0.0)
            )
            stands = graph.op("Or", has_basis, graph.both(has_new_words, is_read))
            chances = graph.op("Where", stands, chances, profile.class_shares)
        return chances, is_unfamiliar, graph.op("Not", has_basis)

    def ruled(
        self, policy: Policy, chances: Value, own: Value, is_doubtful: Value, lacks_basis: Value
    ) -> tuple[Value, Value]:
        """The labels under the rule, and flags for the texts that it withholds."""
        graph, costs, chosen = self.graph, policy.costs, own
        withheld = graph.op("And", graph.op("Or", is_doubtful, lacks_basis), policy.may_abstain)
        if policy.least_confidence is not None:
            is_unsure = graph.op("Less", self.confidence(chances, chosen), policy.least_confidence)
            withheld = graph.op("Or", withheld, is_unsure)
        elif costs is not None:
            chosen, expected = self._cheapest(policy, chances)
            if costs.of_abstaining is not None:
                withheld = graph.op(
                    "Or", withheld, graph.op("Greater", expected, costs.of_abstaining)
                )
        elif policy.thresholds is not None:
            is_set = ~np.isnan(policy.thresholds)
            thresholds = np.where(is_set, policy.thresholds, 0).astype(np.float32)
            passes = self._ones(
                graph.op("GreaterOrEqual", graph.cast(chances, np.float32), thresholds)
            )
            if self.model.multilabel:
                chosen = graph.op("Where", is_set, passes, own)
            else:
                of_set = graph.op("Sub", graph.op("Mul", passes, 4.0), 1.0)
                merits = graph.op("Where", is_set, of_set, graph.op("Add", chances, own))
                chosen = self._largest(merits)
        return graph.op("Where", lacks_basis, own, chosen), withheld

    def _cheapest(self, policy: Policy, chances: Value) -> tuple[Value, Value]:
        graph, costs, classes = self.graph, policy.costs, np.arange(len(self.model.classes))
        assert costs is not None
        if not self.model.multilabel:
            expected = graph.op(
                "MatMul", chances, costs.of_rows(classes[:, None], classes).astype("f8")
            )
            return self._largest(graph.op("Neg", expected)), graph.op("ReduceMin", expected, [1])
        of_wrong, of_missing = costs.of_mistakes(*np.eye(2))
        if_given = graph.op("Mul", graph.op("Sub", 1.0, chances), of_wrong)
        if_left_out = graph.op("Mul", chances, of_missing)
        chosen = self._ones(graph.op("Less", if_given, if_left_out))
        return chosen, self._sum(graph.op("Min", if_given, if_left_out))

    def _word_signals(self, words: WordTable, n_texts: Value) -> tuple[Value, Value, Value]:
        graph, profile = self.graph, self.model.word_profile
        assert profile is not None
        table = word_table(profile.hashes, profile.frequencies, profile.n_texts)
        # Few rows differ, so each word stores only the number of its row. -1 is for an unknown one.
        rows, places = np.unique(table[:-1], axis=0, return_inverse=True)
        rows = np.vstack([rows, table[-1]]).astype(np.float64)
        row_of = dict(zip(profile.hashes.tolist()[::-1], places.tolist()[::-1], strict=True))
        hashes = graph.op("BitwiseAnd", words.hashes.values, 0xFFFFFFFF)
        by_word = graph.op("Gather", rows, graph.look_up(hashes, row_of))
        sums = graph.sums_by(words.found.texts, by_word, n_texts, 3)
        lengths, rarity, information = graph.ops(3, "Split", sums, axis=1, num_outputs=3)
        mean = graph.op("Div", rarity, graph.op("Max", lengths, 1.0))
        commonness = graph.op(
            "Neg", graph.op("Where", graph.op("Greater", lengths, 0.0), mean, 1.0)
        )
        return commonness, graph.op("Log", graph.op("Add", information, 1.0)), lengths

    def _doubted(self, chances: Value) -> Value:
        calibration = self.model.calibration
        if calibration.priors is None:
            return chances
        kept = self.graph.op("Mul", chances, 1 - calibration.doubt)
        return self.graph.op("Add", kept, calibration.doubt * calibration.priors)

    def _corrected(self, chances: Value, winners: Value, curve: Array) -> Value:
        graph = self.graph
        of_winners = graph.op("Mul", chances, winners)
        odds = graph.op("Div", graph.op("Sub", chances, of_winners), self._sum(of_winners))
        others, runner_up = self._sum(odds), graph.op("ReduceMax", odds, [1])
        against = graph.op("Log", graph.op("Max", others, np.exp(-ODDS_LIMIT)))
        wanted = graph.op("Exp", graph.op("Sub", graph.op("Mul", against, curve[0]), curve[1]))
        bound = graph.op("Pow", graph.op("Max", runner_up, 1e-300), RUNNER_UP_POWER)
        scales = graph.op("Min", graph.op("Div", wanted, graph.op("Add", others, 1e-300)), bound)
        scaled = graph.op("Add", graph.op("Mul", odds, scales), winners)
        return graph.op("Div", scaled, self._sum(scaled))

    def _largest(self, scores: Value) -> Value:
        classes = np.arange(len(self.model.classes))
        return self._ones(self.graph.op("Equal", self.graph.op("ArgMax", scores, axis=1), classes))

    def _ones(self, flags: Value) -> Value:
        return self.graph.cast(flags, np.float64)

    def _sum(self, matrix: Value) -> Value:
        return self.graph.op("ReduceSum", matrix, [1])
