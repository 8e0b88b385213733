"""Several runs' loss curves in one plot."""

from collections.abc import Iterable

from textclf.reporting.page import Panel, Series

_HEADROOM = 2.0  # times the loss at the start


def loss_panel(title: str, curves: Iterable[tuple[str, list[float]]]) -> Panel:
    """A run whose loss swings or diverges leaves the plot, so that it does not flatten the rest."""
    series = [Series(name, range(len(losses)), losses) for name, losses in curves]
    top = _HEADROOM * max((line.y[0] for line in series), default=0)
    is_cut = {max(line.y) > top for line in series} == {True, False}  # some, and not all
    return Panel(title, "iteration", "mean loss", series, y_log=True, y_top=top if is_cut else None)
