#!/usr/bin/env python3
"""Replays the files of `pimcc vectors` on the array and its scaler, under Icarus Verilog."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = [Path(__file__).resolve().parent / name for name in ("bench.sv", "pim_array.sv", "pim_scaler.sv")]
FILES = "weights", "inputs", "factors", "sums", "scaled"


def parameters(group: dict, products: int) -> dict[str, int]:
    return {"ROWS": group["rows"], "COLUMNS": group["columns"], "PRODUCTS": group["products"], "REPLAYED": products,
            "WEIGHT_BITS": group["weights"]["bits"], "INPUT_BITS": group["inputs"]["bits"],
            "SIGNED_INPUTS": int(group["inputs"]["signed"]), "SUM_BITS": group["sums"]["bits"],
            "SCALED_BITS": group["scaled"]["bits"]}


def replay(folder: Path, group: dict, products: int, bench: Path) -> str | None:
    """What the test bench says, unless it agrees."""
    settings = [f"-Pbench.{name}={value}" for name, value in parameters(group, products).items()]
    subprocess.run(["iverilog", "-g2012", "-o", str(bench), *settings, *map(str, SOURCES)], check=True)
    files = [f"+{kind}={group[kind]['file']}" for kind in FILES]
    done = subprocess.run(["vvp", "-n", str(bench), *files], cwd=folder, capture_output=True, text=True)
    said = (done.stdout + done.stderr).strip()
    return None if done.returncode == 0 and said == "agrees" else said


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="the folder that `pimcc vectors` wrote")
    parser.add_argument("--products", type=int, metavar="N", help="only the first N products of each group")
    args = parser.parse_args()
    if not shutil.which("iverilog"):
        parser.error("iverilog is missing; Debian's package has that name")
    if not (args.vectors / "products.json").is_file():
        parser.error(f"{args.vectors} has no products.json; write it with `pimcc vectors`")
    if args.products is not None and args.products < 1:
        parser.error("--products must be at least 1")

    groups = [group for group in json.loads((args.vectors / "products.json").read_text()) if group["products"]]
    replayed = failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for group in groups:
            products = min(group["products"], args.products or group["products"])
            replayed += products
            if (complaint := replay(args.vectors, group, products, Path(scratch) / "bench")) is not None:
                print(f"core {group['core']}, group {group['group']} ({group['layer']}): {complaint}")
                failed += 1
    print(f"{len(groups) - failed} of {len(groups)} groups agree, on {replayed} products")
    return 1 if failed or not groups else 0


if __name__ == "__main__":
    sys.exit(main())
