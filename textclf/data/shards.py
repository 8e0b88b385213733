"""Cuts a table's files into shards of bounded size, without parsing them."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from textclf.data.tables.parts import Shard, files_of, folder_of, is_parquet, refuse_several_splits
from textclf.data.tables.reader import BY_EXTENSION, read_tables
from textclf.data.tables.table import ReadOptions, Wanted, named_character

SHARD_BYTES = 20_000_000  # of text: a worker needs about 15 times that while it counts terms
_FEWEST_SHARDS, _LEAST_BYTES = 4, 1_000_000  # so that a lone file still fills some cores


def shards_of(given: str, wanted: Wanted, options: ReadOptions) -> list[Shard]:
    """A file that is compressed, or whose format has no rows to cut between, is one shard."""
    path = Path(given).expanduser()
    folder, files = folder_of(path), files_of(path)
    refuse_several_splits(folder, files)
    if not (files or path.is_file()):
        next(read_tables(given, wanted, options))  # which names the cause, if it is missing
        return [Shard(folder, path)]
    files = files or [path]
    size = min(
        max(sum(file.stat().st_size for file in files) // _FEWEST_SHARDS, _LEAST_BYTES), SHARD_BYTES
    )
    return [
        shard
        for file in files
        for shard in (
            _of_parquet(folder, file, size)
            if is_parquet(file)
            else _of_text(folder, file, size, wanted, options)
        )
    ]


def _of_parquet(folder: Path, file: Path, size: int) -> Iterator[Shard]:
    from pyarrow import parquet

    metadata, first, held = parquet.read_metadata(file), 0, 0
    for place in range(metadata.num_row_groups):
        held += metadata.row_group(place).total_byte_size
        if held >= size or place + 1 == metadata.num_row_groups:
            yield Shard(folder, file, range(first, place + 1))
            first, held = place + 1, 0


def _of_text(
    folder: Path, file: Path, size: int, wanted: Wanted, options: ReadOptions
) -> list[Shard]:
    kind = BY_EXTENSION.get(file.suffix.lower()) and (
        options.format or BY_EXTENSION[file.suffix.lower()]
    )
    total = file.stat().st_size
    with file.open("rb") as stream:
        start = stream.read(1000)
        is_by_lines = b"\0" not in start and not start.lstrip().startswith(
            b"["
        )  # no UTF-16 or JSON
        if total < 1.5 * size or kind not in ("csv", "jsonl") or not is_by_lines:
            return [Shard(folder, file)]
        stream.seek(0)
        if kind == "csv":  # the title and the header
            first_row = next(read_tables(str(file), wanted, options)).numbers[:1].sum()
            for _ in range(first_row - 1):
                stream.readline()
        head, quote = stream.tell(), named_character(options.quote or "double").encode()
        cuts = [head]
        while block := stream.read(size) + stream.readline():
            if kind == "csv" and quote:  # a line break inside quotation marks ends no row
                n_quotes = block.count(quote)
                while n_quotes % 2 and (line := stream.readline()):
                    n_quotes += line.count(quote)
            cuts.append(stream.tell())
    spans = [range(*ends) for ends in pairwise(cuts)]
    return [
        Shard(folder, file, range(spans[0].stop)),
        *(Shard(folder, file, s, head) for s in spans[1:]),
    ]
