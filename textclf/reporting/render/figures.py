"""Figures as SVG. Text is left for the viewer to draw, so every script shows with its own fonts."""

import io
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure as Drawing
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from textclf.base.cells import one_line
from textclf.reporting.page import Figure, Heatmap, Panel

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "textclf",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=[*mpl.color_sequences["tab10"], "#393b79", "#637939"]),
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_LINES: dict[str, dict[str, Any]] = {
    "line": {},
    "marked": {"marker": "o", "markersize": 4},
    "dashed": {"linestyle": "--", "linewidth": 1, "color": "#777"},
    "faint": {"linewidth": 0.6, "color": "#b5c4d6"},
    "cloud": {"marker": ".", "markersize": 3, "linestyle": "none", "color": "#b5c4d6"},
    "points": {"marker": "o", "markersize": 5, "linestyle": "none", "alpha": 0.8},
}
# Sizes are in inches. They are worked out here, since a layout engine adds 0.12 s to each figure.
_PLOT_WIDTH, _PLOT_HEIGHT, _CHARACTER = 3.3, 2.5, 0.068
_LABEL_LIMIT, _LEGEND_INSIDE = 44, 4


def to_svgs(figure: Figure) -> list[str]:
    """Draw each of a figure's plots apart, so that a narrow page can stack them."""
    # matplotlib warns of glyphs that its own font lacks, though it only measures with it.
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        content = figure.content
        if isinstance(content, Heatmap):
            return [_svg(_heatmap(content))]
        return [_svg(_plot(panel)) for panel in content]


def width_of(svg: str) -> float:
    """A drawing's width in CSS pixels."""
    points = svg.partition('width="')[2].partition("pt")[0]
    return float(points) * 96 / 72


def _svg(drawing: Drawing) -> str:
    out = io.StringIO()
    FigureCanvasSVG(drawing).print_svg(out, metadata={"Date": None})
    return out.getvalue()


def _labels(names: Sequence[Any] | Any) -> tuple[list[str], float]:
    """Shortened, and the width of the longest."""
    labels = [one_line(str(name), _LABEL_LIMIT) for name in names]
    widths = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in label) for label in labels]
    return labels, _CHARACTER * max(widths, default=0)


