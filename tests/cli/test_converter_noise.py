"""The noise of converters and dies, `device.*` by layer, the wires of rows and columns, and the conductances."""

import json

import numpy as np
import onnx
from harness import CliTest
from small_models import save_cnn, save_dense

# One pass, one slice, and nothing else that rounds much.
PLAIN = ["--target", "mesh64", "--core-count", 2, "--set", "dac.bits=8", "--set", "crossbar.cell_bits=8", "--set",
         "device.differential=true", "--set", "device.lossless_adc=true", "--set", "precision.partial_sum=24", "--set",
         "vector.format=float32", "--disable", "replication,packing"]


def sets(*settings):
    return [word for setting in settings for word in ("--set", "device." + setting)]


class Dense(CliTest):
    searches = False

    def setUp(self):
        super().setUp()
        self.weights = save_dense(self.folder / "dense.onnx", rows=100, columns=60)
        self.x = np.random.default_rng(1).random((4, 100), "f4")
        np.save(self.folder / "x.npy", self.x)
        self.pimcc("compile", "dense.onnx", "-o", "program", "--calibrate", "x.npy", *PLAIN)

    def output(self, *settings):
        self.pimcc("sim", "program", "--input", "x.npy", "--numerics", "device", "--output-dir", "out",
                   *sets(*settings))
        return np.load(self.folder / "out/output_0.npy")

    def errors(self, setting):
        clean = self.output()
        return np.stack([self.output(setting, f"seed={seed}") - clean for seed in range(8)])

    def test_dac_noise_is_a_share_of_the_inputs_range(self):
        wanted = 0.02 * self.x.max() * np.linalg.norm(self.weights, axis=0)
        self.assertAlmostEqual((self.errors("dac_noise=0.02") / wanted).std(), 1, delta=0.1)

    def test_adc_noise_is_a_share_of_the_sums_range(self):
        largest = np.abs(self.weights).max(0)
        full = max((self.x @ np.maximum(sign * self.weights / largest, 0)).max() for sign in (1, -1))
        wanted = 0.02 * full * largest * 2 ** 0.5  # of a pair's two conversions
        self.assertAlmostEqual((self.errors("adc_noise=0.02") / wanted).std(), 1, delta=0.1)

    def test_a_die_has_one_gain(self):
        clean = self.output()
        gains = []
        for seed in range(24):
            found = self.output("die_spread=0.1", f"seed={seed}")
            gains.append((found * clean).sum() / (clean * clean).sum())
            np.testing.assert_allclose(found, gains[-1] * clean, atol=2e-3)
        self.assertAlmostEqual(np.std(gains), 0.1, delta=0.04)

    def test_rows_and_columns_add_up_to_the_wires(self):
        both = self.output("wire_resistance=3")
        np.testing.assert_array_equal(self.output("row_resistance=3", "column_resistance=3"), both)
        for alone in "row_resistance=3", "column_resistance=3":
            self.assertGreater(np.abs(self.output(alone) - both).max(), 0.01)
            self.assertGreater(np.abs(self.output(alone) - self.output()).max(), 0.01)

    def test_the_conductances_are_those_that_multiply(self):
        noise = "programming_noise=0.05", "seed=7", "max_conductance=40"
        self.pimcc("sim", "program", "--conductances", "cells.npz", *sets(*noise))
        (cells,) = np.load(self.folder / "cells.npz").values()
        self.assertEqual(cells.shape, (1, 100, 120))
        held = (cells[0, :, 0::2] - cells[0, :, 1::2]) / 40 * np.abs(self.weights).max(0)
        np.testing.assert_allclose(self.output(*noise), self.x @ held, atol=0.02)
        self.assertGreater(np.abs(self.x @ (held - self.weights)).max(), 0.2)

    def test_the_conductances_replace_only_their_like(self):
        for _ in range(2):
            self.pimcc("sim", "program", "--conductances", "cells.npz")
        np.savez(self.folder / "mine.npz", x=self.x)
        self.refused("sim", "program", "--conductances", "mine.npz", saying="mine.npz")
        self.pimcc("compile", "dense.onnx", "-o", "digital", "--target", "systolic")
        self.refused("sim", "digital", "--conductances", "cells.npz", saying="no analog crossbar")


class ByLayer(CliTest):
    searches = False

    def setUp(self):
        super().setUp()
        save_cnn(self.folder / "cnn.onnx")
        np.save(self.folder / "x.npy", np.random.default_rng(0).random((16, 4, 8, 8), "f4"))

    def ratios(self, *arguments):
        result = self.json("accuracy", *arguments, "--images", "x.npy")
        return {layer["name"]: layer["signal_to_error_db"] for layer in result["layers"]}

    def test_only_that_layer_is_noisy_and_it_stays_so(self):
        rule = ["--layer", "second", "device.programming_noise=0.1", "--core-count", 8]
        clean, noisy = self.ratios("cnn.onnx", "--core-count", 8), self.ratios("cnn.onnx", *rule)
        self.assertLess(noisy["second"], clean["second"] - 10)
        self.assertAlmostEqual(noisy["first"], clean["first"], delta=0.1)
        for level in "graph", "spatial", "core":
            self.pimcc("compile", "cnn.onnx", *rule, "--stop-after", level, "-o", f"{level}.ir")
            self.pimcc("compile", f"{level}.ir", "-o", level, "--core-count", 8)
            self.assertEqual(self.ratios(level), noisy)

    def test_a_layer_can_be_spared(self):
        noise = ["cnn.onnx", "--core-count", 8, *sets("read_noise=0.1")]
        spared = self.ratios(*noise, "--layer", "first", "device.read_noise=0")
        self.assertGreater(spared["first"], self.ratios(*noise)["first"] + 10)

    def test_refusals(self):
        for setting, saying in (("device.seed=2", "whole chip"), ("device.read_nois=1", "device.read_noise"),
                                ("device.read_noise=-1", "device.read_noise"), ("device.model=table", "'first'")):
            self.refused("compile", "cnn.onnx", "-o", "program", "--layer", "first", setting, saying=saying)

    def test_a_stated_range_is_used_though_no_sample_reaches_it(self):
        def state(ranges):
            model = onnx.load(self.folder / "cnn.onnx")
            model.metadata_props.add(key="pimcc.input_ranges", value=json.dumps(ranges))
            onnx.save(model, self.folder / "stated.onnx")

        state({"first": [0, 51]})
        self.pimcc("compile", "stated.onnx", "-o", "program", "--calibrate", "x.npy", "--core-count", 8)
        scales = json.loads((self.folder / "program/calibration.json").read_text())["scales"]
        self.assertIn({"step": 0.2, "lowest": 0, "highest": 255}, scales)
        for damaged in {"first": [1, 2]}, {"first": [0]}, {"first": [0, 1e99]}, [1]:
            state(damaged)
            self.refused("compile", "stated.onnx", "-o", "program", saying="pimcc.input_ranges")
