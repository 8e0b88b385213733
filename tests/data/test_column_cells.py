"""Numbers, categories and dates, as people save them."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import corpus, folds_of, orders
from textclf import TextclfError
from textclf.reporting.data_summary import describe_data


def read(cells, **settings):
    table = {"text": [f"row {n}" for n in range(len(cells))], "x": cells}
    table["label"] = ["ab"[n % 2] for n in range(len(cells))]
    ((column, values),) = corpus(dataset=table, features=["x"], **settings).texts.columns.items()
    return column.kind, values.tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "2", ""], [1.5, 2, np.nan]),
        (["1,5", "2", "NA"], [1.5, 2, np.nan]),
        (["1,200", "950", "n/a"], [1200, 950, np.nan]),
        (["1.200", "950"], [1200, 950]),
        (["1.200", "0.950"], [1.2, 0.95]),
        (["1.125", "3"], [1.125, 3]),
        (["1.200,5", "1.200"], [1200.5, 1200]),
        (["$1,200.50", "$ 3"], [1200.5, 3]),
        (["1\u00a0200,5 €", "\u22123 €"], [1200.5, -3]),
        (["12%", "7,5 %"], [0.12, 0.075]),
        (["1e3", " 4 "], [1000, 4]),
        ([1.5, None, np.inf], [1.5, np.nan, np.nan]),
    ],
    ids=str,
)
def test_numbers(cells, expected):
    kind, values = read(cells)
    assert kind == "number"
    np.testing.assert_allclose(values, expected)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"])
def test_dates(spelling):
    days = pd.to_datetime(["2024-01-31", "2024-02-01", None, "2023-12-25"])
    kind, values = read(days.strftime(spelling).fillna("").tolist())
    assert kind == "date"
    np.testing.assert_array_equal(values, [19753, 19754, np.nan, 19716])
    np.testing.assert_array_equal(read(pd.Series(days))[1], values)


def test_categories_ignore_case_spacing_and_what_a_spreadsheet_does_to_codes():
    assert read(["Web ", "WEB", "", "May"]) == ("category", ["web", "web", "", "may"])
    assert read(["007", "7.0", "8"], categorical=["x"]) == ("category", ["7", "7", "8"])
    assert read([7.0, np.nan, 12345678901.0], categorical="x")[1] == ["7", "", "12345678901"]
    assert read([True, False]) == read(["TRUE", "false"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,200", "3,141"], "could part thousands or decimals"),
        ([*map(str, range(30)), "12 kg"], "row 31: the column 'x' has '12 kg'"),
        (["01/02/2024", "03/04/2024"], "more than one order"),
        (["2024-01-31"] * 30 + ["soon"], "row 31: 'soon' cannot be read as a time"),
    ],
)
def test_unclear_cells_get_a_message(cells, message):
    with pytest.raises(TextclfError, match=message):
        read(cells)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ["prize"]}, "no column 'prize'.*price"),
        ({"features": ["label"]}, "both the label and one of the features"),
        ({"features": ["age"], "categorical": ["price"]}, "dataset.features does not"),
        ({"features": ["age"], "test": orders(9).drop(columns="age")}, "test data has no column"),
    ],
)
def test_wrong_columns_are_named(settings, message):
    with pytest.raises(TextclfError, match=message):
        corpus(dataset=orders(), **settings)


def test_a_row_with_columns_and_no_text_is_used():
    table = orders(40)
    table.loc[:9, "text"] = ""
    assert (corpus(dataset=table).n_train, corpus(dataset=table, features="age").n_train) == (
        30,
        40,
    )


def test_columns_that_give_the_label_away_and_ids_are_named():
    table, random = orders(), np.random.default_rng(1)
    stars = random.integers(1, 6, len(table))
    table = table.assign(
        label=stars,
        recommends=(stars > 3) ^ (random.random(len(table)) < 0.03),
        refunded=np.where(stars == 1, table.price, np.nan),
        number=np.arange(len(table)) + 5000,
        reference=[f"R-{n}" for n in random.permutation(len(table))],
        visits=random.geometric(1e-6, len(table)),
    )
    lines = describe_data(
        folds_of(dataset=table, features=list(table.columns.drop(["text", "label"]))).overlap
    )
    assert [line.split("'")[1] for line in lines if "gives the label" in line] == [
        "recommends",
        "refunded",
    ]
    assert [line.split("'")[1] for line in lines if "like an id" in line] == ["number", "reference"]
    assert any(
        "as a category: channel, reference" in line.replace(" recommends,", "") for line in lines
    )