def _place(drawing: Drawing, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = drawing.get_size_inches()
    return drawing.add_axes((left / across, bottom / up, width / across, height / up))


def _plot(panel: Panel) -> Drawing:
    """At most as wide as a phone can show. A long legend goes below the plot."""
    names, legend_width = _labels([series.label for series in panel.series if series.label])
    categories, category_width = _categories(panel)
    left, bottom, height = 0.7, 0.55, _PLOT_HEIGHT
    if panel.kind == "rows":
        left = category_width + 0.3
        height = max(1.0, 0.19 * len(categories) * len(panel.series) ** 0.6)
    elif _slanted(categories, category_width):
        bottom += 0.6 * category_width
    legend_height = 0.185 * len(names) + 0.1 if _legend_below(panel, names) else 0.0
    width = max(_PLOT_WIDTH + 0.7 - left, _PLOT_WIDTH / 2)
    across = max(left + width + 0.2, legend_width + 0.8, 0.078 * len(panel.title))
    drawing = Drawing((across, legend_height + bottom + height + 0.35))
    axes = _place(drawing, left, legend_height + bottom, width, height)
    _draw(axes, panel)
    drawing.text(
        0.5, 1 - 0.24 / drawing.get_figheight(), one_line(panel.title), ha="center", size=10
    )
    return drawing


def _categories(panel: Panel) -> tuple[list[str], float]:
    """None, for lines over numbers."""
    if panel.kind != "lines":
        return _labels(panel.series[0].x)
    named = (
        x
        for series in panel.series
        if len(series.x) and isinstance(series.x[0], str)
        for x in series.x
    )
    return _labels(list(dict.fromkeys(named)))


def _name_ticks(axes: Axes, categories: list[str], width: float) -> None:
    slant: Any = {"rotation": 35, "ha": "right"} if _slanted(categories, width) else {}
    axes.set_xticks(range(len(categories)), categories, fontsize=8, **slant)


def _legend_below(panel: Panel, names: list[str]) -> bool:
    wide = _labels(names)[1] > _PLOT_WIDTH / 2
    return wide or len(names) > (_LEGEND_INSIDE if panel.kind == "lines" else 0)


def _slanted(categories: list[str], width: float) -> bool:
    return (width + _CHARACTER) * len(categories) > _PLOT_WIDTH


def _draw(axes: Axes, panel: Panel) -> None:
    handles = _draw_lines(axes, panel) if panel.kind == "lines" else _draw_bars(axes, panel)
    if panel.y_top is not None:
        lowest = min(min(series.y) for series in panel.series)
        axes.set_ylim(0.95 * lowest or None, panel.y_top)
    _use_log_scales(axes, panel)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    named = [(h, s.label) for h, s in zip(handles, panel.series, strict=True) if s.label]
    if named:
        names = _labels([label for _, label in named])[0]
        below: Any = {
            "loc": "lower left",
            "bbox_transform": axes.figure.transSubfigure,
            "bbox_to_anchor": (0.02, 0),
        }
        axes.legend([h for h, _ in named], names, **(below if _legend_below(panel, names) else {}))


def _use_log_scales(axes: Axes, panel: Panel) -> None:
    for name, axis, wanted in (
        ("xscale", axes.xaxis, panel.x_log),
        ("yscale", axes.yaxis, panel.y_log),
    ):
        if wanted:
            axes.set(**{name: "log"})
            axis.set_minor_locator(NullLocator())
            low, high = axis.get_view_interval()
            if high < 30 * low:
                axis.set_major_locator(
                    MaxNLocator(5) if high < 4 * low else LogLocator(subs=(1, 2, 5))
                )
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _draw_lines(axes: Axes, panel: Panel) -> list[Any]:
    handles = [axes.plot(s.x, s.y, **_LINES[s.style])[0] for s in panel.series]
    if all(isinstance(series.x, range) for series in panel.series):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    categories, width = _categories(panel)
    if categories:
        axes.margins(x=0.15)
        _name_ticks(axes, categories, width)
    return handles


def _draw_bars(axes: Axes, panel: Panel) -> list[Any]:
    categories, width = _categories(panel)
    places, thickness = np.arange(len(categories)), 0.8 / len(panel.series)
    bar = axes.barh if panel.kind == "rows" else axes.bar
    handles = [
        bar(places - 0.4 + (n + 0.5) * thickness, series.y, thickness)
        for n, series in enumerate(panel.series)
    ]
    if panel.kind == "rows":
        axes.set_yticks(places, categories, fontsize=8)
        axes.set_ylim(len(places) - 0.4, -0.6)
    else:
        _name_ticks(axes, categories, width)
    return handles


def _heatmap(heatmap: Heatmap) -> Drawing:
    (columns, below), (rows, beside) = _labels(heatmap.columns), _labels(heatmap.rows)
    tall = float(np.clip(3.2 / len(rows), 0.27, 0.8))
    wide = max(tall, min(3.0 / len(columns), 0.8))
    size = 8.0
    below, beside = below * size / 8.5, beside * size / 8.5
    upright = below > wide
    left, bottom = beside + 0.5, (below if upright else 0.15) + 0.5
    width, height = wide * len(columns), tall * len(rows)
    drawing = Drawing((max(left + width, len(heatmap.title) * 0.08) + 0.3, bottom + height + 0.45))
    axes = _place(drawing, left, bottom, width, height)
    top = float(np.abs(heatmap.values).max()) or 1.0
    colours = ("RdBu", -top) if heatmap.values.min() < 0 else ("Blues", 0.0)
    axes.imshow(
        heatmap.values, colours[0], vmin=colours[1], vmax=top, aspect="auto", interpolation="none"
    )
    axes.set_axis_off()
    # Plain text costs a fifth of what a tick does.
    for place, name in enumerate(rows):
        axes.text(-0.5 - 0.05 / wide, place, name, ha="right", va="center", size=size)
    turn: Any = (
        {"rotation": 90, "ha": "right", "va": "center"}
        if upright
        else {"ha": "center", "va": "top"}
    )
    for place, name in enumerate(columns):
        axes.text(
            place, len(rows) - 0.5 + 0.05 / tall, name, size=size, rotation_mode="anchor", **turn
        )
    for row, column in np.argwhere(heatmap.notes).tolist():
        colour = "white" if abs(heatmap.values[row, column]) > 0.55 * top else "#222"
        note = f"{heatmap.notes[row, column]:g}"
        axes.text(column, row, note, ha="center", va="center", size=size, color=colour)
    across, up = drawing.get_size_inches()
    drawing.text(0.5, 1 - 0.28 / up, heatmap.title, ha="center", size=10)
    drawing.text((left + width / 2) / across, 0.1 / up, heatmap.x_label, ha="center")
    drawing.text(
        0.1 / across, (bottom + height / 2) / up, heatmap.y_label, rotation=90, va="center"
    )
    return drawing
