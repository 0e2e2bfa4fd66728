"""Runs folders of ONNX test cases through `pimcc run --data`.

A case either matches or is refused with exit status 2; a wrong answer, a crash or a hang fails the run.
With --list, every case on that list must match, and --update adds the new ones. Nothing is ever taken off it.
With --random-chips, each case gets a chip and options of its own. If it does not fit, the refusal's remedy must work.
"""

import argparse
import collections
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def run_case(pimcc, folder, options):
    data = folder / "test_data_set_0" if (folder / "test_data_set_0").is_dir() else folder
    if "--effort" not in options:
        options = [*options, "--effort", "0"]
    try:
        done = subprocess.run([pimcc, "run", folder / "model.onnx", "--data", data, "--threads", "1", *options],
                              capture_output=True, text=True, errors="replace", timeout=120)
    except subprocess.TimeoutExpired:
        return "hang", ""
    outcome = {0: "match", 1: "wrong", 2: "refused"}.get(done.returncode, "crash")
    return "crash" if outcome == "refused" and not done.stderr.strip() else outcome, done.stderr.strip()


def random_options(dice):
    columns, weight_bits = dice.choice([4, 7, 8, 16, 24, 64, 128, 512]), dice.choice([4, 8, 8, 16])
    keys = {"crossbar.cell_bits": max(dice.choice([1, 2, 3, 5, 8]), -(-weight_bits // columns)),
            "precision.weight": weight_bits,
            "precision.activation": dice.choice([8, 8, 16, dice.randint(4, 32)]),
            "precision.partial_sum": dice.choice([8, 16, dice.randint(4, 32)]),
            "local_memory.bytes": dice.choice([dice.randint(256, 4096), 8192, 65536, 1 << 20]),
            "core.rob_size": dice.choice([1, 2, 8, dice.randint(1, 300)])}
    return {"--target": dice.choice(["mesh64", "isaac168", "mesh256"]),
            "--core-count": dice.choice([dice.randint(1, 4), dice.randint(1, 64)]),
            "--crossbar-count": dice.choice([4, 32, 128, 1000]),
            "--crossbar-size": f"{dice.choice([4, 5, 13, 16, 32, 128, 300, 1024])}x{columns}",
            "--timing-rules": dice.choice(["pimsim", "strict"]),
            "--scheduler": dice.choice(["peft", "dcp"]),
            "--objective": dice.choice(["latency", "latency", "throughput"]),
            **{"--set " + key: value for key, value in keys.items()}}


def run_on_random_chip(pimcc, folder, options, seed):
    chosen, remedied = random_options(random.Random(f"{seed} {folder.name}")), set()
    while True:
        drawn = " ".join(f"{name}={value}" for name, value in chosen.items())
        outcome, message = run_case(pimcc, folder, [*drawn.split(), *options])
        remedy = re.search(r"(--core-count|--crossbar-count|--set local_memory.bytes)[ =](\d+)", message)
        if outcome != "refused" or not remedy or remedy[1] in remedied:
            return outcome, f"{message}\n  with {drawn}"
        chosen[remedy[1]] = remedy[2]
        remedied.add(remedy[1])


def find_cases(source, scratch):
    if source.is_file():
        with tarfile.open(source) as archive:
            archive.extractall(scratch)
        source = Path(scratch)
    return sorted(model.parent for model in source.glob("*/model.onnx"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pimcc")
    parser.add_argument("cases", type=Path, help="a folder of cases, or an archive of one")
    parser.add_argument("--list", type=Path, help="the cases that must match (default: all)")
    parser.add_argument("--update", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="also print why each case was refused")
    parser.add_argument("--random-chips", metavar="SEED")
    arguments, options = parser.parse_known_args()

    def run(case):
        if arguments.random_chips is None:
            return run_case(arguments.pimcc, case, options)
        return run_on_random_chip(arguments.pimcc, case, options, arguments.random_chips)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        cases = find_cases(arguments.cases, scratch)
        results = dict(zip((case.name for case in cases), pool.map(run, cases)))
    required = set(arguments.list.read_text().split() if arguments.list else results)
    matching = {name for name, (outcome, _) in results.items() if outcome == "match"}
    failed = (required | {name for name, (outcome, _) in results.items() if outcome != "refused"}) - matching
    for name in sorted(failed | (results.keys() - matching if arguments.verbose else set())):
        print(name, *results.get(name, ("missing", "")), sep=": ")

    if arguments.update:
        arguments.list.write_text("".join(name + "\n" for name in sorted(required | matching)))
    elif matching - required:
        print(len(matching - required), "more cases match than the list holds; add them with --update")
    print(dict(collections.Counter(outcome for outcome, _ in results.values())))
    print(f"{len(matching)} passed, {len(failed)} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
