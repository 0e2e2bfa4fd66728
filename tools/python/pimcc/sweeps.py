"""Sweeps, as tables."""

import csv
import json
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional, Union

from ._call import Outcome, call, options_for
from ._executor import Workers
from ._options import as_text, is_several
from .chip import Chip, ChipLike, chip_options
from .commands import SWEEP_JSON, Model
from .errors import UserError

if TYPE_CHECKING:
    import pandas


def _check_values(vary: Mapping[str, Any]) -> dict[str, Any]:
    lists = {key: list(values) if is_several(values) else values for key, values in vary.items()}
    for key, values in lists.items():
        if isinstance(values, list) and any(isinstance(value, Chip) or "," in as_text(value) for value in values):
            raise UserError(f"each value of '{key}' must be a number, a word or a path, without a comma; "
                            "save chips and settings by layer as files, and vary 'target' or 'layers'")
    return lists


def _typed(value: Any) -> Any:
    """The library keeps a varied value as its text."""
    try:
        return json.loads(value)
    except (TypeError, ValueError):
        return value


def _table(outcome: Outcome, folder: Path) -> "pandas.DataFrame":
    import pandas  # slow to import, and workers never need it
    keys = outcome.figures["keys"]

    def typed(row: Optional[dict[str, Any]]) -> Optional[dict[str, Any]]:
        return row and {**row, **{key: _typed(row[key]) for key in keys}}

    with open(folder / "results.csv", newline="", encoding="utf-8", errors="replace") as file:
        columns = next(csv.reader(file))
    table = pandas.DataFrame([typed(row) for row in outcome.figures["rows"]], columns=columns)
    table.attrs = {key: value for key, value in outcome.figures.items() if key != "rows"}
    if "best" in table.attrs:
        table.attrs["best"] = typed(table.attrs["best"])
        table.attrs["best_by_model"] = {name: typed(row) for name, row in table.attrs["best_by_model"].items()}
    table.attrs[SWEEP_JSON] = json.dumps(outcome.figures)
    return table


def sweep(models: Union[Model, Sequence[Model], None] = None, chip: ChipLike = None,
          vary: Optional[Mapping[str, Any]] = None, *, executor: Optional[Executor] = None,
          **options: Any) -> "pandas.DataFrame":
    """Compiles and times the models at every combination of the varied values, and gives a row for each.

        sweep("model.onnx", chip, {"core.count": [16, 32], "adc.bits": "4..8"}, output="results")
        sweep("model.onnx", chip, grid, minimize="latency_ns", require=["area_mm2<=50"], budget=40).attrs["best"]

    With an `output` folder, a sweep that was stopped resumes. `executor` is any of `concurrent.futures`, or a Dask
    client; its workers need this package, and must see the files that were given as paths.
    """
    with tempfile.TemporaryDirectory(prefix="pimcc-") as scratch:
        folder = Path(options.get("output") or scratch)
        keywords = {"models": models, "vary": _check_values(vary or {}), **options, "output": folder}
        if executor is None:
            return _table(call("sweep", chip_options(chip), keywords), folder)
        shared = [option.from_anywhere() for option in options_for("sweep", chip_options(chip), keywords)]
        with closing(Workers(executor, shared, options.get("threads"))) as workers:
            return _table(call("sweep", chip_options(chip), keywords, executor=workers.measure), folder)
