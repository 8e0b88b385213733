import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from textclf.base.strings import Strings
from textclf.kernels.typos import respelt


def variants(word):
    return {word, *(word[:place] + word[place + 1 :] for place in range(len(word)))}


@given(st.dictionaries(st.text("aöы😀", min_size=1, max_size=5), st.integers(0, 4), min_size=1))
def test_a_lone_word_becomes_the_commonest_word_one_slip_away(counts):
    words, frequency = list(counts), np.array(list(counts.values()), np.int32)
    packed = Strings.pack(words)
    meant = respelt(packed.data, packed.offsets, frequency, np.ones(len(words), np.bool_))
    for word, chosen in zip(words, (words[number] for number in meant), strict=True):
        near = [other for other in words if counts[other] > 1 and variants(word) & variants(other)]
        if counts[word] == 1 and len(word) > 1 and near:
            assert chosen in near and counts[chosen] == max(counts[other] for other in near)
        else:
            assert chosen == word
