"""Device numerics against the interpreter that was written from the manual, bit for bit, on random programs.

PIMCC_PROGRAMS gives their number, and PIMCC_SEED the first seed.
"""

import collections
import json
import os
import random
import re
import shutil
import tarfile

import numpy as np
import onnx
import run_program
from decoders import Decoder
from harness import DATA, ROOT
from onnx_models import ModelTest, node, port, reals
from program_core import STAGES
from random_models import random_model
from vector_arithmetic import FORMULAS, KEEP_WIDTH

PROGRAMS = int(os.environ.get("PIMCC_PROGRAMS", 100))
FIRST_SEED = int(os.environ.get("PIMCC_SEED", 0))
MOST_REFUSED = 0.05
SHARE_SEARCHED = 0.25  # a search takes most of a program's time
# Larger stored cases take the interpreter seconds on small crossbars.
MOST_STORED_BYTES = 12000
MUST_OCCUR = {"mvmul", "mwrite", "vencode", "vdecode", "vvsum", "vsoftmax", "srepeat", "mloop", "sjoin", "cluster home",
              "shared home", "product on a further kind", *(f"pipe of {part}" for part in ("mloop", *STAGES))}


def width(dice, usual):
    return dice.choice([usual, usual, dice.randint(1, 8), dice.randint(2, 16), dice.randint(2, 32)])


def random_streams(dice):
    """Each part is mostly there, and at times small or absent."""
    def room(*small):
        return dice.choice([0, *small, 32768, 32768])

    switches = ["core.loops", "core.duplex", "network.multicast", "stages.chaining",
                *(f"stages.{stage}" for stage in STAGES)]
    return {**{key: dice.random() < 0.8 for key in switches}, "stages.width": dice.choice([1, 5, 64]),
            "line_buffer.bytes": room(512, 2048), "accumulator.bytes": room(256, 2048),
            "cluster.cores": dice.choice([1, 2, 3, 16]), "cluster_memory.bytes": room(0, 256),
            "shared_memory.bytes": room(256), "crossbar.bank_rows": dice.choice([0, 0, 2, 4]),
            "crossbar.bank_columns": dice.choice([0, 0, 16]), "resident.io": dice.random() < 0.15,
            "resident.weights": dice.random() < 0.15}


def random_kind(dice):
    """What it leaves out is the first kind's."""
    rows = dice.choice([5, 16, 64])
    keys = {"core.count": dice.randint(1, 3), "crossbar.count": dice.choice([0, 16, 1000]),
            "crossbar.columns": dice.choice([64, 96]), "crossbar.cell_bits": dice.choice([1, 2, 8]),
            "crossbar.signed_cells": dice.random() < 0.5, "adc.bits": dice.randint(2, 12),
            "precision.activation": width(dice, 6), "precision.weight": width(dice, 4),
            "precision.partial_sum": width(dice, 20), "accumulator.bytes": dice.choice([0, 2048])}
    keys = {key: value for key, value in keys.items() if dice.random() < 0.7}
    if dice.random() < 0.5:
        keys.update({"crossbar.rows": rows, "dac.count": dice.randint(1, rows), "dac.bits": dice.randint(1, 8),
                     "crossbar.digital": dice.random() < 0.5, "crossbar.systolic": False, "adc.integrated_bits": 0})
    return keys or {"core.count": 1}


def random_chip(dice):
    def chance(share):
        return dice.random() < share

    rows = dice.choice([4, 7, 16, 32, 128])
    keys = {"vector.format": dice.choice(["float32", "float16", "bfloat16"]),
            "precision.activation": width(dice, 8), "precision.weight": width(dice, 8),
            "precision.partial_sum": width(dice, 16),
            "crossbar.rows": rows, "crossbar.columns": dice.choice([64, 67, 128]),
            "crossbar.cell_bits": dice.choice([1, 2, 3, 4, 4, 8, dice.randint(1, 16)]),
            "crossbar.signed_cells": chance(0.4), "crossbar.digital": chance(0.1),
            "device.differential": chance(0.3), "device.sign_in_slices": chance(0.3),
            "device.lossless_adc": chance(0.15), "device.calibrate_adc": chance(0.7),
            "dac.bits": dice.choice([1, 1, 2, 3, 8, dice.randint(1, 16)]),
            "dac.count": dice.choice([rows, dice.randint(1, rows)]),
            "adc.bits": dice.choice([8, dice.randint(1, 6), dice.randint(1, 16)]),
            "local_memory.bytes": dice.choice([2048, 8192, 65536])}
    if not keys["crossbar.digital"] and chance(0.2):
        keys["adc.integrated_bits"] = dice.randint(keys["dac.bits"], 16)
    keys.update(random_streams(dice))
    size = ["--core-count", dice.randint(1, 9), "--crossbar-count", dice.choice([16, 128, 1000])]
    if chance(0.25):
        keys.update({"crossbar.rewritable": True, "crossbar.second_set": chance(0.4)})
        if chance(0.3):
            keys.update({"crossbar.digital": True, "crossbar.systolic": True, "adc.integrated_bits": 0})
        size = ["--core-count", dice.randint(1, 3), "--crossbar-count", dice.randint(1, 4)]
    elif chance(0.2):
        size += ["--chips", 2]
    for name in dice.sample(["near", "far"], dice.choice([0, 0, 0, 1, 2])):
        keys.update({f"kinds.{name}.{key}": value for key, value in random_kind(dice).items()})
    settings = [word for key, value in keys.items() for word in ("--set", f"{key}={value}".lower())]
    return ["--target", "reference", *settings, *size]


