"""From Python's values to the text of the library's options."""

import io
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from . import _core
from .errors import UserError

# These take NAME=FILE.
NAMED_FILES = ("input", "constant")
# Later options change what these set.
FIRST = ("file", "plan")


@dataclass(frozen=True)
class Option:
    name: str
    value: str
    prefix: str = ""  # such as "NAME="
    content: bytes = b""  # of an object in memory; `value` is then the name of the file that it becomes
    is_path: bool = False

    def from_anywhere(self) -> "Option":
        """For a process with another working directory."""
        return replace(self, value=absolute_if_file(self.value)) if self.is_path else self


def absolute_if_file(text: str) -> str:
    """Presets and numbers stay as they are, also beside a folder of their name. FILE.npz:NAME is a file."""
    return os.path.abspath(text) if os.path.isfile(text) or os.path.isfile(text.rpartition(":")[0]) else text


def is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping))


def as_text(value: Any) -> str:
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, Mapping):
        return ",".join(f"{key}={as_text(item)}" for key, item in value.items())
    if isinstance(value, (float, np.floating)) and float(value).is_integer():  # as a row of a frame gives a count
        return str(int(value))
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return ",".join(map(as_text, value)) if is_several(value) else str(value)


def _file(name: str, value: Any, prefix: str = "") -> Option:
    if isinstance(value, (str, os.PathLike)):
        return Option(name, as_text(value), prefix, is_path=True)
    if hasattr(value, "SerializeToString"):
        return Option(name, "model/model.onnx", content=value.SerializeToString() or b"\0")
    if name in ("model", "models"):
        raise UserError(f"a model is a path or an onnx.ModelProto, not a {type(value).__name__}; export it to ONNX")
    if isinstance(value, Mapping):
        document = {"layers": value} if name == "layers" and "layers" not in value else value
        stem = os.path.basename(str(value.get("preset", "chip"))) if name == "target" else name  # names the chip
        return Option(name, f"{stem}.json", content=json.dumps(document, default=as_text).encode())
    stream = io.BytesIO()
    try:
        if name == "prompt" and isinstance(value, (list, tuple)) and len(value) > 1 and np.ndim(value[0]) > 0:
            np.savez(stream, *value)
            return Option(name, f"{name}.npz", prefix, stream.getvalue())
        np.save(stream, np.asarray(value), allow_pickle=False)
    except ValueError as error:
        raise UserError(f"option '{name}' takes a path or an array of numbers: {error}") from None
    return Option(name, f"{name}.npy", prefix, stream.getvalue())


def _entry(name: str, key: str, value: Any) -> Option:
    if name in NAMED_FILES:
        return _file(name, value, f"{key}=")
    if name == "shape" and is_several(value):
        return Option(name, f"{key}={'x'.join(map(as_text, value)) or 'scalar'}")
    return Option(name, f"{key}{' ' if name == 'layer' else '='}{as_text(value)}")


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]


def _convert(name: str, value: Any, repeats: bool, names_file: bool) -> list[Option]:
    if name == "set" and isinstance(value, Mapping):
        return [_entry(name, key, item) for key, item in _flattened(value)]
    if repeats and not names_file and isinstance(value, Mapping):
        return [_entry(name, key, item) for key, item in value.items()]
    if repeats and is_several(value) and name != "input":
        return [option for item in value for option in _convert(name, item, repeats, names_file)]
    return [_file(name, value) if names_file or name == "input" else Option(name, as_text(value))]


def convert(command: str, keywords: Mapping[str, Any]) -> list[Option]:
    """None stands for the default. The library refuses unknown names."""
    known = _core.options(command)
    options = []
    for keyword, value in keywords.items():
        name = keyword.replace("_", "-")
        if value is not None:
            options += _convert(name, value, *known.get(name, ("", "", False, False))[2:])
    return options


@contextmanager
def staged(options: list[Option]) -> Iterator[list[tuple[bytes, bytes]]]:
    """Names and values, with the objects in memory as temporary files."""
    with tempfile.TemporaryDirectory(prefix="pimcc-") as folder:
        pairs = []
        for index, option in enumerate(sorted(options, key=lambda option: option.name not in FIRST)):
            value = option.value
            if option.content:
                path = Path(folder, str(index), value)
                path.parent.mkdir(parents=True)
                path.write_bytes(option.content)
                value = str(path)
            pairs.append((os.fsencode(option.name), os.fsencode(option.prefix + value)))
        yield pairs
