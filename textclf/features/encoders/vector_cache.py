"""Embeds a corpus on the workers, and keeps each text's vector for later runs."""

import hashlib
import time

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cache import entries_named, read_entry, write_entry
from textclf.base.jobs import Pool, in_order
from textclf.base.progress import progress
from textclf.base.strings import Strings
from textclf.features.encoders.encoder import Encoder

_SECONDS_BETWEEN_SAVES = 10  # the most work that a killed run loses
_LONG_WORK = 200  # texts
_TEXTS_COUNTED, _TOKENS_TIMED = 300, 2_500


def embed_corpus(encoder: Encoder, texts: Strings, pool: Pool, deadline: float | None) -> Array:
    """Each distinct text is embedded once. What is done is kept, even if the work is cut short."""
    digests = _digests(texts)
    _, firsts, first_of = np.unique(digests, return_index=True, return_inverse=True)
    vectors = np.empty((len(texts), encoder.width), np.float32)
    new = firsts[~_fill_from_cache(encoder, digests[firsts], firsts, vectors)]
    jobs = encoder.jobs(texts, new)
    results = in_order(pool, encoder.embed, ((texts.tolist(rows),) for rows in jobs), deadline)
    unsaved: list[Array] = []
    saved_at = time.monotonic()
    try:
        with progress("Embedding", len(new), shown=len(new) > _LONG_WORK) as advance:
            for rows, result in zip(jobs, results, strict=True):
                vectors[rows] = result
                unsaved.append(rows)
                advance(len(rows))
                if time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                    _save(encoder, unsaved, digests, vectors)
                    unsaved, saved_at = [], time.monotonic()
    finally:
        _save(encoder, unsaved, digests, vectors)
    repeats = np.flatnonzero(firsts[first_of] != np.arange(len(texts)))
    vectors[repeats] = vectors[firsts[first_of[repeats]]]
    return vectors


def seconds_to_embed(encoder: Encoder, texts: Strings, pool: Pool) -> float:
    """A forecast for the texts that are not in the cache, from timing a few on every worker."""
    distinct, firsts = np.unique(_digests(texts), return_index=True)
    for key in entries_named(encoder.cache_name):
        if stored := read_entry(key, only=["digests"]):
            is_new = ~np.isin(distinct, stored["digests"])
            distinct, firsts = distinct[is_new], firsts[is_new]
    if not len(firsts):
        return 0.0
    sample = texts.tolist(firsts[:_TEXTS_COUNTED])  # in the order of their digests, so at random
    tokens = np.array([len(ids) for ids in encoder.token_ids(sample)])
    # Those of middling length, since a real job holds texts of like length.
    by_length = np.argsort(tokens)
    middle = np.searchsorted(np.cumsum(tokens[by_length]), tokens.sum() / 2)
    nearest = np.argsort(np.abs(tokens - tokens[by_length[middle]]), kind="stable")
    timed = nearest[: np.searchsorted(np.cumsum(tokens[nearest]), _TOKENS_TIMED) + 1]
    calls = [(encoder, [sample[place] for place in timed])] * pool.size
    seconds = np.mean(list(in_order(pool, _seconds_for, calls)))
    return float(seconds / tokens[timed].sum() * tokens.mean() * len(firsts) / pool.size)


def _seconds_for(encoder: Encoder, texts: list[str]) -> float:
    encoder.embed(texts[:1])  # loads it
    began = time.perf_counter()
    encoder.embed(texts)
    return time.perf_counter() - began


def _digests(texts: Strings) -> Array:
    return np.array([hashlib.sha256(text).digest()[:16] for text in texts.encoded()], "S16")


def _fill_from_cache(encoder: Encoder, distinct: Array, rows: Array, vectors: Array) -> Array:
    """Flags for the sorted `distinct` digests whose `rows` of `vectors` it filled."""
    is_found = np.zeros(len(distinct), np.bool_)
    for key in entries_named(encoder.cache_name):
        listed = read_entry(key, only=["digests"])
        if listed is None:
            continue
        places = np.minimum(np.searchsorted(distinct, listed["digests"]), len(distinct) - 1)
        is_wanted = (distinct[places] == listed["digests"]) & ~is_found[places]
        if is_wanted.any() and (stored := read_entry(key)):
            vectors[rows[places[is_wanted]]] = stored["vectors"][is_wanted]
            is_found[places[is_wanted]] = True
    return is_found


def _save(encoder: Encoder, jobs: list[Array], digests: Array, vectors: Array) -> None:
    if jobs:
        rows = np.concatenate(jobs)
        name = hashlib.sha256(digests[rows].tobytes()).hexdigest()[:16]
        arrays = {"digests": digests[rows], "vectors": vectors[rows]}
        write_entry(f"{encoder.cache_name}-{name}", arrays)