def random_options(dice, layers):
    options = ["--format", dice.choice(["json", "binary"]),
               "--objective", dice.choice(["latency", "latency", "throughput", "energy"])]
    if dice.random() > SHARE_SEARCHED:
        options += ["--effort", 0]
    for layer in layers:
        settings = {"unit": "digital", "weight": width(dice, 4), "activation": width(dice, 6),
                    "partial_sum": width(dice, 12), "adc.bits": dice.randint(1, 10)}
        if chosen := [f"{key}={value}" for key, value in settings.items() if dice.random() < 0.15]:
            options += ["--layer", layer, ",".join(chosen)]
    return options


class BitTrueTest(ModelTest):
    saturating = 0  # programs in which a value saturated

    def run_on_chip(self, model, inputs, samples, options):
        """The outputs in the chip's arithmetic, or why there are none. A remedy that a refusal names is taken."""
        for old in "data", "outputs":
            shutil.rmtree(self.folder / old, ignore_errors=True)
        for _ in range(4):
            done = self.pimcc("run", model, "-o", "program", "--data", self.data(inputs), "--numerics", "device",
                              "--calibrate", samples, "--output-dir", "outputs", "--no-timing", "--threads", 1,
                              "--json", *options, status=(0, 1, 2))
            self.assertNotIn("internal", done.stderr)
            if done.returncode != 2:
                self.saturating += json.loads(done.stdout)["saturated_values"] > 0
                count = len(list((self.folder / "outputs").iterdir()))
                return [np.load(self.folder / "outputs" / f"output_{i}.npy") for i in range(count)]
            remedy = re.search(r"(--core-count|--crossbar-count|--set) ((?:local_memory.bytes=)?\d+)", done.stderr)
            if not remedy:
                break
            if remedy[1] == "--set":
                options += remedy.groups()
            else:
                options[options.index(remedy[1]) + 1] = remedy[2]
        return done.stderr.strip().splitlines()[-1]

    def agrees(self, inputs, outputs):
        with np.errstate(all="ignore"):
            self.machine = run_program.Machine(self.folder / "program", device=True)
            ours = self.machine.run(inputs)
        return all(run_program.same_bits(*pair) for pair in zip(ours, outputs, strict=True))

    def stored_cases(self):
        for archive in "networks", "dialects":
            with tarfile.open(DATA / f"{archive}.tar.xz") as files:
                files.extractall(self.folder / archive)
        return [[model.parent for model in sorted(self.folder.glob(f"{archive}/*/model.onnx"))
                 if sum(file.stat().st_size for file in model.parent.iterdir()) < MOST_STORED_BYTES]
                for archive in ("networks", "dialects")]

    def draw_model(self, dice, stored):
        """Writes model.onnx. Gives its inputs by name, and the layers that may have settings."""
        if dice.random() < 0.6:
            model, x = random_model(dice)
            onnx.save(model, str(self.folder / "model.onnx"))
            return {"x": x}, [n.name for n in model.graph.node if n.op_type in ("Conv", "QLinearConv", "Gemm")]
        case = dice.choice(dice.choice(stored))
        shutil.copy(case / "model.onnx", self.folder)
        names = [tensor["name"] for tensor in self.json("inspect", "model.onnx")["inputs"]]
        return {name: np.load(case / f"input_{i}.npy") for i, name in enumerate(names)}, []

    def save_samples(self, dice, inputs):
        """Smaller than the inputs, so that some values saturate."""
        factors = [dice.uniform(0.3, 1) for _ in range(dice.randint(1, 3))]
        np.savez(self.folder / "samples.npz", **{name: np.stack([x * np.float32(f) if x.dtype == "f4" else x
                                                                 for f in factors]) for name, x in inputs.items()})
        return "samples.npz"

    def test_random_programs(self):
        stored, refusals, used = self.stored_cases(), [], collections.Counter()
        for seed in range(FIRST_SEED, FIRST_SEED + PROGRAMS):
            dice = random.Random(seed)
            named, layers = self.draw_model(dice, stored)
            inputs, options = list(named.values()), random_chip(dice) + random_options(dice, layers)
            with self.subTest(seed=seed):
                outputs = self.run_on_chip("model.onnx", inputs, self.save_samples(dice, named), options)
                if isinstance(outputs, str):
                    refusals.append(f"seed {seed}: {outputs}")
                    continue
                self.assertTrue(self.agrees(inputs, outputs), " ".join(map(str, options)))
                used.update(self.machine.used)
        print(f"{PROGRAMS} programs: {len(refusals)} refused, {self.saturating} saturate", *refusals, sep="\n")
        print("Programs that use each:", *(f"{op} {count}" for op, count in used.most_common()), sep="\n  ")
        self.assertLessEqual(len(refusals), MOST_REFUSED * PROGRAMS)
        if PROGRAMS >= 100:
            self.assertGreater(self.saturating, PROGRAMS / 2)
            self.assertLessEqual(MUST_OCCUR, set(used))

    def test_a_trained_network_on_one_chip_and_on_two_with_partial_clusters(self):
        example = ROOT / "examples" / "fashion_cnn"
        x = np.load(example / "input_0.npy")
        np.save(self.folder / "samples.npy", x[None] / 2)
        two_chips = ["--chips", 2, "--core-count", 3, "--crossbar-count", 12, "--set", "cluster.cores=2"]
        for chip in ["--core-count", 20], two_chips:
            with self.subTest(chip):
                outputs = self.run_on_chip(example / "model.onnx", [x], "samples.npy", [*chip, "--effort", 0])
                self.assertTrue(self.agrees([x], outputs))
                self.assertLessEqual({"mloop", "srepeat", "cluster home"}, self.machine.used)

    def test_a_trained_network_on_both_cores_of_diana(self):
        example = ROOT / "examples" / "fashion_cnn"
        x = np.load(example / "input_0.npy")
        np.save(self.folder / "samples.npy", x[None] / 2)
        outputs = self.run_on_chip(example / "model.onnx", [x], "samples.npy", ["--target", "diana", "--effort", 0])
        self.assertTrue(self.agrees([x], outputs))
        self.assertTrue(all(self.machine.config["array_groups"].values()))

    def test_matrices_of_one_layer_keep_their_own_formats(self):
        x = reals(3, 5, 8) * np.float32([1, 0.1, 4])[:, None, None]
        small = ["--target", "reference", "--core-count", 1, "--crossbar-size", 8]
        slots = ["--crossbar-count", 1, "--set", "crossbar.rewritable=true"]
        for w, options in (reals(3, 8, 4), slots), (np.stack([reals(8, 4)] * 3), []):
            with self.subTest(options):
                model = self.model([node("MatMul", "x w")], [port("x", x.shape)], w=w)
                outputs = self.run_on_chip(model, [x], self.save_samples(random.Random(0), {"x": x}), small + options)
                self.assertTrue(self.agrees([x], outputs))

    def test_a_decoder_with_its_cache(self):
        np.save(self.folder / "prompt.npy", [3])
        np.save(self.folder / "samples.npy", [5, 9, 30, 2])
        model = self.write("model.onnx", Decoder(window=6, cap=2, alibi=True).model())
        for seed in range(FIRST_SEED, FIRST_SEED + max(PROGRAMS // 25, 1)):
            chip = [*random_chip(random.Random(seed)), "--set", "local_memory.bytes=16384"]
            chip[chip.index("--crossbar-count") + 1] = 2000
            chip += ["--set", f"precision.cache={(8, 3, 16, 4)[seed % 4]}"]
            with self.subTest(seed=seed):
                self.pimcc("generate", model, "--prompt", "prompt.npy", "--tokens", 9, "--no-timing",
                           "--numerics", "device", "--calibrate", "samples.npy", "-o", "program",
                           "--output-dir", "outputs", *chip)
                machine = run_program.Machine(self.folder / "program", device=True)
                with np.errstate(all="ignore"):
                    for position, token in enumerate([3, *np.load(self.folder / "outputs" / "tokens.npy")[:-1]]):
                        logits = machine.run([np.array([[token]]), np.array([position])], position)[0]
                theirs = np.load(self.folder / "outputs" / "last_logits.npy")
                self.assertTrue(run_program.same_bits(logits.ravel(), theirs.ravel()))

    def write_one_instruction(self, op, ibiw, obiw, float_format, repeated, rows, length):
        """A program that applies it to each row of a and b. Elements that it leaves are those of `old`."""
        size, result_size = ibiw // 8, (ibiw if op in KEEP_WIDTH else obiw) // 8
        count = rows * length

        def tensor(name, address, step):
            return {"name": name, "dtype": "float32", "shape": [count], "address": address, "strides": [step]}

        def registers(*values):
            return [{"op": "sldi", "rd": index, "imm": value} for index, value in enumerate(values)]

        a, b, y = 0, 4 * count, 8 * count
        code = [{"op": "setbw", "ibiw": ibiw, "obiw": obiw}, {"op": "ld", "rd": 0, "rs1": 30, "size": 12 * count}]
        if repeated:
            code.append({"op": "srepeat", "count": rows, "rd_stride": length * result_size,
                         "rs1_stride": length * size, "rs2_stride": length * size})
        for first in [0] if repeated else range(0, count, length):
            second = {"vavg": 1, "vrsu": 2, "vrsl": 0}.get(op, b + first * size)
            code += [*registers(y + first * result_size, a + first * size, second),
                     {"op": op, "rd": 0, "rs1": 1, "rs2": 2, "len": length}]
            if op in ("vdots", "vmix"):
                code[-1].update(rows=3, len=3)
        code += [*registers(y, 0, 12 * count), {"op": "st", "rd": 2, "rs1": 0, "size": 4 * count}]
        chip = self.json("chip", "reference", "--core-count", 1, "--set", f"vector.format={float_format}")
        self.write("program/core_0.json", code)
        self.write("program/config.json", {
            "format_version": 3, "core_cnt": 1, "chip": chip, "global_bytes": 16 * count,
            "inputs": [tensor("a", a, size), tensor("b", b, size), tensor("old", y, result_size)],
            "outputs": [tensor("y", 12 * count, result_size)],
            "array_group_map": {"core0": []}, "array_groups": {"core0": []}})
        for name in "weights.bin", "memory.bin":
            self.write(f"program/{name}", b"")

    def test_every_vector_instruction_on_values_at_the_edges(self):
        edges = np.array([0, -0.0, 1, -1, 0.5, 2.5, -0.3, 1 + 2**-8, 1 + 3 * 2**-11, 3e-8, 1e-40, 65520, 3.4e38,
                          -3.4e38, np.inf, -np.inf, np.nan], "f4")
        one_edge_a_row = reals(2, len(edges), len(edges)) * 3
        one_edge_a_row[0, :, 1] = edges
        pairs = np.meshgrid(edges, edges, indexing="ij"), np.meshgrid(edges, edges), np.meshgrid(edges[::-1], edges)
        a, b = np.hstack([np.reshape(values, (2, -1)) for values in (*pairs, one_edge_a_row)])
        inputs = [a, b, a[::-1]]
        self.data(inputs)
        for op in sorted(FORMULAS.keys() - {"vencode", "vdecode", "vvsum"}):
            for case in ((16, 16, "bfloat16", False), (16, 32, "float16", True), (32, 16, "float16", False),
                         (32, 32, "bfloat16", True)):
                with self.subTest(op=op, case=case):
                    self.write_one_instruction(op, *case, len(a) // len(edges), len(edges))
                    self.pimcc("sim", "program", "--data", "data", "--numerics", "device", "--no-timing",
                               "--output-dir", "outputs")
                    self.assertTrue(self.agrees(inputs, [np.load(self.folder / "outputs" / "output_0.npy")]))

    def test_a_changed_weight_scale_or_range_disagrees(self):
        def change_weight(data):
            weights = np.frombuffer(data, "<f4").copy()
            weights[0] += np.abs(weights).max() / 50
            return weights.tobytes()

        def change_scale(data):
            calibration = json.loads(data)
            calibration["scales"][0]["step"] *= 1.01
            return json.dumps(calibration).encode()

        def change_range(data):
            calibration = json.loads(data)
            calibration["tiles"][0]["adc_ranges"][0][2] *= 1.01
            return json.dumps(calibration).encode()

        model, x = self.model([node("MatMul", "x w")], [port("x", [20, 40])], w=reals(40, 9)), reals(20, 40)
        outputs = self.run_on_chip(model, [x], self.save_samples(random.Random(0), {"x": x}),
                                   ["--target", "reference", "--core-count", 1, "--set", "adc.bits=4"])
        self.assertTrue(self.agrees([x], outputs))
        for file, change in (("weights.bin", change_weight), ("calibration.json", change_scale),
                             ("calibration.json", change_range)):
            original = (self.folder / "program" / file).read_bytes()
            self.write(f"program/{file}", change(original))
            self.assertFalse(self.agrees([x], outputs), change.__name__)
            self.write(f"program/{file}", original)
