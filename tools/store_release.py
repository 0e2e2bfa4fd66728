#!/usr/bin/python3
"""Have a release write a small file of every kind that users keep, with the figures that it gives for them.

    tools/store_release.py path/to/pimcc tests/data/released/VERSION

tests/cli/test_released.py holds every later build to them. Needs numpy and onnx.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
CASE = ROOT / "tests/data/cases/flatten_after_conv"
PRESETS = "mesh64", "isaac168", "mesh256", "hermes64", "neurram48", "princeton16"
FIGURES = "latency_ns", "energy_pj", "timing_rules", "energy_by_component_pj"
SMALL = "--target mesh64 --core-count 4 --crossbar-size 32"
TOO_SMALL = "--target mesh64 --core-count 2 --crossbar-count 1 --crossbar-size 16"
MODEL = "case/model.onnx --effort 0"
WRITES = [
    f"compile {MODEL} {TOO_SMALL} --set crossbar.rewritable=true -o rewriting",
    f"compile {MODEL} {TOO_SMALL} --chips auto -o several_chips",
    "generate echo.onnx --effort 0 --target mesh64 --core-count 4 --prompt prompt.npy --tokens 8 -o language",
    f"chip {SMALL.removeprefix('--target ')} -o small.json",
    "chip mesh64 --core-count 4 --format pimsim -o pimsim.json",
    *(f"chip {name} -o {name}.json" for name in PRESETS),
    f"compile {MODEL} --target small.json -o planned --export-plan plan.json",
    f"protect {MODEL} --target small.json --images images.npy --set adc.bits=5 -o layers.json",
    f"accuracy {MODEL} --target small.json --images images.npy -o calibrated",
]
READS = [
    *(f"sim {program} --data case" for program in ("rewriting", "overlap", "several_chips", "planned")),
    "sim overlap --data case --samples 8",
    "sim rewriting --timing-only --timing-rules pimsim",
    "sim planned --timing-only --set adc.bits=5",
    "sim planned --timing-only --target pimsim.json --crossbar-size 32",
    "generate language --prompt prompt.npy --tokens 8",
    "sim language --timing-only",
    *(f"chip {name}.json --peak" for name in (*PRESETS, "small", "pimsim", "edited")),
    "run case/model.onnx --data case --target small.json --plan plan.json",
    f"run {MODEL} --data case --target small.json --layers layers.json",
    "sim calibrated --data case --numerics device --atol 100",
]


def run(pimcc: Path, command: str, folder: Path) -> dict:
    done = subprocess.run([str(pimcc), *command.split(), "--json"], cwd=folder, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def store_one_model(pimcc: Path, scratch: Path, release: Path) -> None:
    chip = run(pimcc, "chip mesh64 --core-count 2 -o chip.json", scratch)
    run(pimcc, f"compile {MODEL} --target chip.json -o program --format both --dump-ir dumps", scratch)
    run(pimcc, f"sweep {MODEL} --target mesh64 --vary core-count=1,2 -o sweep", scratch)
    timing = run(pimcc, "sim program", scratch)
    (release / "figures.json").write_text(json.dumps({key: timing[key] for key in FIGURES}) + "\n")
    for name in "chip.json", "program", "sweep":
        shutil.move(scratch / name, release / name)
    (release / "ir").mkdir()
    for name in "fuse-tails", "tile", "schedule", "insert-channels", "coalesce":
        shutil.copy(next(scratch.glob(f"dumps/*-{name}.ir")), release / "ir")
    shutil.rmtree(scratch / "dumps")
    edited = {"format_version": chip["format_version"], "preset": "isaac168", "crossbar.size": 256, "adc.bits": 5}
    (scratch / "edited.json").write_text(json.dumps(edited))


def store_features(pimcc: Path, scratch: Path, release: Path) -> None:
    subprocess.run([sys.executable, ROOT / "examples/language_model/make_model.py"], cwd=scratch, check=True)
    # Wider than the case's input, so that these ranges give other outputs than that input's own would.
    shape = np.load(CASE / "input_0.npy").shape[1:]
    np.save(scratch / "images.npy", np.random.RandomState(1).normal(0, 3, (60, *shape)).astype("f4"))
    for command in WRITES:
        run(pimcc, command, scratch)
    # The search would find stages better for so small a model.
    plan = json.loads((scratch / "plan.json").read_text())
    (scratch / "overlap.json").write_text(json.dumps({**plan, "samples_in_flight": 3}))
    run(pimcc, "compile case/model.onnx --target small.json --plan overlap.json -o overlap", scratch)
    results = {command: run(pimcc, command, scratch) for command in READS}
    (scratch / "results.json").write_text(json.dumps(results, indent=1))
    (scratch / "echo.onnx").unlink()

    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", 0
        return entry

    with tarfile.open(release / "features.tar.xz", "w:xz") as archive:
        for path in sorted(scratch.iterdir()):
            archive.add(path, path.name, filter=without_owner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pimcc", type=Path)
    parser.add_argument("release", type=Path, help="a folder that does not exist yet")
    options = parser.parse_args()
    options.release.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        shutil.copytree(CASE, scratch / "case")
        store_one_model(options.pimcc.resolve(), scratch, options.release)
        store_features(options.pimcc.resolve(), scratch, options.release)


if __name__ == "__main__":
    main()
