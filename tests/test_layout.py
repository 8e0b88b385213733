"""The source keeps the shape that docs/architecture.md describes."""

import re
from collections import Counter

from tests.helpers import ROOT

SOURCE = sorted((ROOT / "textclf").rglob("*.py"))


def test_a_folder_has_few_files():
    sizes = Counter(path.parent.name for path in SOURCE if path.parent.name != "kernels")
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}


def test_few_lines_ask_which_task_it_is():
    asks = re.compile(r"task\.(is_multilabel|shortlist_length|precision_gains ==)|isinstance.*task")
    lines = [
        f"{path.name}: {line}"
        for path in SOURCE
        if path.parent.name != "tasks"
        for line in path.read_text().splitlines()
        if asks.search(line)
    ]
    assert 0 < len(lines) <= 25, lines
