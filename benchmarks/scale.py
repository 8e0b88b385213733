"""Sentiment140's real size, many classes, and long documents."""

from collections.abc import Iterator

import numpy as np

from benchmarks import corpora
from benchmarks.harness import Row, cases_of, sized, workspace
from benchmarks.jobs import side_by_side

_BIGRAMS = "vectorizer.ngram_max=2"
_NEW_WORD_SHARE = 0.03  # the vocabulary then grows about as Sentiment140's does


def generate_tweets(rows: int, seed: int = 0) -> tuple[list[str], list[str]]:
    """Each joins halves of two real tweets of one class, and has a few words respelt."""
    data, random = corpora.load("tweets"), np.random.default_rng(seed)
    by_label: dict[str, list[list[str]]] = {}
    for text, label in zip(data.texts, data.labels, strict=True):
        by_label.setdefault(label, []).append(text.split())
    labels, texts = random.choice(sorted(by_label), rows).tolist(), []
    for label, (a, b, change, place), suffix in zip(
        labels, random.random((rows, 4)).tolist(), random.zipf(1.1, rows).tolist(), strict=True
    ):
        first, second = (by_label[label][int(draw * len(by_label[label]))] for draw in (a, b))
        words = first[: len(first) // 2 + 1] + second[len(second) // 2 + 1 :]
        if change < _NEW_WORD_SHARE * len(words):
            words[int(place * len(words))] += f"x{suffix:x}"
        texts.append(" ".join(words))
    return texts, labels


def scale() -> Iterator[Row]:
    with workspace() as space:
        texts, labels = generate_tweets(sized(1_600_000, 600))
        tenth = len(texts) // 10
        corpora.write_csv(space.folder / "tweets.csv", texts[:tenth], labels[:tenth])
        small = space.typical("train", *corpora.overrides("tweets.csv"), _BIGRAMS)
        corpora.write_csv(space.folder / "tweets.csv", texts, labels)
        # This run also compiles the kernels that only a large corpus needs.
        alone = space.textclf(
            "train", *corpora.overrides("tweets.csv"), _BIGRAMS, "executor.workers=1"
        )
        large, peer, quality = side_by_side(
            space, "tweets.csv", _BIGRAMS, "bigrams dual:1", repeats=1
        )
        yield Row("1.6 million generated tweets, bigrams", large.seconds, peer.seconds, quality)
        yield Row("Its peak memory", large.peak_mb / 1000, peer.peak_mb / 1000, unit="GB")
        yield Row(
            "With `executor.workers=1`", alone.seconds, quality=f"{alone.peak_mb / 1000:.1f} GB"
        )
        growth = (
            f"then {large.seconds / small.seconds:.1f}x the time and "
            f"{large.peak_mb / small.peak_mb:.1f}x the memory"
        )
        yield Row("A tenth of it", small.seconds, quality=growth)
        corpora.write_csv(space.folder / "tweets.csv", texts[:1_000_000], labels[:1_000_000])
        for budget in cases_of([10, 60]):
            run = space.textclf(
                "train", *corpora.overrides("tweets.csv"), "model=auto", f"model.budget={budget}"
            )
            yield Row(
                f"A million tweets, `model=auto`, budget {budget} s",
                run.seconds,
                quality=f"{run.peak_mb / 1000:.1f} GB",
            )


def breadth() -> Iterator[Row]:
    with workspace() as space:
        tweets, reviews = corpora.load("tweets").texts[::3][:30_000], corpora.load("imdb")
        classes, apart = sized((1000, 250), (10, 1))
        topics = [f"{text} topic{row % classes} area{row % 50}" for row, text in enumerate(tweets)]
        corpora.write_csv(
            space.folder / "classes.csv",
            topics,
            [f"c{row % classes}" for row in range(len(topics))],
        )
        by_label = {
            label: [t for t, given in zip(*reviews[:2], strict=True) if given == label]
            for label in ("neg", "pos")
        }
        books = [
            (" ".join(by_label[label][apart * n :][:800]), label)
            for n in range(sized(40, 10))
            for label in by_label
        ]
        corpora.write_csv(space.folder / "long.csv", *map(list, zip(*books, strict=True)))
        for case, name in (
            ("1,000 classes, 30,000 rows, softmax", "classes.csv"),
            ("80 documents of 1 MB", "long.csv"),
        ):
            run = space.textclf("train", *corpora.overrides(name))
            yield Row(case, run.seconds, quality=f"{run.peak_mb / 1000:.1f} GB")
