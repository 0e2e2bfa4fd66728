"""`pimcc vectors`: the files for a hardware test bench."""

import json

import numpy as np
from harness import ROOT
from onnx import TensorProto
from onnx_models import ModelTest, node, port, reals
from vector_files import read_numbers, scaled

FASHION = ROOT / "examples" / "fashion_cnn"
SMALL = ["--target", "reference", "--core-count", 2, "--crossbar-size", 16, "--set", "device.lossless_adc=true"]


class VectorsTest(ModelTest):
    def dense(self, name="dense"):
        self.data([reals(5, 40)])
        return self.model([node("MatMul", "x w", name=name)], [port("x", [5, 40])], w=reals(40, 21))

    def vectors(self, model, *options, data="data"):
        """The rows of products.json, with arrays in the place of files."""
        self.pimcc("compile", model, "-o", "program", *options)
        self.pimcc("vectors", "program", "--data", data, "-o", "vectors")
        groups = json.loads((self.folder / "vectors" / "products.json").read_text())
        self.assertTrue(groups)
        for group in groups:
            rows, columns, products = group["rows"], group["columns"], group["products"]
            group["scaled_bits"] = group["scaled"]["bits"]
            for kind, shape in {"weights": (rows, columns), "inputs": (products, rows), "sums": (products, columns),
                                "scaled": (products, columns), "factors": (1, columns),
                                "cells": (rows, group["cell_columns"])}.items():
                group[kind] = read_numbers(self.folder / "vectors", group[kind], shape[1])
                self.assertEqual(group[kind].shape, shape, kind)
        return groups

    def assert_exact(self, groups):
        self.assertTrue(any(group["sums"].any() for group in groups))
        for group in groups:
            np.testing.assert_array_equal(group["sums"], group["inputs"] @ group["weights"])
            wanted = scaled(group["sums"], group["factors"], group["scaled_bits"])
            np.testing.assert_array_equal(group["scaled"], wanted)

    def test_sums_are_inputs_times_weights_on_every_kind_of_array(self):
        offset = "crossbar.signed_cells=false"
        for settings in ([], [offset], ["device.differential=true"], ["crossbar.digital=true"],
                         [offset, "crossbar.cell_bits=3", "dac.bits=3", "dac.count=5"], ["adc.integrated_bits=3"],
                         [offset, "precision.weight=1"], ["precision.weight=1", "precision.activation=1"],
                         ["precision.weight=16", "precision.activation=16", "precision.partial_sum=32"],
                         ["precision.partial_sum=4"]):
            with self.subTest(settings):
                groups = self.vectors(self.dense(), *SMALL, *(word for key in settings for word in ("--set", key)))
                self.assert_exact(groups)
                self.assertEqual(sum(g["products"] * g["rows"] * g["columns"] for g in groups), 5 * 40 * 21)

    def test_there_is_a_row_for_every_group_of_a_network(self):
        groups = self.vectors(FASHION / "model.onnx", "--target", "reference", "--core-count", 8,
                              "--set", "device.lossless_adc=true", data=FASHION)
        self.assert_exact(groups)
        manifest = json.loads((self.folder / "program" / "config.json").read_text())
        self.assertCountEqual([(f"core{g['core']}", g["group"], g["rows"], g["columns"]) for g in groups],
                              [(core, index, g["rows"], g["cols"]) for core, own in manifest["array_groups"].items()
                               for index, g in enumerate(own)])

    def test_replicas_share_their_weights(self):
        groups = self.vectors(self.dense(), *SMALL, "--replicas", "dense=3")
        self.assert_exact(groups)
        matrices = {group["weights"].tobytes() for group in groups}
        self.assertGreater(len(groups), len(matrices))
        self.assertEqual(len(list((self.folder / "vectors").glob("*_weights.hex"))), len(matrices))

    def test_slots_have_the_weights_that_were_written_last(self):
        groups = self.vectors(self.dense(), *SMALL, "--crossbar-count", 1, "--set", "crossbar.rewritable=true")
        self.assertIn('"slot"', (self.folder / "program" / "config.json").read_text())
        self.assert_exact(groups)
        self.assertEqual(sum(g["products"] * g["rows"] * g["columns"] for g in groups), 5 * 40 * 21)

    def test_a_real_adc_shows_in_the_sums(self):
        groups = self.vectors(self.dense(), *SMALL, "--set", "device.lossless_adc=false", "--set", "adc.bits=4")
        exact = np.concatenate([(group["inputs"] @ group["weights"]).ravel() for group in groups])
        sums = np.concatenate([group["sums"].ravel() for group in groups])
        self.assertFalse(np.array_equal(sums, exact))
        self.assertGreater(np.corrcoef(sums, exact)[0, 1], 0.8)

    def test_a_quantised_model_keeps_its_integers(self):
        random = np.random.default_rng(0)
        x, w = random.integers(0, 256, (4, 16), "u1"), random.integers(-127, 128, (16, 6), "i1")
        model = self.model([node("QLinearMatMul", "x s xz w s wz ys xz")], [port("x", x.shape, TensorProto.UINT8)],
                           w=w, s=np.float32(0.01), ys=np.float32(0.05), xz=np.uint8(100), wz=np.int8(0))
        self.data([x])
        group, = self.vectors(model, *SMALL, "--disable", "replication", "--effort", 0)
        self.assert_exact([group])
        np.testing.assert_array_equal(group["weights"], w)
        self.assertCountEqual(group["inputs"].tolist(), (x.astype(int) - 100).tolist())

    def test_a_name_with_odd_characters_stays_in_the_folder(self):
        name = '../a/"b" \\ é\n$x%d'
        self.assertEqual({group["layer"] for group in self.vectors(self.dense(name), *SMALL)}, {name})
        self.assertCountEqual([path.name for path in self.folder.iterdir()],
                              ["model.onnx", "data", "program", "vectors"])

    def test_writing_again_replaces_only_its_own_files(self):
        def names():
            return {path.name for path in (self.folder / "vectors").iterdir()}

        self.vectors(self.dense(), *SMALL, "--crossbar-size", 128, "--core-count", 1)
        few, notes = names(), self.write("vectors/notes.hex", "mine")
        self.vectors(self.dense(), *SMALL)
        self.assertGreater(len(names()), len(few) + 1)
        self.vectors(self.dense(), *SMALL, "--crossbar-size", 128, "--core-count", 1)
        self.assertEqual(names(), few | {notes.name})
        self.assertEqual(notes.read_text(), "mine")

    def test_someone_elses_file_is_not_overwritten(self):
        self.vectors(self.dense(), *SMALL)
        first = json.loads((self.folder / "vectors" / "products.json").read_text())[0]
        for index, name in enumerate(["products.json", first["weights"]["file"]]):
            theirs = self.write(f"theirs{index}/{name}", "[1, 2]")
            self.refused("vectors", "program", "--data", "data", "-o", f"theirs{index}", saying=theirs.name)
            self.assertEqual(theirs.read_text(), "[1, 2]")

    def test_bad_input_is_refused(self):
        self.pimcc("compile", self.dense(), "-o", "program", *SMALL)
        self.refused("vectors", "nowhere", "--data", "data", "-o", "vectors", saying="nowhere")
        self.refused("vectors", "program", "--data", "nothing", "-o", "vectors", saying="nothing")
        self.refused("vectors", "program", "--data", "data", "-o", "model.onnx", saying="model.onnx")
        self.refused("vectors", "program", "--data", self.data([reals(5, 41)]), "-o", "vectors", saying="'x'")
        self.assertFalse((self.folder / "vectors").exists())
