from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numba.core.compiler_lock import global_compiler_lock

from textclf.base import jobs
from textclf.base import jobs as clock
from textclf.base.strings import Strings
from textclf.features.words import word_hashes
from textclf.kernels import jit
from textclf.kernels.lexicon import Lexicon
from textclf.kernels.sparse import Sparse


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_equal_dense_numpy_at_every_width(dtype):
    random = np.random.default_rng(0)
    matrix = sp.random_array((40, 30), density=0.2, rng=random, dtype=np.float32)
    ours, dense = Sparse.from_scipy(matrix), matrix.toarray().astype(np.float64)
    tolerance = {"atol": 1e-5 if dtype is np.float32 else 1e-12}
    for width in [*range(1, 41), 64, 77, 100]:
        right, left = random.normal(size=(30, width)), random.normal(size=(40, width))
        np.testing.assert_allclose(ours @ right.astype(dtype), dense @ right, **tolerance)
        np.testing.assert_allclose(
            ours.transposed_times(left.astype(dtype)), dense.T @ left, **tolerance
        )


@given(st.lists(st.binary(max_size=3).map(lambda b: b"same 8 b" * (len(b) % 3) + b), max_size=60))
def test_lexicon_equals_a_dict(strings):
    expected = {}
    ids = [expected.setdefault(s, len(expected)) if s else -1 for s in strings]
    lexicon = Lexicon()
    assert lexicon.ids_of(Strings.from_bytes(strings)).tolist() == ids
    assert lexicon.strings.encoded() == list(expected)


def test_lexicon_grows_and_tells_apart_words_with_one_prefix():
    words = [f"a-long-shared-prefix-{n}" for n in range(50_000)] + ["x" * 100_000, "\0", "\0\0"]
    lexicon = Lexicon()
    assert lexicon.ids_of(Strings.pack(words * 2)).tolist() == [*range(len(words))] * 2
    frozen = Lexicon.frozen(lexicon.strings)
    assert frozen.ids_of(Strings.pack([words[7], "a-long-shared-prefix-x"])).tolist() == [7, -1]
    assert len(frozen) == len(words)


def test_the_work_clock_stands_still_for_the_compiler(monkeypatch):
    now = [0.0]
    for module in jit, clock:
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    began = clock.work_clock()
    with global_compiler_lock, global_compiler_lock:
        now[0] += 5
    now[0] += 2
    assert clock.work_clock() - began == pytest.approx(2)


def test_the_work_clock_stands_still_while_a_worker_compiles(monkeypatch):
    now = [0.0]
    for module in jit, clock, jobs:
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def job():
        with global_compiler_lock:
            now[0] += 5
        now[0] += 2

    class Elsewhere(jobs.InTurn):
        def submit(self, function, *arguments):
            return jobs.Lazy(lambda: worker.submit(function, *arguments).result())

    with ThreadPoolExecutor(1) as worker:
        for pool in jobs.InTurn(), Elsewhere():
            began = clock.work_clock()
            list(jobs.in_order(pool, job, [(), ()]))
            assert clock.work_clock() - began == pytest.approx(4)


@given(st.lists(st.text(st.characters(codec="utf-8"))))
def test_a_words_hash_is_the_documented_sum(words):
    expected = [sum(ord(c) * 0x7F4A7C15**n for n, c in enumerate(word)) % 2**32 for word in words]
    assert word_hashes(Strings.pack(words)).tolist() == expected
