from collections.abc import Callable, Iterator, Sequence
from typing import Any, Optional

Order = tuple[str, int, list[str]]  # a sweep's point: its id, its model's place, and its values

version: str


class ProgramHandle:
    def report(self) -> str: ...


def options(command: str) -> dict[str, tuple[str, str, bool, bool]]:
    """By name: the placeholder, the help, whether it repeats, and whether it names a file to read."""


def call(command: str, options: list[tuple[bytes, bytes]], progress: Callable[[str, float], None], threads: int = 0,
         program: Optional[ProgramHandle] = None, sweep: Optional[str] = None, compared: Sequence[str] = (),
         executor: Optional[Callable[[list[Order]], Iterator[Optional[tuple[int, str]]]]] = None,
         order: Optional[Order] = None) -> dict[str, Any]:
    """Gives `json` as text, `notes`, `warnings`, `tensors` as .npy bytes by name, a `program` or None, and `text`."""
