"""Figures as SVG. Text is left for the viewer to draw, so every script shows with its own fonts."""

import io
import math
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
    "points": {"marker": "o", "markersize": 5, "linestyle": "none", "alpha": 0.8},
}
# Sizes are in inches. They are worked out here, since a layout engine adds 0.12 s to each figure.
_PLOT_WIDTH, _PLOT_HEIGHT, _CHARACTER = 3.9, 2.7, 0.068
_NEEDS_GUIDES = 25  # columns of a square heat map
_LABEL_LIMIT, _LEGEND_INSIDE, _PAGE_WIDTH = 44, 4, 13


def to_svg(figure: Figure) -> str:
    """Draw a figure."""
    # matplotlib warns of glyphs that its own font lacks, though it only measures with it.
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        content = figure.content
        drawing = _heatmap(content) if isinstance(content, Heatmap) else _panels(content)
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


def _panels(panels: Sequence[Panel]) -> Drawing:
    left, right, bottom, height = (max(sizes) for sizes in zip(*map(_margins, panels), strict=True))
    cell_width, cell_height = left + _PLOT_WIDTH + right, bottom + height + 0.4
    across = min(len(panels), 2 if 2 * cell_width < _PAGE_WIDTH else 1)
    down = math.ceil(len(panels) / across)
    drawing = Drawing((across * cell_width, down * cell_height))
    for place, panel in enumerate(panels):
        row, column = divmod(place, across)
        corner = column * cell_width + left, (down - 1 - row) * cell_height + bottom
        _draw(_place(drawing, *corner, _PLOT_WIDTH, height), panel)
    return drawing


def _margins(panel: Panel) -> tuple[float, float, float, float]:
    """Left, right, below, and the height of the plot itself."""
    names, legend = _labels([series.label for series in panel.series if series.label])
    right = legend + 0.6 if _legend_beside(panel, names) else 0.25
    height = max(_PLOT_HEIGHT, 0.17 * len(names))
    categories, width = _categories(panel)
    if panel.kind == "rows":
        return width + 0.4, right, 0.55, max(1.0, 0.19 * len(categories) * len(panel.series) ** 0.6)
    return 0.8, right, 0.55 + 0.6 * width * _slanted(categories, width), height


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


def _legend_beside(panel: Panel, names: list[str]) -> bool:
    wide = _labels(names)[1] > _PLOT_WIDTH / 2
    return wide or len(names) > (_LEGEND_INSIDE if panel.kind == "lines" else 0)


def _slanted(categories: list[str], width: float) -> bool:
    return (width + _CHARACTER) * len(categories) > _PLOT_WIDTH


def _draw(axes: Axes, panel: Panel) -> None:
    handles = _draw_lines(axes, panel) if panel.kind == "lines" else _draw_bars(axes, panel)
    _use_log_scales(axes, panel)
    axes.set(title=one_line(panel.title), xlabel=panel.x_label, ylabel=panel.y_label)
    named = [(h, s.label) for h, s in zip(handles, panel.series, strict=True) if s.label]
    if named:
        names = _labels([label for _, label in named])[0]
        beside: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        axes.legend(
            [h for h, _ in named], names, **(beside if _legend_beside(panel, names) else {})
        )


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
    tall = float(np.clip(5.6 / len(rows), 0.135, 0.9))
    wide = max(tall, min(3.0 / len(columns), 0.9))
    size = 7.0 if tall < 0.25 else 8.0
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
    if len(columns) > _NEEDS_GUIDES:
        guides = np.arange(5, len(columns), 5) - 0.5
        for draw in axes.hlines, axes.vlines:
            draw(guides, -0.5, len(columns) - 0.5, "#c9d3df", linewidth=0.4)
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
        axes.text(
            column, row, note, ha="center", va="center", size=min(size, 3 + 17 * wide), color=colour
        )
    across, up = drawing.get_size_inches()
    drawing.text(0.5, 1 - 0.28 / up, heatmap.title, ha="center", size=10)
    drawing.text((left + width / 2) / across, 0.1 / up, heatmap.x_label, ha="center")
    drawing.text(
        0.1 / across, (bottom + height / 2) / up, heatmap.y_label, rotation=90, va="center"
    )
    return drawing
