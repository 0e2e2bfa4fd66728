"""A compiler and simulator for processing-in-memory chips.

    chip = pimcc.Chip("mesh64", {"adc.bits": 6})
    result = pimcc.compile("model.onnx", chip).run({"image": x})
    result.outputs["logits"], result.latency_ns, result.energy_pj

Each function is the command of its name, and takes that command's options as keywords: `--core-count 16` is
`core_count=16`. `pimcc.options("compile")` lists them. All also take `threads` and `progress`.
"""

from ._core import version as __version__
from .chip import Chip
from .commands import accuracy, advise, compile, generate, inspect, load, options, plot, protect, report, run, vectors
from .errors import InternalError, PimccWarning, UserError
from .program import Generation, Program, Simulation
from .results import Report, Result
from .sweeps import sweep

__all__ = ["Chip", "Generation", "InternalError", "PimccWarning", "Program", "Report", "Result", "Simulation",
           "UserError", "__version__", "accuracy", "advise", "compile", "generate", "inspect", "load", "options",
           "plot", "protect", "report", "run", "sweep", "vectors"]
