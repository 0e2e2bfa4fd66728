"""Has the points of a sweep measured by a `concurrent.futures` executor."""

import json
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import TYPE_CHECKING, Optional

from ._call import call
from ._options import Option, absolute_if_file
from .errors import UserError

if TYPE_CHECKING:
    from ._core import Order

POLL_SECONDS = 0.1
# Dask tries again by itself when a worker dies; other executors do not.
ATTEMPTS = 3
# Each task carries the models and arrays that were given in memory.
MOST_PENDING = 1000


def measure_point(options: list[Option], threads: Optional[int], order: "Order") -> str:
    """On a worker."""
    return json.dumps(call("sweep_point", options, {"threads": threads, "progress": False}, order=order).figures)


def _from_anywhere(order: "Order") -> "Order":
    point, model, values = order
    return point, model, [absolute_if_file(value) if "." in value or "/" in value else value for value in values]


def measure_points(executor: Executor, options: list[Option], threads: Optional[int],
                   orders: list["Order"]) -> Iterator[Optional[tuple[int, str]]]:
    """Yields each order's index and row, and None while it waits, so that the caller can stop."""
    unsent = [(index, 1) for index in reversed(range(len(orders)))]
    pending: dict[Future[str], tuple[int, int]] = {}
    try:
        while unsent or pending:
            while unsent and len(pending) < MOST_PENDING:
                index, attempt = unsent.pop()
                future = executor.submit(measure_point, options, threads, _from_anywhere(orders[index]))
                pending[future] = index, attempt
            finished, _ = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
            # Rows first, so that an error loses none.
            for future in sorted(finished, key=lambda future: future.cancelled() or future.exception() is not None):
                index, attempt = pending.pop(future)
                error = None if future.cancelled() else future.exception()
                if error is None or isinstance(error, UserError) or attempt == ATTEMPTS:
                    yield index, future.result()
                else:
                    unsent.append((index, attempt + 1))
            yield None
    finally:
        for future in pending:
            future.cancel()
