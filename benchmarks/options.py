"""Every option in conf/ as a whole job on newsgroups, beside its peer on the same folds."""

from collections.abc import Iterator

from benchmarks.harness import Row, Workspace, sized, workspace
from benchmarks.jobs import side_by_side

# Our settings, and the peer's features and model. Its solver is the fastest in `peer_solvers`;
# where that is LIBLINEAR, we solve LIBLINEAR's problem too.
_OPTIONS = {
    **{f"model={name}": f"tfidf {name}" for name in ("bnb", "cnb", "knn", "majority", "svm")},
    "model=sklearn": "tfidf sklearn",
    "model=nbsvm": "binary_bigrams nbsvm",
    "model=gnb": None,
    "model=tree": None,
    "optimizer=auto": "tfidf sag:1",
    "optimizer=lbfgs": "tfidf lbfgs:1",
    "optimizer=newton_cg": "tfidf newton-cg:1",
    "optimizer=liblinear": "tfidf dual:1",
    "optimizer=sgd": "tfidf sgd",
    **dict.fromkeys(["optimizer=adam", "optimizer=gd", "optimizer=coordinate", "model.penalty=l1"]),
    **{
        f"vectorizer={name} optimizer=liblinear": f"{name} dual:1"
        for name in ("binary", "binary_bigrams", "count", "word_char")
    },
    **{f"selector={name}": f"{name} sag:1" for name in ("chi2", "zscore", "random")},
    "selector=svd": "svd newton-cg:1",
    **dict.fromkeys(["selector=mi", "selector=lasso", "selector=elasticnet"]),
}
# Where the peer is more accurate: the settings that it differs by.
_AS_THE_PEER = [
    "model=knn vectorizer.tokenizer=sklearn",
    "selector=svd vectorizer.tokenizer=sklearn",
    "optimizer=sgd vectorizer.tokenizer=sklearn model.multiclass=ovr model.C=1.1",
]


def options() -> Iterator[Row]:
    """Once each."""
    cases = list((_OPTIONS | dict.fromkeys(_AS_THE_PEER)).items())
    with workspace() as space:
        for settings, peer in sized(cases, [cases[0], cases[-1]]):
            space.compile_kernels(*settings.split())
            yield _row(space, settings, peer)


def _row(space: Workspace, settings: str, peer: str | None) -> Row:
    if peer is None:
        seconds = space.textclf("train", "dataset=newsgroups", *settings.split()).seconds
        return Row(
            f"`{settings}`", seconds, quality=f"CV accuracy {space.latest('cv/accuracy')[0]:.1%}"
        )
    ours, theirs, quality = side_by_side(space, "newsgroups", settings, peer, repeats=1)
    return Row(f"`{settings}`", ours.seconds, theirs.seconds, quality=quality)
