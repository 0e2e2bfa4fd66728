"""A compiled program, and what running it gives."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Optional, Union

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._call import Outcome, call
from ._options import Option
from .chip import ChipLike, chip_options
from .results import Path, Report, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Array = Union[ArrayLike, Path]
Inputs = Union[Mapping[str, Array], Array, None]

CHIP_KEYWORDS = ("target", "core_count", "chips", "crossbar_count", "crossbar_size", "timing_rules", "set")


def make_report(given: list[Option], keywords: Mapping[str, Any], **subject: Any) -> Report:
    def write(file: Path) -> Outcome:
        return call("report", given, {**keywords, "output": file, "figures": None}, **subject)

    return Report(call("report", given, keywords, **subject), write)


class Reported(Result):
    """A result that has a report, which is how it shows and plots itself."""

    @abstractmethod
    def report(self) -> Report: ...

    def plot(self, chart: Optional[str] = None, ax: Optional["Axes"] = None) -> "Axes":
        """Draws a chart of its report with matplotlib."""
        return self.report().plot(chart, ax)

    def _repr_html_(self) -> Optional[str]:
        return self.report()._repr_html_()


class Program(Reported):
    """Instructions and weights for one chip, from `compile` or `load`. Its keys are those of the compiler's report."""

    def __init__(self, outcome: Outcome, handle: _core.ProgramHandle, folder: Optional[Path] = None) -> None:
        super().__init__(outcome)
        self._figures = json.loads(handle.report())
        self._handle = handle
        self._folder = folder  # where its calibration is kept

    def run(self, inputs: Inputs = None, chip: ChipLike = None, **options: Any) -> "Simulation":
        """Simulates it, as `pimcc sim` does. Without inputs there are only time and energy.

        `inputs` are arrays by name, or one array if there is one input. `chip` may be another that the program fits.
        """
        keywords = {"program": self._folder, "input": inputs, **options}
        return Simulation(call("sim", chip_options(chip), keywords, program=self._handle), self, chip, options)

    def save(self, folder: Path, format: str = "json") -> None:
        """Writes the directory that the commands and `load` read. `format` is "json", "binary" or "both"."""
        call("save", [], {"folder": folder, "format": format}, program=self._handle)

    def report(self, chip: ChipLike = None, **options: Any) -> Report:
        """The page on where its time and energy go."""
        return make_report(chip_options(chip), options, program=self._handle)


class Execution(Reported):
    """A result that comes from a `program`."""

    def __init__(self, outcome: Outcome, program: Program, chip: ChipLike, options: Mapping[str, Any]) -> None:
        super().__init__(outcome)
        self.program = program
        self._chip = chip
        self._chip_keywords = {name: value for name, value in options.items() if name in CHIP_KEYWORDS}

    def report(self, **options: Any) -> Report:
        """The page on the program, on the chip of this run."""
        return self.program.report(self._chip, **{**self._chip_keywords, **options})


class Simulation(Execution):
    """`outputs` by name, `latency_ns`, `energy_pj`, and the other keys of `pimcc sim --json`."""

    latency_ns: float
    energy_pj: float

    def __init__(self, outcome: Outcome, program: Program, chip: ChipLike, options: Mapping[str, Any]) -> None:
        super().__init__(outcome, program, chip, options)
        self.outputs: dict[str, np.ndarray] = outcome.tensors


class Generation(Execution):
    """The new `tokens` and the `last_logits`, unless it was only timed; and the keys of `pimcc generate --json`.

    With several prompts both arrays have a row for each, and -1 follows the tokens of a sequence that has stopped.
    """

    def __init__(self, outcome: Outcome, program: Program, chip: ChipLike, options: Mapping[str, Any]) -> None:
        super().__init__(outcome, program, chip, options)
        self.tokens: np.ndarray = outcome.tensors.get("tokens", np.zeros(0, np.int64))
        self.last_logits: Optional[np.ndarray] = outcome.tensors.get("last_logits")
