import csv
import io

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from textclf.base.cells import csv_safe
from textclf.data.writing.csv_writer import csv_rows

CELLS = st.text(st.sampled_from(list("a1.,;\t\r\n\"' =+-@é＝😀")), max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5), st.sampled_from(",\t"))
def test_rows_equal_pythons_csv_module(rows, separator):
    expected = io.StringIO()
    csv.writer(expected, delimiter=separator).writerows([map(csv_safe, row) for row in rows])
    columns = [pa.array([row[place] for row in rows], pa.string()) for place in range(3)]
    assert csv_rows(columns, separator).tobytes().decode() == expected.getvalue()


NUMBERS = st.tuples(st.none() | st.floats(), st.none() | st.floats(0, 1), st.integers(-(2**62), 9))


@given(st.lists(NUMBERS, max_size=6))
def test_numbers_are_spelt_as_python_does_and_get_no_apostrophe(rows):
    expected = io.StringIO()
    csv.writer(expected).writerows(rows[1:])
    kinds = enumerate([pa.float64(), pa.float64(), pa.int64()])
    columns = [pa.array([row[place] for row in rows], kind)[1:] for place, kind in kinds]
    assert csv_rows(columns, ",").tobytes().decode() == expected.getvalue()
