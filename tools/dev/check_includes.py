"""Checks that every include of the project points to its own folder, or to one that comes earlier in FOLDERS."""

import re
import sys
from pathlib import Path
from typing import Iterator, Optional

ROOT = Path(__file__).resolve().parents[2]
# docs/architecture.md says what each holds.
FOLDERS = {
    "ir": "base target graph program plan code tasks formats",
    "frontend": "onnx operators decoder",
    "scheduler": "cost bounds map place order search",
    "passes": "graph quantise lower channels pipeline",
    "backend": "memory registers select weights link",
    "sim": "values timing energy device trace",
    "tools": "driver studies report api cli python dev",
}
ORDER = [f"{top}/{name}" for top, names in FOLDERS.items() for name in names.split()]
# The simulator computes from the program alone, so it may not see the compiler.
SEES_ONLY = {"sim": ("ir/", "sim/")}


def rank(path: str) -> Optional[int]:
    folder = "/".join(path.split("/")[:2])
    return ORDER.index(folder) if folder in ORDER else None


def faults(root: Path) -> Iterator[str]:
    for top in FOLDERS:
        for file in sorted([*(root / top).rglob("*.h"), *(root / top).rglob("*.cpp")]):
            name = file.relative_to(root).as_posix()
            own = rank(name)
            if own is None:
                yield f"{name} is in none of the folders of {Path(__file__).name}"
                continue
            for header in re.findall(r'^#include "(.*/.*)"', file.read_text(), re.MULTILINE):
                theirs = rank(header)
                if theirs is None or theirs > own or not header.startswith(SEES_ONLY.get(top, "")):
                    yield f"{name} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT)) or None)
