"""A line of progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Union

Listener = Callable[[str, float], None]
Progress = Union[None, bool, Listener]

QUIET_SECONDS = 0.5  # a call that ends sooner shows nothing


@contextmanager
def listener_for(progress: Progress) -> Iterator[Listener]:
    """None shows the line on a terminal and in a notebook."""
    if callable(progress):
        yield progress
        return
    is_watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    is_shown = is_watched if progress is None else progress
    first_time = time.monotonic() + (0 if progress else QUIET_SECONDS)
    width = 0

    def show(activity: str, fraction: float) -> None:
        nonlocal width
        if is_shown and time.monotonic() >= first_time:
            line = f"{activity} {fraction:.0%}" if fraction > 0 else activity
            width = max(width, len(line))
            print("\r" + line.ljust(width), end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if width > 0:
            print("\r" + " " * width + "\r", end="", file=sys.stderr, flush=True)
