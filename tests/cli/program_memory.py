"""The memories of run_program.py: a float32 for each element, and NaN where nothing was written."""

import numpy as np

FIRST_PIPE = -2**31  # as a signed register
PIPE_BYTES = 2**24


class Fault(Exception):
    """The program breaks a rule of the format or of the chip."""


def view(memory: np.ndarray, address: int, count: int, step: int = 1) -> np.ndarray:
    last = address + (count - 1) * step
    if count < 1 or min(address, last) < 0 or max(address, last) >= len(memory):
        raise Fault(f"{count} elements at {address}, {step} apart, are outside a memory of {len(memory)}")
    return memory[address:last + 1:step] if step > 0 else memory[address + step * np.arange(count)]


def is_pipe(address: int) -> bool:
    return 0 <= address - FIRST_PIPE < PIPE_BYTES


class Pipes:
    """They have room for as much as was written."""

    def __init__(self) -> None:
        self.values = np.empty(0, "f4")

    def source(self, address: int, count: int, step: int) -> np.ndarray:
        return view(self.values, address - FIRST_PIPE, count, step)

    def target(self, address: int, count: int, size: int) -> np.ndarray:
        missing = min(address - FIRST_PIPE + count * size, PIPE_BYTES) - len(self.values)
        if missing > 0:
            self.values = np.append(self.values, np.full(missing, np.nan, "f4"))
        return self.source(address, count, size)


class LocalMemory:
    """It has an array for each kind of address: bytes, and packed elements of each width."""

    def __init__(self, size: int, zeros: int = 0):
        self.size, self.by_width = size, {8: np.full(size, np.nan, "f4")}
        self.by_width[8][:zeros] = 0
        self.pipes = Pipes()

    def locate(self, address: int) -> tuple[int, int]:
        """The width and the index that a signed register names."""
        if address >= 0:
            return 8, address
        width = address >> 28 & 7
        if width == 0:
            raise Fault(f"the address {address} is in no memory")
        if width not in self.by_width:
            self.by_width[width] = np.full(self.size * 8 // width, np.nan, "f4")
        return width, address % 2**28

    def source(self, address: int, count: int, step: int = 1) -> np.ndarray:
        width, index = self.locate(address)
        return view(self.by_width[width], index, count, step)

    def target(self, address: int, count: int, size: int = 1) -> np.ndarray:
        """A place to write to. Whatever shares a bit with it through another kind of address is lost."""
        width, index = self.locate(address)
        first_bit, end_bit = index * width, (index + count * size) * width
        for other, elements in self.by_width.items():
            if other != width:
                elements[first_bit // other:-(-end_bit // other)] = np.nan
        return view(self.by_width[width], index, count, size)
