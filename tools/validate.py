"""Compares pimcc with published chips, and writes the table and the plot of docs/validation.md.

    tools/validate.py [--pimcc build/pimcc]
"""

import argparse
import math
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from validation import data_and_metis, hermes, other_chips, princeton
from validation.comparison import Comparison, Runner

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "validation.md"
PLOT = ROOT / "docs" / "images" / "validation.svg"
MARKERS = {"input": "|", "fitted": "s", "predicted": "o"}
COLOURS = {"input": "#7f7f7f", "fitted": "#e69f00", "predicted": "#0072b2"}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def table(rows: list[Comparison]) -> str:
    lines = ["| chip | figure | published | ours | ours / published | kind | the source |", "| --- " * 7 + "|"]
    for before, row in zip([None, *rows], rows):
        chip = "" if before and before.chip == row.chip else row.chip
        figure = f"**{row.figure}**" if row.is_whole else row.figure
        lines.append(f"| {chip} | {figure} | {number(row.published)} | {number(row.ours)} | {row.ratio:.2f} | "
                     f"{row.kind} | {row.evidence} |")
    return "\n".join(lines)


def summary(rows: list[Comparison]) -> str:
    lines = ["| predictions of | figures | off by a factor of, as a geometric mean | at worst |", "| --- " * 4 + "|"]
    for label, is_whole, evidence in (("parts and peaks, beside measurements", False, "measured"),
                                      ("whole layers and networks, beside measurements", True, "measured"),
                                      ("whole layers, beside other simulations", True, "simulated")):
        errors = [abs(math.log(row.ratio)) for row in rows
                  if (row.kind, row.is_whole, row.evidence) == ("predicted", is_whole, evidence)]
        lines.append(f"| {label} | {len(errors)} | {math.exp(sum(errors) / len(errors)):.2f} | "
                     f"{math.exp(max(errors)):.2f} |")
    return "\n".join(lines)


def plot(rows: list[Comparison]) -> None:
    chips = list(dict.fromkeys(row.chip for row in rows))
    plt.rcParams.update({"svg.hashsalt": "pimcc", "svg.fonttype": "none"})
    figure, axes = plt.subplots(figsize=(7, 0.35 * len(chips) + 1.5), layout="constrained")
    axes.axvspan(1 / 1.15, 1.15, color="#eeeeee", label="within 15%")
    for lift, kind in enumerate(MARKERS):
        for evidence in "measured", "simulated":
            own = [row for row in rows if (row.kind, row.evidence) == (kind, evidence)]
            if own:
                axes.plot([row.ratio for row in own], [chips.index(row.chip) + 0.2 * (lift - 1) for row in own],
                          "x" if (kind, evidence) == ("input", "simulated") else MARKERS[kind], color=COLOURS[kind],
                          fillstyle="full" if evidence == "measured" else "none", label=f"{kind}; {evidence}")
    ticks = [0.25, 0.5, 0.7, 1, 1.5, 2, 4]
    axes.set_xscale("log")
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.set_xlabel("pimcc's figure / the published one")
    axes.set_yticks(range(len(chips)), chips)
    axes.invert_yaxis()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def with_section(page: str, name: str, text: str) -> str:
    return re.sub(f"(<!-- {name} -->\n).*?(<!-- end -->)", lambda found: f"{found[1]}{text}\n{found[2]}", page,
                  count=1, flags=re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pimcc", type=Path, default=ROOT / "build" / "pimcc")
    with tempfile.TemporaryDirectory() as folder:
        pimcc = Runner(parser.parse_args().pimcc.resolve(), Path(folder))
        rows = hermes.rows(pimcc) + princeton.rows(pimcc) + data_and_metis.rows(pimcc) + other_chips.rows(pimcc)
    PAGE.write_text(with_section(with_section(PAGE.read_text(), "table", table(rows)), "summary", summary(rows)))
    plot(rows)


if __name__ == "__main__":
    main()
