"""Draws the charts of a report with matplotlib, at the width of a paper's column.

The `pimcc` command runs this file as a script, so it imports nothing of the package.
"""

import json
import math
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Optional

import matplotlib
import matplotlib.path
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

Data = Mapping[str, Any]  # a report's contents, or a part of them
Painter = Callable[[Axes], None]

COLUMN_INCHES = 3.4
PLOT_INCHES = 2.0
BAR_INCHES = 0.15
LEGEND_LINE_INCHES = 0.12
MOST_LEGEND_ENTRIES = 12
MOST_POINT_BARS = 24
LONGEST_LABEL = 26
TIMELINE_STEPS = 600  # shorter gaps are closed
IDLE = "#eceff3"
# Names stay text: they are no formulas, and an SVG file keeps their letters.
STYLE = {"font.size": 7, "legend.fontsize": 6, "text.parse_math": False, "text.usetex": False, "svg.fonttype": "none",
         "svg.hashsalt": "pimcc", "axes.spines.top": False, "axes.spines.right": False}
UNITS = {"time": ["ns", "µs", "ms", "s"], "energy": ["pJ", "nJ", "µJ", "mJ", "J"], "area": ["mm²"], "ratio": ["dB"],
         "work": ["MACs", "kMACs", "MMACs", "GMACs"]}


