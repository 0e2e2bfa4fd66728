"""One figure of pimcc's beside a published one, and the way to pimcc's."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

# An input was copied into the preset, or follows from such figures. A fitted figure chose a constant.
Kind = Literal["input", "fitted", "predicted"]
Evidence = Literal["measured", "simulated"]


@dataclass
class Comparison:
    chip: str
    figure: str  # with its unit, such as "ResNet-50, images/s"
    published: float
    ours: float
    kind: Kind
    evidence: Evidence
    is_whole: bool = False  # a layer or a network that was compiled and run, and not a part or a peak

    @property
    def ratio(self) -> float:
        return self.ours / self.published


@dataclass
class Runner:
    """Runs a command in `folder`, where models and chip files may be written, and gives its JSON."""

    executable: Path
    folder: Path

    def __call__(self, *arguments: object) -> dict[str, Any]:
        command = [str(self.executable), *map(str, arguments), "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command)} failed: {done.stderr}")
        return json.loads(done.stdout)


def settings(keys: dict[str, object]) -> list[str]:
    return [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]
