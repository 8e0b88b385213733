"""The files of a .tar.gz, in memory. `tarfile` takes ten times as long over 50,000 small ones."""

from pathlib import Path

from isal import igzip

_BLOCK = 512
_FILE_KINDS = (0, ord("0"))


def read_files(archive: Path, folder: bytes) -> dict[str, bytes]:
    """Read files from a tar archive.

    By name, those whose name starts with `folder`. Names must fit the header's 100 bytes.
    """
    tar, files, position = igzip.decompress(archive.read_bytes()), {}, 0
    while position < len(tar) and tar[position]:
        start = position + _BLOCK
        size = int(tar[position + 124 : position + 136].rstrip(b"\0 "), 8)
        if tar[position + 156] in _FILE_KINDS:
            name = tar[position : position + 100].rstrip(b"\0").removeprefix(b"./")
            # Archives made on a Mac have a "._" file beside each real one.
            if name.startswith(folder) and b"/." not in name:
                files[name.decode()] = tar[start : start + size]
        position = start + (size + _BLOCK - 1) // _BLOCK * _BLOCK
    return files
