from pathlib import Path

import openpyxl

from tests.helpers import corpus

ROWS = [
    ("Café crème, s’il vous plaît", "food"),
    ('She said "no"; twice', "talk"),
    ("first line\nsecond, longer, line", "talk"),
    ("NA", "food"),
    ("null", "talk"),
    ("Über die Straße für £5", "food"),
]
HEADER = ("text", "label")
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def pairs(loaded):
    return [
        (text, loaded.labels[k])
        for text, k in zip(
            loaded.texts.tolist(), loaded.targets.dense().argmax(axis=1), strict=True
        )
    ]


def read(content, name="data.csv", **settings):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return corpus(dataset=name, **settings)


def write_sheets(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("data.xlsx")
    return "data.xlsx"


LAYOUTS = {
    "plain": [HEADER, *ROWS],
    "title": [("Export, March",), (), HEADER, *ROWS],
    "padded title": [("Export", ""), ("", ""), HEADER, *ROWS],
    "empty rows": [HEADER, (), *ROWS[:3], ("", ""), (" ",), *ROWS[3:], (), ()],
    "trailing columns": [(*row, "", "") for row in [HEADER, *ROWS]],
    "trailing in the header only": [(*HEADER, ""), *ROWS],
    "trailing in the rows only": [HEADER, *((*row, "") for row in ROWS)],
    "header spelling": [(" TEXT ", "Label"), *ROWS],
    "joined files": [HEADER, *ROWS[:3], HEADER, *ROWS[3:]],
}
