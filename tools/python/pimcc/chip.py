"""The description of a chip."""

import copy
import os
from collections.abc import Mapping
from typing import Any, Optional, Union

from ._call import call
from ._options import Option, convert
from .errors import UserError
from .results import Path, Result


class Chip:
    """A preset, a chip file or a dict with such a file's content, and the keys that differ from it.

        chip = Chip("mesh64", {"adc.bits": 6, "local_memory.bytes": "128 KiB"})
        chip["core.count"], chip.peak().area_mm2
    """

    def __init__(self, target: Union[Path, Mapping[str, Any]] = "reference",
                 settings: Optional[Mapping[str, Any]] = None) -> None:
        self._options = [option.from_anywhere() for option in convert("chip", {"target": target, "set": settings})]
        self._resolve()

    def _resolve(self) -> None:
        outcome = call("chip", self._options, {})
        self._keys, self._summary = outcome.figures, outcome.text

    def replace(self, settings: Mapping[str, Any]) -> "Chip":
        """A copy with further keys set."""
        changed = copy.copy(self)
        changed._options = self._options + convert("chip", {"set": settings})
        changed._resolve()
        return changed

    def __getitem__(self, key: str) -> Any:
        """The value of a key such as "adc.bits", in the base units: ns, pJ, mW, bytes and mm²."""
        value: Any = self._keys
        for part in key.split("."):
            if not isinstance(value, dict) or part not in value:
                raise UserError(f"a chip has no key '{key}'; to_dict() has them all")
            value = value[part]
        return copy.deepcopy(value)

    def to_dict(self) -> dict[str, Any]:
        """Every key, as `pimcc chip` prints them."""
        return copy.deepcopy(self._keys)

    def peak(self) -> Result:
        """`peak_tops`, `peak_tops_per_w`, `area_mm2`, and the `weights` that it holds."""
        return Result(call("chip", self._options, {"peak": True}))

    def explain(self) -> Result:
        """`costs`: each with its `value`, the figure that was `stated` for it, its `source` and the laws' `factors`."""
        return Result(call("chip", self._options, {"explain": True}))

    def save(self, file: Path, format: str = "native") -> None:
        """Writes a chip file; `format` may be "pimsim"."""
        call("chip", self._options, {"output": file, "format": format})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chip) and self._keys == other._keys

    def __repr__(self) -> str:
        return f"<pimcc.Chip {self._summary}>"


ChipLike = Union[Chip, Path, Mapping[str, Any], None]


def chip_options(chip: ChipLike) -> list[Option]:
    if isinstance(chip, Chip):
        return chip._options
    if chip is not None and not isinstance(chip, (str, os.PathLike, Mapping)):
        raise UserError(f"a chip is a pimcc.Chip, a preset's name, a path or a dict, not a {type(chip).__name__}")
    return convert("chip", {"target": chip})
