"""Progress bars. They show only in a terminal or a notebook, and leave nothing behind."""

import html
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

Advance = Callable[[float], None]


@contextmanager
def progress(description: str, total: float | None, shown: bool = True) -> Iterator[Advance]:
    """Show a progress bar. Yields the function that advances it."""
    if shown and "ipykernel" in sys.modules and _in_a_notebook():
        yield from _in_the_cell(description, total)
        return
    if not (shown and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


def _in_a_notebook() -> bool:
    return hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _in_the_cell(description: str, total: float | None) -> Iterator[Advance]:
    """HTML's own bar, which needs no widgets."""
    display, done = import_module("IPython.display"), 0.0

    def bar() -> object:
        extent = f' value="{done}" max="{total}"' if total else ""
        return display.HTML(f"{html.escape(description)} <progress{extent}></progress>")

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        handle.update(bar())

    handle = display.display(bar(), display_id=True)
    try:
        yield advance
    finally:
        handle.update(display.HTML(""))
