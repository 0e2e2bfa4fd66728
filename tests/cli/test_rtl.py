"""examples/rtl under Icarus Verilog."""

import json
import shutil
import subprocess
import sys
import unittest

import numpy as np
from harness import ROOT
from onnx_models import ModelTest, node, port, reals
from vector_files import read_numbers, scaled, write_numbers

FASHION = ROOT / "examples" / "fashion_cnn"
LOSSLESS = ["--target", "reference", "--set", "device.lossless_adc=true"]


@unittest.skipUnless(shutil.which("iverilog"), "needs Debian's iverilog")
class RtlTest(ModelTest):
    def replay(self, *options, status=0):
        done = subprocess.run([sys.executable, ROOT / "examples" / "rtl" / "replay.py", self.folder / "vectors",
                               *options], capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def write_vectors(self, model, data, *options):
        self.pimcc("compile", model, "-o", "program", *LOSSLESS, *options)
        self.pimcc("vectors", "program", "--data", data, "-o", "vectors")
        return json.loads((self.folder / "vectors" / "products.json").read_text())

    def test_it_agrees_on_fashion_cnn_until_a_weight_is_changed(self):
        groups = self.write_vectors(FASHION / "model.onnx", FASHION, "--disable", "replication,packing")
        self.assertIn(f"{len(groups)} of {len(groups)} groups agree", self.replay())

        folder, group = self.folder / "vectors", groups[-1]
        weights = read_numbers(folder, group["weights"], group["columns"])
        product, driven_row = np.argwhere(read_numbers(folder, group["inputs"], group["rows"]))[0]
        weights[driven_row, 0] ^= 1
        write_numbers(folder, group["weights"], weights)
        self.write("vectors/products.json", groups[-2:])
        said = self.replay(status=1)
        self.assertIn(f"product {product}, column 0", said)
        self.assertIn("1 of 2 groups agree", said)

    def test_it_agrees_at_other_widths_and_on_signed_inputs(self):
        model = self.model([node("MatMul", "x w")], [port("x", [6, 20])], w=reals(20, 5))
        for activation, weight, partial_sum in (8, 8, 16), (1, 1, 8), (2, 3, 1), (5, 12, 32), (12, 9, 20):
            with self.subTest((activation, weight, partial_sum)):
                self.write_vectors(model, self.data([reals(6, 20)]), "--disable", "packing", "--layer", "*",
                                   f"activation={activation},weight={weight},partial_sum={partial_sum}")
                self.assertIn("groups agree, on 6 products", self.replay())

    def write_every_sum_times(self, factors):
        """One row of ones, so that the sums are the inputs: every number of 8 bits."""
        inputs, factor_bits = np.arange(-128, 128)[:, None], np.array(factors, "f4").view("u4")
        sums = inputs * np.ones(len(factors), int)
        files = {"weights": (2, sums[0] * 0 + 1), "inputs": (8, inputs), "sums": (8, sums),
                 "factors": (32, factor_bits), "scaled": (7, scaled(sums, factor_bits, 7))}
        group = {"layer": "ones", "core": 0, "group": 0, "rows": 1, "columns": len(factors), "products": len(inputs)}
        for kind, (bits, _) in files.items():
            group[kind] = {"file": kind, "bits": bits, "signed": kind != "factors"}
        self.write("vectors/products.json", [group])
        for kind, (_, numbers) in files.items():
            write_numbers(self.folder / "vectors", group[kind], numbers)

    def test_the_scaler_rounds_ties_to_even_and_saturates(self):
        near_half = [np.nextafter(np.float32(0.5), np.float32(side)) for side in (0, 1)]
        self.write_every_sum_times([0, 1e-42, 1e-20, 2**-8, 0.125, 0.3, 0.5, *near_half, 1, 1.5, -0.75, 2**23, 3e38])
        self.assertIn("1 of 1 groups agree, on 256 products", self.replay())

    def test_a_changed_factor_or_a_short_file_does_not_agree(self):
        for file, text in ("factors", "3f000001\n"), ("scaled", "41\n"):
            self.write_every_sum_times([0.5])
            self.write(f"vectors/{file}", text)
            self.assertIn("0 of 1 groups agree", self.replay(status=1))
