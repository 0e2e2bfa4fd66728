"""Fills a folder for each fuzz target with valid inputs: make_seeds.py PIMCC CORPUS."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnx

DATA = Path(__file__).resolve().parents[1] / "data"
ONNX_TESTDATA = Path("/usr/share/libonnx-testdata/data/node")
LARGEST_SEED = 16384
KINDS = {"kind": "big", "core.count": 2, "cluster.cores": 2, "cluster_memory.bytes": 4096,
         "kinds": {"small": {"core": {"count": 2}, "crossbar": {"size": [16, 8], "digital": True}},
                   "simd": {"crossbar.count": 0}}}


def main(pimcc, corpus):
    def add(target, name, content):
        if len(content) <= LARGEST_SEED:
            (corpus / target).mkdir(parents=True, exist_ok=True)
            (corpus / target / name).write_bytes(content)
        if target in ("importer", "ir_text"):
            add("pipeline", name, content)

    for model in ONNX_TESTDATA.glob("*/model.onnx"):
        add("importer", model.parent.name, model.read_bytes())
    with tarfile.open(DATA / "variants.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".onnx"):
                add("importer", Path(member.name).parent.name, archive.extractfile(member).read())

    program = corpus / "program"
    shutil.rmtree(program, ignore_errors=True)  # the manifest target leaves it damaged
    for index, case in enumerate(sorted((DATA / "cases").iterdir())):
        add("importer", case.name, (case / "model.onnx").read_bytes())
        subprocess.run([pimcc, "compile", case / "model.onnx", "-o", program, "--format", "both", "--core-count", "2",
                        "--set", f"precision.activation={(8, 4)[index % 2]}", "--dump-ir", corpus / "dumps"],
                       check=True, capture_output=True)
        for dump in (corpus / "dumps").iterdir():
            add("ir_text", f"{case.name}-{dump.name}", dump.read_bytes())
        for code in program.glob("core_*"):
            add("program_code", f"{case.name}-{code.name}", code.read_bytes())
    add("settings", "kinds", json.dumps(KINDS).encode())
    # The default chip's code, above, has loops and pipes. This has none, or runs on a further kind.
    for name, options in ("plain", ["--target", "mesh256"]), ("kinds", ["--target", "diana", "--layer", "*",
                                                                        "core=digital"]):
        shutil.rmtree(corpus / "dumps")
        subprocess.run([pimcc, "compile", DATA / "cases/conv_asymmetric/model.onnx", "-o", program, "--format", "both",
                        "--core-count", "2", "--dump-ir", corpus / "dumps", *options], check=True, capture_output=True)
        for dump in (corpus / "dumps").iterdir():
            add("ir_text", f"{name}-{dump.name}", dump.read_bytes())
        for code in program.glob("core_*"):
            add("program_code", f"{name}-{code.name}", code.read_bytes())
        add("manifest", name, (program / "config.json").read_bytes())
    for case in "conv_asymmetric", "gemm_transposed":
        subprocess.run([pimcc, "compile", DATA / "cases" / case / "model.onnx", "-o", program, "--format", "both",
                        "--core-count", "2"], check=True, capture_output=True)
        add("manifest", case, (program / "config.json").read_bytes())
    for lowering in "im2col", "rows:2x2", "kn2row", "kn2row-y:1x2":
        subprocess.run([pimcc, "opt", DATA / "plan.ir", "--passes", "tile", "--target", "isaac168", "--core-count", "3",
                        "--crossbar-size", "16", "--lowering", f"conv={lowering}",
                        "--export-plan", corpus / "plan" / lowering], check=True, capture_output=True)
    plan = json.loads((corpus / "plan" / "im2col").read_text())
    for lag, entry in enumerate(plan["nodes"]):
        entry.update(cores=[lag, 2], lag=lag)
    plan.update(samples_in_flight=3, refine_placement=False)
    add("plan", "nodes", json.dumps(plan).encode())
    for phase, entry in enumerate(plan["layers"], 1):
        entry.update(cores=[], phases=[phase])
    add("plan", "nodes-in-phases", json.dumps({**plan, "staged": True}).encode())
    cells = [{"target": target, "mean": target, "deviation": 0.1} for target in (0, 0.5, 1)]
    add("settings", "cells", json.dumps({"cell_table": [{"seconds": time, "cells": cells} for time in (1, 9)],
                                         "device": {"drift_time": 3, "wire_resistance": 1}}).encode())
    add("settings", "layers", b'{"format_version": 1, "layers": {"c*": {"weight": 4, "lowering": "rows:1x2"}}}')
    add("settings", "rule", b"c[a-z]* adc.bits=4,unit=digital,group=8,core=small,device.drift_time=1d")
    stating = onnx.load(DATA / "cases/conv_asymmetric/model.onnx")
    stating.metadata_props.add(key="pimcc.input_ranges", value=json.dumps({stating.graph.node[0].name: [-1, 2.5]}))
    add("importer", "ranges", stating.SerializeToString())
    tile = {"input_min": -1, "input_max": 2, "output_max": 3, "column_max": [9], "adc_ranges": [[4, 6]]}
    measured = {"run": {"figures": {"samples": 1}, "chip": "{}"}}
    add("settings", "measured", json.dumps({"pimcc_measurements": measured}).encode())
    add("settings", "calibration", json.dumps({"format_version": 2, "conditions": "", "samples": 1, "tiles": [tile],
                                               "scales": [{"step": 0.5, "lowest": -3, "highest": 4}]}).encode())
    add("settings", "limit", b"area_mm2 <= 1.5e2")
    add("manifest", "example", next((DATA / "example").rglob("config.json")).read_bytes())
    single = {
        "config": {
            "core_cnt": 1,
            "array_group_map": {
                "core0": [1]
            }
        },
        "core0": [{
            "op": "sldi",
            "rd": 1,
            "imm": 2
        }]
    }
    add("program_code", "single", json.dumps(single).encode())

    for dtype in "<f4", ">f8", "<f2", "|u1", ">i2", "<i8", "<u8", "|b1":
        for order in "CF":
            stream = io.BytesIO()
            np.save(stream, np.arange(12).reshape(2, 3, 2).astype(dtype, order=order))
            add("npy", dtype[1:] + order, stream.getvalue())
    for save in np.savez, np.savez_compressed:
        stream = io.BytesIO()
        save(stream, x=np.arange(12, dtype="f4").reshape(3, 4), y=np.arange(3))
        add("npz", save.__name__, stream.getvalue())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
