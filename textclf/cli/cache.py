"""Show the cache's size, or clear it."""

import argparse

from textclf.base import cache
from textclf.base.files import remove


def main(arguments: list[str]) -> int:
    """Run `textclf cache`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf cache", description=__doc__)
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.add_argument(
        "--downloads", action="store_true", help="clear the downloaded archives too"
    )
    options = parser.parse_args(arguments)
    if options.action == "clear":
        remove(cache.derived_folder())
        if options.downloads:
            remove(cache.downloads_folder())
    limit = f" of at most {cache.size_limit() / 1e6:,.0f}"
    for folder, bound in (cache.derived_folder(), limit), (cache.downloads_folder(), ""):
        size = sum(path.stat().st_size for path in folder.glob("*"))
        print(f"{folder}: {size / 1e6:,.1f}{bound} MB")
    return 0
