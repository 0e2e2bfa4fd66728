"""What calls return, and how it looks in a notebook."""

import html
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Optional, Union

from ._call import Outcome
from .errors import UserError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Path = Union[str, "os.PathLike[str]"]

FRAME_HEIGHT_PX = 800
# What a result without a report plots: a bar for each record of a list, by its name, its figure and that's quantity.
PLOTTED_LISTS = (("layers", "name", "signal_to_error_db", "ratio"), ("layers", "name", "macs", "work"),
                 ("changes", "set", "latency_ns", "time"))


def _plot(contents: Mapping[str, Any], chart: Optional[str], ax: Optional["Axes"]) -> "Axes":
    try:
        from matplotlib import pyplot  # slow to import, and optional
    except ImportError as error:
        raise UserError(f"plots need matplotlib; install it ({error})") from None
    from . import plots
    charts = plots.charts_of(contents)
    if not charts:
        raise UserError("there is nothing to plot in this result")
    if chart is not None and chart not in charts:
        raise UserError(f"there is no chart '{chart}' here; there are {', '.join(charts)}")
    return plots.draw(charts[chart or next(iter(charts))], ax, pyplot.figure)


class Report:
    """One self-contained HTML page. A notebook shows it."""

    def __init__(self, outcome: Outcome, write: Callable[[Path], object]) -> None:
        self.html = outcome.text
        self._contents = outcome.figures
        self._write = write

    def plot(self, chart: Optional[str] = None, ax: Optional["Axes"] = None) -> "Axes":
        """Draws a chart with matplotlib. Its name is that of its file of `--figures`, such as "energy_by_component"."""
        return _plot(self._contents, chart, ax)

    def save(self, file: Path) -> None:
        """Writes the page."""
        self._write(file)

    def _repr_html_(self) -> str:
        # In a frame, its styles and scripts cannot touch the notebook's.
        style = f"width: 100%; height: {FRAME_HEIGHT_PX}px; border: 0"
        return f'<iframe title="pimcc report" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(row, dict) for row in value)


class Result(Mapping[str, Any]):
    """The keys of the command's `--json`, as items and as attributes.

    As an attribute, a list of records such as `layers` is a pandas DataFrame. `notes` says what was decided for you,
    and `warnings` what is probably not as you meant it.
    """

    def __init__(self, outcome: Outcome) -> None:
        self._figures = outcome.figures
        self.notes = outcome.notes
        self.warnings = outcome.warnings

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __getattr__(self, name: str) -> Any:
        figures = self.__dict__.get("_figures", {})
        if name not in figures:
            raise AttributeError(f"this result has no '{name}'; it has {', '.join(figures)}")
        if not _is_table(figures[name]):
            return figures[name]
        import pandas  # slow to import, and many scripts never need it
        return pandas.json_normalize(figures[name])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures]

    def plot(self, chart: Optional[str] = None, ax: Optional["Axes"] = None) -> "Axes":
        """Draws bars with matplotlib: the layers of `accuracy` or `inspect`, or the changes of `advise`."""
        charts = []
        for key, name, figure, quantity in PLOTTED_LISTS:
            rows = [row for row in self[key] if row.get(figure)] if _is_table(self.get(key)) else []
            labels = [row[name] if isinstance(row[name], str) else ", ".join(row[name]) for row in rows]
            series = [{"name": figure, "colour": "C0", "values": [row[figure] for row in rows]}] if rows else []
            charts.append({"name": figure, "category": key, "quantity": quantity, "labels": labels, "series": series})
        return _plot({"subject": "result", "bars": charts}, chart, ax)

    def _headline(self) -> dict[str, Any]:
        return {key: value for key, value in self.items() if not isinstance(value, (list, dict))}

    def __repr__(self) -> str:
        figures = ", ".join(f"{key}={value!r}" for key, value in self._headline().items())
        return f"<pimcc.{type(self).__name__} {figures}>"

    def _repr_html_(self) -> Optional[str]:
        rows = "".join(f"<tr><th>{html.escape(key)}</th><td>{html.escape(str(value))}</td></tr>"
                       for key, value in self._headline().items())
        tables = "".join(f"<h4>{html.escape(key)}</h4>{getattr(self, key)._repr_html_()}"
                         for key, value in self.items() if _is_table(value))
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<table>{rows}</table>{notes}{tables}"
