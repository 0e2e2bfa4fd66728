#!/usr/bin/python3
"""Plot columns of a sweep against its last key, with a line for each combination of the other keys."""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure

UNITS = {"latency_ns": ("latency (ms)", 1e-6), "interval_ns": ("interval (ms)", 1e-6),
         "energy_pj": ("energy (µJ)", 1e-6),
         "area_mm2": ("area (mm²)", 1), "device_accuracy": ("top-1 accuracy (%)", 100)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="the sweep's folder")
    parser.add_argument("picture", type=Path)
    parser.add_argument("columns", nargs="+", choices=UNITS)
    arguments = parser.parse_args()

    results = json.loads((arguments.sweep / "results.json").read_text())
    *others, across = results["keys"]
    ticks = list(dict.fromkeys(row[across] for row in results["rows"]))
    lines: dict[str, list[dict]] = {}
    for row in results["rows"]:
        if row["status"] == "ok":
            lines.setdefault(", ".join([row["model"], *(f"{key}={row[key]}" for key in others)]), []).append(row)

    figure = Figure(figsize=(3.6 * len(arguments.columns), 3.2), layout="constrained")
    for column, axes in zip(arguments.columns, figure.subplots(1, len(arguments.columns), squeeze=False)[0]):
        label, scale = UNITS[column]
        if column == "energy_pj" and any(row.get(column, 0) > 1e9 for row in results["rows"]):
            label, scale = "energy (mJ)", 1e-9
        for name, rows in lines.items():
            axes.plot([ticks.index(row[across]) for row in rows], [row[column] * scale for row in rows], "o-",
                      label=name)
        axes.set(xlabel=across, ylabel=label, xticks=range(len(ticks)), xticklabels=ticks)
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
    figure.axes[-1].legend(fontsize="x-small")
    figure.savefig(arguments.picture, dpi=90)


if __name__ == "__main__":
    main()
