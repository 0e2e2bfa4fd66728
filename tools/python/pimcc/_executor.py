"""Has the points of a sweep measured by a `concurrent.futures` executor."""

import json
import logging
import uuid
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from typing import TYPE_CHECKING, Any, Optional

from ._call import call
from ._options import Option, absolute_if_file
from .errors import UserError

if TYPE_CHECKING:
    from ._core import Order

POLL_SECONDS = 0.1
# Of a task, and of process pools that break before they give a row.
ATTEMPTS = 3
# Each task carries the models and arrays that were given in memory.
MOST_PENDING = 1000


def measure_point(ticket: str, options: list[Option], threads: Optional[int], order: "Order") -> str:
    """On a worker. No two tasks have the same ticket, since Dask answers an equal call from memory, errors too."""
    return json.dumps(call("sweep_point", options, {"threads": threads, "progress": False}, order=order).figures)


def _from_anywhere(order: "Order") -> "Order":
    point, model, values = order
    return point, model, [absolute_if_file(value) if "." in value or "/" in value else value for value in values]


def _has_failed(future: "Future[str]") -> bool:
    return future.cancelled() or future.exception() is not None


def _pool_like(pool: Any) -> ProcessPoolExecutor:
    """A process pool has no public way to start again, or to tell how it was made."""
    return ProcessPoolExecutor(pool._max_workers, pool._mp_context, pool._initializer, pool._initargs)


class Workers:
    """The user's executor for the time of one sweep, or what took its place when it broke."""

    def __init__(self, executor: Executor, options: list[Option], threads: Optional[int]) -> None:
        self._given = executor.get_executor() if hasattr(executor, "get_executor") else executor
        self._executor = self._given
        self._options = options
        self._threads = threads

    def close(self) -> None:
        if self._executor is not self._given:
            self._executor.shutdown(wait=False)

    def measure(self, orders: list["Order"]) -> Iterator[Optional[tuple[int, str]]]:
        """Yields each order's index and row, and None while it waits, so that the caller can stop."""
        left = dict(enumerate(orders))
        breaks_since_row = 0
        while left:
            count = len(left)
            try:
                yield from self._measure_until_broken(left)
            except BrokenExecutor:
                # One dead worker fails all of a pool's tasks, so none of them is to blame.
                breaks_since_row = 1 if len(left) < count else breaks_since_row + 1
                if breaks_since_row == ATTEMPTS or not isinstance(self._executor, ProcessPoolExecutor):
                    raise
                logging.getLogger("pimcc").warning("a worker died, which broke its pool; a new pool takes over")
                self.close()
                self._executor = _pool_like(self._given)

    def _measure_until_broken(self, left: dict[int, "Order"]) -> Iterator[Optional[tuple[int, str]]]:
        """Takes each order out of `left` once it has a row."""
        unsent = [(index, 1) for index in reversed(left)]
        pending: dict[Future[str], tuple[int, int]] = {}
        try:
            while unsent or pending:
                while unsent and len(pending) < MOST_PENDING:
                    index, attempt = unsent.pop()
                    pending[self._submit(left[index])] = index, attempt
                wait(pending, POLL_SECONDS, FIRST_COMPLETED)
                # wait() leaves out what a pool cancels as it shuts down. Rows come first, so that an error loses none.
                for future in sorted(filter(Future.done, pending), key=_has_failed):
                    index, attempt = pending.pop(future)
                    try:
                        row = future.result()
                    except (UserError, BrokenExecutor):
                        raise
                    except Exception:
                        if attempt == ATTEMPTS:
                            raise
                        unsent.append((index, attempt + 1))
                    else:
                        del left[index]
                        yield index, row
                yield None
        except BrokenExecutor:
            pending.clear()  # the pool is failing them, and would not end its workers if one were cancelled meanwhile
            raise
        finally:
            for future in pending:
                future.cancel()

    def _submit(self, order: "Order") -> "Future[str]":
        ticket = uuid.uuid4().hex
        return self._executor.submit(measure_point, ticket, self._options, self._threads, _from_anywhere(order))