def _unit(quantity: str, largest: float) -> tuple[str, float]:
    """The unit that suits values up to `largest`, and its size."""
    names = UNITS[quantity]
    power = min(int(math.log10(max(largest, 1)) // 3), len(names) - 1)
    return names[power], 1000.0 ** power


def _label(name: str, longest: int = LONGEST_LABEL) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= longest else "…" + text[1 - longest:]


def _legend(axes: Axes, entries: Sequence[tuple[str, str]], others: int = 0, title: Optional[str] = None) -> None:
    """Above the axes. Each entry is a colour and a name."""
    if others > 0:
        entries = [*entries, ("none", f"and {others} more")]
    labels = [_label(name) for _, name in entries]
    columns = 3 if max(map(len, labels), default=0) <= 15 else 2
    handles = [Patch(facecolor=colour) for colour, _ in entries]
    # Long names push the axes to the right, and a mesh stands in the middle.
    place, anchor = ("lower right", (1.0, 1.0)) if axes.get_aspect() == "auto" else ("lower center", (0.5, 1.0))
    legend = axes.legend(handles, [""] * len(labels), ncol=columns, loc=place, bbox_to_anchor=anchor,
                         frameon=False, borderaxespad=0.2, handlelength=1, columnspacing=1, title=title)
    # Given at once, a name that begins with an underscore would be left out.
    for text, label in zip(legend.get_texts(), labels):
        text.set_text(label)


def bars(chart: Data, axes: Axes) -> None:
    labels, series = chart["labels"], chart["series"]
    values = np.array([part["values"] for part in series], float)
    unit, size = _unit(chart["quantity"], values.sum(0).max())
    for part, own, left in zip(series, values / size, (values.cumsum(0) - values) / size):
        axes.barh(range(len(labels)), own, left=left, color=part["colour"])
    axes.set_yticks(range(len(labels)), [_label(label) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlim(right=max(values.sum(0).max() / size * 1.03, 1e-9))
    axes.set(xlabel=f"{chart['quantity']} ({unit})", ylabel=chart["category"])
    _legend(axes, [(part["colour"], part["name"]) for part in series])


def _layer_legend(contents: Data, axes: Axes, weights: Mapping[int, float]) -> None:
    listed = sorted(sorted(weights, key=lambda layer: -weights[layer])[:MOST_LEGEND_ENTRIES])
    entries = [(contents["layer_colours"][layer], contents["layer_names"][layer]) for layer in listed]
    _legend(axes, entries, len(weights) - len(listed))


def _mesh(contents: Data, axes: Axes, values: Mapping[int, float], **colours: Any) -> Any:
    """`values` are by core. Chips stand side by side."""
    chip = contents["chip"]
    per_chip, columns = chip["cores"] // chip["chips"], chip["columns"]
    rows, across = math.ceil(per_chip / columns), math.ceil(math.sqrt(chip["chips"]))
    grid = np.full((math.ceil(chip["chips"] / across) * (rows + 1) - 1, across * (columns + 1) - 1), np.nan)
    idle = grid.copy()
    for core in range(chip["cores"]):
        which, place = divmod(core, per_chip)
        cell = (which // across * (rows + 1) + place // columns, which % across * (columns + 1) + place % columns)
        (grid if core in values else idle)[cell] = values.get(core, 0)
    edges = {"edgecolors": "white", "linewidth": min(0.5, 8 / max(grid.shape))}
    axes.pcolor(np.ma.masked_invalid(idle), cmap=matplotlib.colors.ListedColormap([IDLE]), **edges)
    drawn = axes.pcolor(np.ma.masked_invalid(grid), **edges, **colours)
    axes.set(aspect="equal", xticks=[], yticks=[], ylim=(len(grid), 0), xlabel="cores; grey ones are idle")
    axes.spines[:].set_visible(False)
    return drawn


def mesh_by_layer(contents: Data, axes: Axes) -> None:
    numbers = {name: number for number, name in enumerate(contents["layer_names"])}
    layers = {core["core"]: numbers[core["main_layer"]] for core in contents["timing"]["cores"]}
    colours = contents["layer_colours"]
    _mesh(contents, axes, layers, cmap=matplotlib.colors.ListedColormap(colours), vmin=-0.5, vmax=len(colours) - 0.5)
    _layer_legend(contents, axes, Counter(layers.values()))


def mesh_by_load(contents: Data, axes: Axes) -> None:
    timing = contents["timing"]
    busiest = {core["core"]: max(core["matrix"]["busy_ns"], core["vector"]["busy_ns"], core["port_busy_ns"],
                                 core["switch_busy_ns"]) for core in timing["cores"]}
    percents = {core: 100 * busy / timing["latency_ns"] for core, busy in busiest.items()}
    scale = axes.figure.colorbar(_mesh(contents, axes, percents, cmap="YlOrRd", vmin=0), ax=axes)
    scale.set_label("busiest resource (% of the time)")
    scale.solids.set(rasterized=False, edgecolor="face")


def _joined(spans: Iterable[tuple[float, float]], gap: float) -> list[list[float]]:
    joined: list[list[float]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + gap:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return joined


def timeline(contents: Data, axes: Axes) -> None:
    latency = contents["timing"]["latency_ns"]
    unit, size = _unit("time", latency)
    spans: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)
    for core, _, layer, steps in contents["timeline"]["lanes"]:
        times = np.cumsum(steps) / size
        spans[layer % len(contents["layer_names"]), core] += zip(times[::2], times[1::2])
    boxes = defaultdict(list)
    busy: dict[int, float] = defaultdict(float)
    for (layer, core), own in spans.items():
        for start, end in _joined(own, latency / size / TIMELINE_STEPS):
            boxes[layer].append([(start, core - 0.5), (end, core - 0.5), (end, core + 0.5), (start, core + 0.5)])
            busy[layer] += end - start
    for layer, corners in boxes.items():
        path = matplotlib.path.Path.make_compound_path_from_polys(np.array(corners))
        axes.add_artist(PathPatch(path, facecolor=contents["layer_colours"][layer], linewidth=0))
    last = contents["timing"]["cores"][-1]["core"]
    axes.set(xlim=(0, latency / size), ylim=(last + 0.5, -0.5), xlabel=f"time ({unit})", ylabel="core")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    _layer_legend(contents, axes, busy)


def local_memory(contents: Data, axes: Axes) -> None:
    memory = contents["compiled"]["local_memory"]
    entries = [(contents["palette"][1], "allocated"), (contents["palette"][0], "peak of live bytes")]
    for (colour, _), key in zip(entries, ["after_coalescing", "peak_live"]):
        axes.stairs(np.array(memory[key]) / 1024, np.arange(len(memory[key]) + 1) - 0.5, fill=True, color=colour)
    axes.set(xlabel="core", ylabel="local memory (KiB)")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    _legend(axes, entries)


def _distinct(rows: Sequence[Data], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))


def _varied(contents: Data, rows: Sequence[Data]) -> list[str]:
    return [key for key in ["model", *contents["keys"]] if len(_distinct(rows, key)) > 1] or ["model"]


def _scale_axis(axis: Any, title: str, quantity: str, values: Sequence[float]) -> np.ndarray:
    """Returns the values in the axis's unit."""
    unit, size = _unit(quantity, min(values) * 10)
    axis.set_label_text(f"{title} ({unit})")
    if min(values) > 0 and max(values) > 8 * min(values):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(values) < 100 * min(values) else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    return np.array(values) / size


def pareto(contents: Data, rows: Sequence[Data], axes: Axes) -> None:
    def column(key: str) -> list[float]:
        return [row[key] for row in rows]

    if all(row.get("device_accuracy") is not None for row in rows):
        x = _scale_axis(axes.xaxis, "energy", "energy", column("energy_pj"))
        y = 100 * np.array(column("device_accuracy"))
        axes.set_ylabel("accuracy (%)")
    else:
        x = _scale_axis(axes.xaxis, "area", "area", column("area_mm2"))
        y = _scale_axis(axes.yaxis, "latency", "time", column("latency_ns"))
    key = _varied(contents, rows)[0]
    values = _distinct(rows, key)
    step = math.ceil(len(values) / MOST_LEGEND_ENTRIES)
    entries = []
    is_on_front = np.array(column("pareto"), bool)
    for colour, first in zip(contents["palette"], range(0, len(values), step)):
        own = values[first:first + step]
        members = set(own)
        is_own = np.array([row[key] in members for row in rows])
        for chosen, face in (is_own & ~is_on_front, "none"), (is_own & is_on_front, colour):
            axes.plot(x[chosen], y[chosen], "o", markersize=3.5, color=colour, markerfacecolor=face)
        entries.append((colour, own[0] if len(own) == 1 else f"{own[0]} … {own[-1]}"))
    _legend(axes, entries, title=f"{_label(key)}; filled: on the Pareto front")


def _of_points(chart: Data, contents: Data, rows: Sequence[Data]) -> Data:
    """Of too many points, some from along the Pareto front."""
    keys = _varied(contents, rows)
    if len(rows) > MOST_POINT_BARS:
        front = sorted((row for row in rows if row["pareto"]), key=lambda row: row["latency_ns"])
        rows = front[::math.ceil(len(front) / MOST_POINT_BARS)]
    series = [{**part, "values": [row.get(part["column"], 0) for row in rows]} for part in chart["series"]]
    return {**chart, "category": _label(", ".join(keys), 2 * LONGEST_LABEL),
            "labels": [", ".join(row[key] for key in keys) for row in rows],
            "series": [part for part in series if any(part["values"])]}


def _bar_charts(charts: Iterable[Data]) -> dict[str, tuple[Painter, float]]:
    def height(chart: Data) -> float:
        legend = LEGEND_LINE_INCHES * math.ceil(len(chart["series"]) / 2)
        return 0.5 + legend + max(BAR_INCHES * len(chart["labels"]), 0.05 * len(chart["category"]), 0.5)

    return {chart["name"]: (partial(bars, chart), height(chart)) for chart in charts if chart["series"]}


def charts_of(contents: Data) -> dict[str, tuple[Painter, float]]:
    """By name, the most telling first: what draws it, and its height in inches."""
    if contents["subject"] == "sweep":
        rows = [row for row in contents["rows"] if row["status"] == "ok"]
        if not rows:
            return {}
        stacked = _bar_charts(_of_points(chart, contents, rows) for chart in contents["bars"])
        return {"pareto": (partial(pareto, contents, rows), PLOT_INCHES + 0.5), **stacked}
    charts = _bar_charts(contents["bars"])
    if contents["subject"] == "program" and contents["timing"]["cores"]:
        for painter in mesh_by_layer, mesh_by_load, timeline:
            charts[painter.__name__] = (partial(painter, contents), PLOT_INCHES + 0.8)
        if "local_memory" in contents["compiled"]:
            charts["local_memory"] = (partial(local_memory, contents), PLOT_INCHES)
    return charts


def draw(chart: tuple[Painter, float], axes: Optional[Axes] = None, new_figure: Callable[..., Figure] = Figure) -> Axes:
    painter, height = chart
    with matplotlib.rc_context(STYLE):
        if axes is None:
            axes = new_figure(figsize=(COLUMN_INCHES, height), constrained_layout=True).subplots()
        painter(axes)
    return axes


def save_all(contents: Data, folder: Path) -> None:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        for name, chart in charts_of(contents).items():
            draw(chart).figure.savefig(folder / f"{name}.svg", metadata={"Creator": "pimcc", "Date": None})


if __name__ == "__main__":
    save_all(json.loads(Path(sys.argv[1]).read_text("utf-8")), Path(sys.argv[2]))
