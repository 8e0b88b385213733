"""Small files that unpack to huge ones, and damaged ones, get one quick refusal."""

import gzip
import io
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pytest

from tests.data.samples import HEADER, ROWS, pairs, read
from tests.helpers import corpus
from textclf.base import machine
from textclf.base.errors import DataError


def refused_in_bounded_memory(name, message):
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=message):
            corpus(dataset=name)
        assert tracemalloc.get_traced_memory()[1] < 250e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "start", "filler", "message"),
    [
        ("d.csv.gz", b"text,label\na,x\n", b"word ", "line 3: the row is past the limit"),
        ("d.csv.gz", b'text,label\na,x\n"', b"word\n", "line 3: the row is past the limit"),
        ("d.jsonl.gz", b'{"text": "', b"word ", "line 1: the row is past the limit"),
        ("d.txt.gz", b"__label__a ", b"word ", "line 1: the row is past the limit"),
        ("d.json.gz", b"[", b"{},{},", "past the limit for a file that is read whole"),
    ],
)
def test_a_huge_text_is_refused_while_it_is_read(name, start, filler, message):
    Path(name).write_bytes(gzip.compress(start) + gzip.compress(filler * 2_000_000) * 300)
    refused_in_bounded_memory(name, message)


def workbook(cells):
    book = openpyxl.Workbook()
    for row in HEADER, *ROWS * 100:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save("data.xlsx")
    return "data.xlsx"


def test_a_workbook_that_would_fill_the_memory_is_refused():
    refused_in_bounded_memory(workbook({"XFD2": "stray"}), "column XFD")
    with zipfile.ZipFile(workbook({}), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 50_000_000)
    refused_in_bounded_memory("data.xlsx", "unpacks to 50 MB")


def test_one_long_text_in_many_cells_is_refused():
    import xlsxwriter

    with xlsxwriter.Workbook("data.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["text", *["w" * 30_000] * 10_000])
    refused_in_bounded_memory("data.xlsx", "unpacks to 300 MB")


def test_a_stray_cell_in_the_last_row_costs_nothing():
    name = workbook({"A5000": "far", "B5000": "talk", "A1048576": "stray"})
    tracemalloc.start()
    loaded = corpus(dataset=name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pairs(loaded) == [*ROWS * 100, ("far", "talk")] and loaded.row_numbers[-1] == 5000
    assert "1 with no label (row 1048576)" in str(loaded.accounts[0]) and peak < 20e6


@pytest.mark.parametrize(
    ("offset", "value", "message"), [(8, 1, "needs a password"), (10, 9, "rare compression")]
)
def test_a_zip_that_cannot_be_opened(offset, value, message):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", "text,label\n")
    data = bytearray(packed.getvalue())
    data[data.index(b"PK\x01\x02") + offset] = value
    with pytest.raises(DataError, match=message):
        read(bytes(data), "data.zip")


@pytest.mark.parametrize("name", ["data.json", "data.jsonl"])
def test_json_that_is_nested_too_deeply(name):
    with pytest.raises(DataError, match="nested too deeply"):
        read('{"text":' * 100_000 + "1" + "}" * 100_000, name)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/pod/box",
            {
                "pod/cpu.max": "50000 100000",
                "pod/box/cpu.max": "max 100000",
                "pod/box/memory.max": "1000000",
            },
        ),
        (
            "3:cpu,cpuacct:/host/box\n2:memory:/host/box",
            {
                "cpu/cpu.cfs_quota_us": "100000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1000000",
            },
        ),
    ],
)
@pytest.mark.skipif(not Path("/proc/self").exists(), reason="control groups are Linux's")
def test_a_containers_limits_are_the_machines(groups, files, monkeypatch):
    for name, text in {"cgroup": groups, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(machine, "_PROCESS", Path())
    monkeypatch.setattr(machine, "_CGROUPS", Path())
    assert (machine.core_count.__wrapped__(), machine.memory_bytes()) == (1, 10**6)
