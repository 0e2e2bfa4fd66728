"""What an `mvmul` computes, as "The chip's arithmetic" in docs/program.md defines it, and in its letters."""

import numpy as np
from vector_arithmetic import WIDEST_WHOLE_NUMBER, Scale, in_order

MOST_STEPS_TRIED = 256
NEARLY_WHOLE = 0.001
FEW_WEIGHTS = 8
WIDEST_SINGLE_PRECISION_FACTOR = 15


def divide_up(a: int, b: int) -> int:
    return -(-a // b)


def whole_step(w: np.ndarray, low: int, high: int) -> tuple[float, int] | None:
    """u and t for a column of whole multiples of one step, if it is one and fits from low to high."""
    reach = max(w.max(), 0) - min(w.min(), 0)
    if reach == 0:
        return None
    p = np.arange(1, min(high - low, MOST_STEPS_TRIED) + 1) / reach
    multiples = p[:, None] * w
    fitting = np.flatnonzero((np.abs(multiples - np.rint(multiples)) < NEARLY_WHOLE).all(1))
    if not len(fitting):
        return None
    whole = np.rint(multiples[fitting[0]])
    least, most = int(min(whole.min(), 0)), int(max(whole.max(), 0))
    finer = max(high // max(most, -least), 1) if np.count_nonzero(w) < FEW_WEIGHTS else 1
    return 1 / p[fitting[0]] / finer, min(max(0, low - least), high - most)


def levels(matrix: np.ndarray, bits: int, has_offset: bool, whole: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """q, and each column's u and t."""
    w, t = matrix.astype("f8"), np.zeros(matrix.shape[1])
    if bits == 1:
        mean = in_order(np.abs(w)) / np.maximum(np.count_nonzero(w, 0), 1)
        return (np.where(w < 0, -0.5, 0.5), 2 * mean, t - 0.5) if has_offset else (np.sign(w), mean, t)
    high = 2 ** (min(bits, WIDEST_WHOLE_NUMBER) - 1) - 1
    u = np.abs(w).max(0) / high
    for column in range(len(u) if whole else 0):
        if found := whole_step(w[:, column], -high - has_offset, high):
            u[column], t[column] = found
    return np.where(u == 0, 0, np.rint(w / u) + 0.0), u, t


def rounded_vector_weights(matrix: np.ndarray, entry: dict) -> np.ndarray:
    q, u, _ = levels(matrix, entry["weight_bits"], True, bool(entry.get("whole_weights")))
    return (q * u).astype("f4")


class Tile:
    """A group's matrix in cells, with its ADCs and its scaler. `ranges` is its entry in calibration.json."""

    def __init__(self, matrix: np.ndarray, mbiw: int, group: dict, chip: dict, differential: bool, scales: list[Scale],
                 ranges: dict):
        self.chip, self.ranges = chip, ranges
        self.codes, self.sums = scales[group["code_format"]], scales[group["sum_format"]]
        self.is_signed = self.chip["crossbar"]["signed_cells"] and not differential
        has_offset = not self.is_signed and not differential
        self.m = min(mbiw, WIDEST_WHOLE_NUMBER)

        q, u, t = levels(matrix, self.m, has_offset, bool(group.get("whole_weights")))
        self.shift, self.level_sums = t + has_offset * 2 ** (self.m - 1), q.sum(0)
        self.g = 0.5 if self.m == 1 and has_offset else 1
        self.factors = (self.codes.step * u * self.g / self.sums.step).astype("f4")

        without_sign = differential and self.m > 1 and not self.chip["device"]["sign_in_slices"]
        self.c = min(self.chip["crossbar"]["cell_bits"], self.m - without_sign)
        self.slices = divide_up(self.m - without_sign, self.c)
        stored = (q + self.shift).astype("i8")
        sides = [np.maximum(stored, 0), np.maximum(-stored, 0)] if differential else [stored]
        self.cells = np.stack([np.sign(side) * (np.abs(side) >> s * self.c & 2 ** self.c - 1)
                               for side in sides for s in range(self.slices)], 1).astype("f8")

        self.is_exact = self.chip["crossbar"]["digital"] or self.chip["device"]["lossless_adc"]
        e = min(group.get("adc_bits") or self.chip["adc"]["bits"], WIDEST_WHOLE_NUMBER)
        self.e = max(e - self.is_signed, 1)
        self.top = 2 ** self.e - 1
        steps = [1 if self.is_exact else max(self.adc_range(s) / self.top, 1) for s in range(self.slices)]
        self.adc_steps = np.array(steps * len(sides), "f8")[:, None]
        places = [sign * 2.0 ** (s * self.c) for sign in (1, -1)[:len(sides)] for s in range(self.slices)]
        self.slice_places = np.array(places)[:, None]

    def adc_range(self, s: int) -> float:
        if self.chip["device"]["calibrate_adc"]:
            by_width = self.ranges["adc_ranges"][s]
            return by_width[self.e - 1] if self.e <= len(by_width) else self.ranges["column_max"][s]
        digit_bits = max(self.chip["dac"]["bits"], self.chip["adc"]["integrated_bits"])
        slice_bits = self.c - (self.is_signed and self.slices == 1 and self.m > 1)
        rows = min(self.chip["dac"]["count"], self.chip["crossbar"]["rows"])
        return rows * (2 ** min(digit_bits, WIDEST_WHOLE_NUMBER) - 1) * (2 ** slice_bits - 1)

    def digit_bits(self, ibiw: int) -> int:
        integrated = self.chip["adc"]["integrated_bits"]
        return divide_up(ibiw, divide_up(ibiw, integrated)) if integrated else min(self.chip["dac"]["bits"], ibiw)

    def convert(self, v: np.ndarray, digit_bits: int, rows: int) -> np.ndarray:
        if self.is_exact:
            return v
        largest_sum = rows * (2 ** digit_bits - 1) * np.abs(self.cells).max()
        is_wide = max(digit_bits, self.c) > WIDEST_SINGLE_PRECISION_FACTOR or largest_sum >= 2 ** 24
        precision = "f8" if is_wide else "f4"
        steps = v.astype(precision) * (1 / self.adc_steps).astype(precision)
        return np.clip(np.rint(steps), -self.top * self.is_signed, self.top).astype("f8")

    def multiply(self, x: np.ndarray, ibiw: int) -> np.ndarray:
        ibiw = min(ibiw, WIDEST_WHOLE_NUMBER)
        d = self.codes.clip(x.astype("f8")).astype("i8") - self.codes.lowest
        digit_bits, rows = self.digit_bits(ibiw), min(self.chip["dac"]["count"], len(d))
        shifts = np.arange(0, ibiw, digit_bits)
        digits = (d >> shifts[:, None] & 2 ** digit_bits - 1).astype("f8")
        totals = np.zeros(self.cells.shape[1:])
        for first in range(0, len(d), rows):
            v = np.tensordot(digits[:, first:first + rows], self.cells[first:first + rows], 1)
            totals += np.tensordot(2.0 ** shifts, self.convert(v, digit_bits, rows), 1)
        start = -self.shift * d.sum() + self.codes.lowest * self.level_sums
        product = in_order(np.vstack([start, self.adc_steps * self.slice_places * totals]))
        return self.sums.clip(np.rint(np.rint(product / self.g) * self.factors))
