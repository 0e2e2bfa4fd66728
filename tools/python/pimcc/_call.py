"""One call of the library."""

import io
import json
import logging
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any, Optional

import numpy as np

from . import _core
from ._options import Option, convert, staged
from ._progress import listener_for
from .errors import PimccWarning, UserError

# Keywords of every call, which are no options of the library.
CONTROLS = ("progress", "threads")


@dataclass
class Outcome:
    figures: dict[str, Any]
    notes: list[str]
    warnings: list[str]
    tensors: dict[str, np.ndarray]
    program: Optional[_core.ProgramHandle]
    text: str


def _level_of_caller() -> int:
    """For warnings.warn() in call(): the first frame outside this package."""
    level = 1
    frame: Optional[FrameType] = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    return level


def options_for(command: str, given: list[Option], keywords: Mapping[str, Any]) -> list[Option]:
    return given + convert(command, {name: value for name, value in keywords.items() if name not in CONTROLS})


def call(command: str, given: list[Option], keywords: Mapping[str, Any], **objects: Any) -> Outcome:
    """The keywords come after the given options, and so win over them."""
    threads = keywords.get("threads")
    if threads is not None and not (isinstance(threads, int) and threads > 0):
        raise UserError(f"'threads' takes a whole number from 1 up, not {threads!r}")
    with staged(options_for(command, given, keywords)) as pairs, listener_for(keywords.get("progress")) as listener:
        raw = _core.call(command, pairs, listener, threads or 0, **objects)
    for note in raw["notes"]:
        logging.getLogger("pimcc").info("%s", note)
    for warning in raw["warnings"]:
        warnings.warn(warning, PimccWarning, stacklevel=_level_of_caller())
    tensors = {name: np.load(io.BytesIO(content)) for name, content in raw["tensors"].items()}
    return Outcome(json.loads(raw["json"]), raw["notes"], raw["warnings"], tensors, raw["program"], raw["text"])
