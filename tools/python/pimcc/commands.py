"""One function for each command. Keywords are the command's options."""

import json
import os
import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Optional, Union

from . import _core
from ._call import Outcome, call
from .chip import ChipLike, chip_options
from .errors import UserError
from .program import Array, Execution, Generation, Inputs, Program, Simulation, make_report
from .results import Path, Report, Result

if TYPE_CHECKING:
    import onnx
    import pandas
    from matplotlib.axes import Axes

Model = Union[Path, "onnx.ModelProto"]
Subject = Union[Program, Execution, "pandas.DataFrame", Path, list[Any], tuple[Any, ...], dict[str, Any]]

COMMANDS = ("accuracy", "advise", "compile", "generate", "inspect", "protect", "report", "run", "sim", "sweep",
            "vectors")
# In a sweep's DataFrame.attrs: the whole result, as text that pandas can copy cheaply.
SWEEP_JSON = "json"


def _program_of(outcome: Outcome, folder: Optional[Path] = None) -> Program:
    if outcome.program is None:
        raise UserError("option 'stop-after' leaves no program; the command `pimcc compile` takes it")
    return Program(outcome, outcome.program, os.path.abspath(folder) if folder else None)


def _samples(images: Inputs, labels: Optional[Array]) -> dict[str, Any]:
    return {"input" if isinstance(images, Mapping) else "images": images, "labels": labels}


def options(command: str) -> dict[str, str]:
    """The keywords that a function takes, each with its help. Those of `Program.run` are under "sim"."""
    if command not in COMMANDS:
        raise UserError(f"there is no command '{command}'; there are {', '.join(COMMANDS)}")
    return {name.replace("-", "_"): f"{placeholder}: {text}" if placeholder else text
            for name, (placeholder, text, _, _) in _core.options(command).items()}


def inspect(model: Model, chip: ChipLike = None, **options: Any) -> Result:
    """The model's `layers`, `weights` and `macs`, what is `unsupported`, and whether it `fits` the chip."""
    return Result(call("inspect", chip_options(chip), {"model": model, **options}))


def compile(model: Model, chip: ChipLike = None, **options: Any) -> Program:
    """Maps the model onto the chip.

        compile("model.onnx", chip, objective="energy", shape={"image": (1, 3, 64, 64)}, layer={"*": {"weight": 4}})
    """
    return _program_of(call("compile", chip_options(chip), {"model": model, **options}))


def load(folder: Path) -> Program:
    """Reads a program that `Program.save` or the command wrote."""
    return _program_of(call("load", [], {"folder": folder}), folder)


def run(model: Model, chip: ChipLike = None, inputs: Inputs = None, **options: Any) -> Simulation:
    """Compiles, simulates, and says in `match` whether the outputs are the model's. Missing inputs are random."""
    outcome = call("run", chip_options(chip), {"model": model, "input": inputs, **options})
    return Simulation(outcome, _program_of(outcome), None, {})


def generate(model: Union[Model, Program], chip: ChipLike = None, prompt: Optional[Array] = None,
             tokens: Optional[int] = None, **options: Any) -> Generation:
    """Continues a prompt of token ids greedily, or a list of them at once. The result's `program` can do so again."""
    keywords = {"prompt": prompt, "tokens": tokens, **options}
    if isinstance(model, Program):
        return Generation(call("generate", chip_options(chip), keywords, program=model._handle), model, chip, options)
    outcome = call("generate", chip_options(chip), {"model": model, **keywords})
    return Generation(outcome, _program_of(outcome), chip, options)


def accuracy(model: Union[Model, Program], chip: ChipLike = None, images: Inputs = None, labels: Optional[Array] = None,
             **options: Any) -> Result:
    """`ideal_accuracy`, `device_accuracy`, and each of the `layers`' error; or with `text=`, the perplexities.

    `images` are stacked along the first axis; for a model with several inputs, by name. With real-valued `targets=`
    instead of labels, the result has `ideal_error` and `device_error`, as root mean squares.
    """
    if not isinstance(model, Program):
        return Result(call("accuracy", chip_options(chip), {"model": model, **_samples(images, labels), **options}))
    with tempfile.TemporaryDirectory(prefix="pimcc-") as folder:
        model.save(folder, "binary")
        return accuracy(folder, chip, images, labels, **options)


def advise(model: Model, chip: ChipLike = None, **options: Any) -> Result:
    """The `changes` to the chip that would pay, the best for their area first, and the `layers` that hold the time."""
    return Result(call("advise", chip_options(chip), {"model": model, **options}))


def protect(model: Model, chip: ChipLike = None, images: Inputs = None, labels: Optional[Array] = None,
            max_loss: Optional[float] = None, **options: Any) -> Result:
    """The settings by layer with the least energy within `max_loss`. Give its `layers` to other calls as `layers=`."""
    keywords = {"model": model, **_samples(images, labels), "max_loss": max_loss, **options}
    return Result(call("protect", chip_options(chip), keywords))


def vectors(program: Union[Program, Path], output: Path, inputs: Inputs = None, chip: ChipLike = None,
            **options: Any) -> Result:
    """Writes the files for a hardware test bench to the folder `output`. `data=` may give the inputs instead."""
    keywords = {"output": output, "input": inputs, **options}
    if isinstance(program, Program):
        return Result(call("vectors", chip_options(chip), keywords, program=program._handle))
    return Result(call("vectors", chip_options(chip), {"program": program, **keywords}))


def plot(subject: Union[Subject, Result, Report], chart: Optional[str] = None, ax: Optional["Axes"] = None) -> "Axes":
    """Draws a chart of any result, or of anything that `report` takes, with matplotlib."""
    if isinstance(subject, (Result, Report)):
        return subject.plot(chart, ax)
    return report(subject).plot(chart, ax)


def report(subject: Subject, output: Optional[Path] = None, **options: Any) -> Report:
    """The page on a program, a run, a sweep's table, or the folder of one. It is also written to any `output`.

    Programs in a list, or by name in a dict, stand side by side.
    """
    keywords = {"output": output, **options}
    if isinstance(subject, (list, tuple, dict)):
        for_each = {name: value for name, value in options.items() if name not in ("figures", "title")}
        named = subject.items() if isinstance(subject, dict) else [(None, each) for each in subject]
        compared = [{**report(each, **for_each)._contents, **({"name": str(name)} if name else {})}
                    for name, each in named]
        return make_report([], keywords, compared=[json.dumps(contents) for contents in compared])
    if isinstance(subject, (Program, Execution)):
        return subject.report(**keywords)
    if isinstance(subject, (str, os.PathLike)):
        return make_report([], {"folder": subject, **keywords})
    if SWEEP_JSON not in getattr(subject, "attrs", {}):
        raise UserError("a report is of a program, a run, the table that sweep() returned, or the folder of one")
    return make_report([], keywords, sweep=subject.attrs[SWEEP_JSON])
