import csv
import io

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from textclf.base.cells import csv_safe
from textclf.data.tables.csv_writer import csv_rows

CELLS = st.text(st.sampled_from(list("a1.,;\t\r\n\"' =+-@é＝😀")), max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5), st.sampled_from(",\t"))
def test_rows_equal_pythons_csv_module(rows, separator):
    expected = io.StringIO()
    csv.writer(expected, delimiter=separator).writerows([map(csv_safe, row) for row in rows])
    columns = [pa.array([row[place] for row in rows], pa.string()) for place in range(3)]
    assert csv_rows(columns, separator).tobytes().decode() == expected.getvalue()


def test_numbers_read_back_the_same_and_get_no_apostrophe():
    numbers = [-1.5, 1e-9, -1e300, 0.1 + 0.2, -np.inf, None]
    wholes = [-3, 0, 2**62, None, 7, 8]
    written = csv_rows([pa.array(numbers), pa.array(wholes)], ",").tobytes().decode()
    rows = list(csv.reader(io.StringIO(written)))
    assert [float(row[0]) if row[0] else None for row in rows] == numbers
    assert [int(row[1]) if row[1] else None for row in rows] == wholes
