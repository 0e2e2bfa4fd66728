"""Reads and writes the files of `pimcc vectors`."""

import numpy as np


def read_numbers(folder, entry, columns):
    numbers, bits = [int(line, 16) for line in (folder / entry["file"]).read_text().splitlines()], entry["bits"]
    if not all(0 <= number < 2 ** bits for number in numbers):
        raise ValueError(f"{entry['file']} has a number of more than {bits} bits")
    if entry["signed"]:
        numbers = [number - (number >> bits - 1 << bits) for number in numbers]
    return np.array(numbers, "i8").reshape(-1, columns)


def write_numbers(folder, entry, numbers):
    lines = (f"{int(number) % 2 ** entry['bits']:x}\n" for number in np.ravel(numbers))
    (folder / entry["file"]).write_text("".join(lines))


def scaled(sums, factor_bits, bits):
    largest = max(2 ** (min(bits, 24) - 1) - 1, 1)
    return np.rint(sums * factor_bits.astype("u4").view("f4").astype("f8")).clip(-largest, largest)
