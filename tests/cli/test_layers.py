"""Settings by layer, quantised models, labels by place, and pimcc protect."""

import json

import numpy as np
from onnx import TensorProto

from onnx_models import ModelTest, node, port, reals

FLOAT32 = ["--set", "vector.format=float32"]
EXACT = ["--set", "device.lossless_adc=true", "--set", "precision.partial_sum=32", *FLOAT32]
NOISY = ["--core-count", 4, "--set", "device.differential=true", "--set", "device.programming_noise=0.06",
         "--set", "precision.partial_sum=16"]


class Network(ModelTest):
    def setUp(self):
        super().setUp()
        nodes = [node("Conv", "x k", "a", name="conv[1]", pads=[1] * 4), node("Relu", "a", "b"),
                 node("Conv", "b g", "c", name="grouped", group=2, strides=[2, 2]), node("Flatten", "c", "d"),
                 node("MatMul", "d w", name="head")]
        self.model(nodes, [port("x", [1, 1, 8, 8])], k=reals(4, 1, 3, 3), g=reals(8, 2, 2, 2), w=reals(128, 64))


class Layers(Network):
    def ran(self, *options):
        return self.json("run", "model.onnx", "--target", "isaac168", "--core-count", 4, "--disable", "replication",
                         *options)

    def mapping(self, *options):
        report = self.json("compile", "model.onnx", "-o", "p", "--core-count", 4, "--report", *options)
        return {entry["layer"]: entry for entry in report["mapping"]}

    def test_capacity_time_and_energy_follow(self):
        plain = self.ran()
        wide, narrow = (self.ran("--effort", 0, "--layer", "head", f"weight={bits}") for bits in (8, 4))
        self.assertEqual(narrow["crossbars_used"], wide["crossbars_used"] - 1)
        for setting, sign in ("adc.bits=4", -1), ("adc.bits=12", 1), ("activation=4", -1), ("activation=16", 1):
            changed = self.ran("--layer", "*", setting)
            for key in "latency_ns", "energy_pj":
                self.assertEqual(np.sign(changed[key] - plain[key]), sign, (setting, key))
            self.assertLessEqual(changed["lower_bound_ns"], changed["latency_ns"])

    def test_later_ones_win(self):
        self.write("layers.json", {"layers": {"*": {"weight": 6, "adc.bits": 5}, "conv[1]": {"lowering": "kn2row"}}})
        found = self.mapping("--layer", "*", "weight=2", "--layers", "layers.json",
                             "--layer", "h*", "weight=3, replicas=1")
        self.assertEqual([entry["weight_bits"] for entry in found.values()], [6, 6, 3])
        self.assertEqual(found["head"]["adc_bits"], 5)
        self.assertTrue(found["conv[1]"]["lowering"].startswith("kn2row"))

    def test_settings_survive_every_level_of_ir(self):
        options = ["--core-count", 4, "--layer", "head", "weight=4,adc.bits=5,activation=12,partial_sum=20"]
        self.pimcc("compile", "model.onnx", "-o", "whole", *options)
        for level in "graph", "spatial", "core":
            self.pimcc("compile", "model.onnx", "-o", "ir", "--stop-after", level, *options)
            self.pimcc("compile", f"ir/{level}.ir", "-o", "resumed", "--core-count", 4)
            self.assertEqual(self.json("sim", "resumed"), self.json("sim", "whole"))

    def test_a_wide_digital_layer_is_exact_and_pays(self):
        result = self.ran("--layer", "*", "unit=digital,weight=24,activation=24", "--numerics", "device",
                          "--set", "adc.bits=1", *FLOAT32)
        self.assertEqual((result["match"], result["crossbars_used"]), (True, 0))
        self.assertGreater(result["energy_pj"], self.ran(*FLOAT32)["energy_pj"])

    def test_accuracy_follows(self):
        np.save(self.folder / "x.npy", reals(30, 1, 8, 8))

        def decibels(*options):
            result = self.json("accuracy", "model.onnx", "--images", "x.npy", "--set", "adc.bits=20",
                               "--set", "precision.partial_sum=16", "--core-count", 4, *options)
            return np.array([layer["signal_to_error_db"] for layer in result["layers"]])
        plain = decibels()
        for setting in "weight=3", "activation=3", "adc.bits=4", "partial_sum=3":
            lost = plain - decibels("--layer", "head", setting)
            self.assertTrue(lost[2] > 10 and abs(lost[:2]).max() < 3, (setting, lost))

    def test_refusals(self):
        for pattern, setting, saying in [
                ("haed", "weight=4", "'haed' matches no layer with weights; did you mean 'head'"),
                ("*", "wieght=4", "no key 'wieght'"), ("*", "weight=33", "'weight' is '33'"),
                ("*", "unit=gpu", "'unit' is 'gpu'"), ("*", "weight", "not KEY=VALUE")]:
            self.not_compiled("model.onnx", "--layer", pattern, setting, saying=saying)
        self.not_compiled("model.onnx", "--crossbar-size", "128x2", "--layer", "head", "weight=32",
                          saying=["layer 'head'", "no 'weight' of 32 bits"])
        self.not_compiled("model.onnx", "--layers", self.write("bad.json", {"head": {}}), saying="look like")


class Protect(Network):
    def test_its_settings_hold_on_other_samples(self):
        np.save(self.folder / "x.npy", reals(150, 1, 8, 8))
        np.save(self.folder / "other.npy", reals(300, 1, 8, 8))
        chip = [*NOISY, "--set", "device.programming_noise=0.02"]
        result = self.json("protect", "model.onnx", "--images", "x.npy", "--max-loss", 0.3, "-o", "layers.json", *chip)
        self.assertEqual((result["search_samples"], result["held_out_samples"]), (100, 50))
        self.assertGreater(result["start"]["loss"], 0.3)
        self.assertEqual(json.loads((self.folder / "layers.json").read_text())["layers"], result["layers"])
        self.assertLess(result["energy_pj"], result["all_digital"]["energy_pj"])
        checked = self.json("accuracy", "model.onnx", "--images", "other.npy", "--layers", "layers.json", *chip)
        self.assertGreater(checked["device_accuracy"], 0.7)
        self.refused("protect", "model.onnx", "--images", "x.npy", "--max-loss", 3, saying="is a fraction")

    def test_accuracy_names_packing_as_the_cause(self):
        self.model([node("Conv", "x k", name="conv")], [port("x", [1, 1, 10, 10])], k=reals(4, 1, 3, 3))
        np.save(self.folder / "x.npy", reals(100, 1, 10, 10))
        # The mapper packs no noisy cells, but these are only coarse.
        done = self.pimcc("accuracy", "model.onnx", "--images", "x.npy", "--target", "mesh256", "--core-count", 4,
                          "--crossbar-count", 1, "--set", "precision.partial_sum=16", "--set", "adc.bits=6")
        self.assertIn("the lowering costs", done.stderr)
        self.pimcc("compile", "model.onnx", "-o", "packed", "--core-count", 4, "--crossbar-count", 1)
        done = self.pimcc("accuracy", "packed", "--images", "x.npy", "--set", "device.programming_noise=0.06")
        self.assertIn("the lowering may be the cause", done.stderr)

    def test_a_sweep_uses_as_many_seeds_as_accuracy(self):
        np.save(self.folder / "x.npy", reals(20, 1, 8, 8))
        options = ["model.onnx", "--images", "x.npy", *NOISY]
        row = self.json("sweep", *options, "-o", "results")["rows"][0]
        self.assertEqual(row["seeds"], 3)
        self.assertEqual(row["device_accuracy"], self.json("accuracy", *options)["device_accuracy"])


class Quantised(ModelTest):
    def exact_on_the_device(self, x, expected, *options):
        """Returns the notes."""
        np.save(self.folder / "stack.npy", x / 2)  # a narrower range than the input's
        return self.matches("model.onnx", [x], [expected], "--core-count", 4, "--numerics", "device", "--calibrate",
                            "stack.npy", *EXACT, *options).stderr

    def test_integer_weights_and_inputs_go_in_as_they_are(self):
        random = np.random.default_rng(1)
        x, scales = reals(1, 200), random.uniform(0.01, 0.02, 24).astype("f4")
        steps = np.clip(np.round(x / 0.02) + 100, 0, 255) - 100
        for dtype, low, high, zero in ("i1", -128, 60, 0), ("u1", 0, 256, 31):
            levels = random.integers(low, high, (200, 24)).astype(dtype)
            self.model([node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z", "a"),
                        node("DequantizeLinear", "levels scales zeros", "w"), node("MatMul", "a w")],
                       [port("x", [1, 200])], s=np.float32(0.02), z=np.uint8(100), levels=levels, scales=scales,
                       zeros=np.full(24, zero, dtype))
            expected = (steps * 0.02 @ ((levels.astype("f4") - zero) * scales)).astype("f4")
            for chip in "device.differential=false", "device.differential=true", "crossbar.signed_cells=true":
                notes = self.exact_on_the_device(x, expected, "--target", "mesh256", "--set", chip,
                                                 "--set", "precision.weight=4")
                self.assertIn("not the chip's 4", notes)

    def test_blocks_keep_their_scales(self):
        random = np.random.default_rng(2)
        levels, scales = random.integers(0, 16, (8, 64)), random.uniform(0.5, 2, (8, 4)).astype("f4")
        packed = (levels[:, ::2] + 16 * levels[:, 1::2]).astype("u1").reshape(8, 4, 8)
        self.model([node("Cast", "x", "a", to=TensorProto.FLOAT),
                    node("MatMulNBits", "a w s", K=64, N=8, block_size=16, bits=4, domain="com.microsoft")],
                   [port("x", [1, 64], TensorProto.UINT8)], w=packed, s=scales.ravel())
        x = random.integers(0, 256, (1, 64)).astype("u1")
        expected = (x @ ((levels - 8) * scales.repeat(16, 1)).T).astype("f4")
        done = self.matches("model.onnx", [x], [expected], "--core-count", 4, "--numerics", "device", *EXACT)
        self.assertIn("a scale for every 16 inputs", done.stderr)

    def test_dynamic_quantisation_is_noted(self):
        self.model([node("DynamicQuantizeLinear", "x", "q s z", name="ranges"), node("DequantizeLinear", "q s z")])
        self.assertIn("dynamic quantisation, in 'ranges'", self.pimcc("inspect", "model.onnx").stderr)


class Places(ModelTest):
    def top1(self, labels, *options):
        np.save(self.folder / "y.npy", labels)
        return self.json("accuracy", "model.onnx", "--labels", "y.npy", "--core-count", 4, *options)["ideal_accuracy"]

    def test_labels_by_token_and_by_pixel(self):
        for shape, axis in ((8, 4), 2), ((4, 4), 2), ((3, 5, 6), 1), ((5, 6, 3), 3):
            self.model([node("Neg", "x")], [port("x", [2, *shape])])
            x = reals(7, *shape)
            np.save(self.folder / "x.npy", x)
            labels = x.argmin(axis)
            self.assertEqual(self.top1(labels, "--images", "x.npy"), 1)
            self.assertEqual(self.top1(x == x.min(axis, keepdims=True), "--images", "x.npy"), 1)
            labels[0], labels[1:4] = x.argmax(axis)[0], -100
            self.assertEqual(self.top1(labels, "--images", "x.npy"), 3 / 4)
        np.save(self.folder / "y.npy", np.zeros(7))
        self.refused("accuracy", "model.onnx", "--images", "x.npy", "--labels", "y.npy",
                     saying="a sample has 1 labels, but its scores are 5x6x3")

    def test_several_inputs(self):
        self.model([node("Sub", "a b")], [port("a", [1, 5]), port("b", [1, 5])])
        a, b = reals(9, 5), reals(2, 9, 5)[0]
        np.savez(self.folder / "both.npz", b=b, a=a)
        np.save(self.folder / "a.npy", a)
        np.save(self.folder / "b.npy", b)
        for options in ["--images", "both.npz"], ["--images", "b.npy", "--input", "a=a.npy", "--limit", 8]:
            self.assertEqual(self.top1((a - b).argmax(1), *options), 1)
        self.refused("accuracy", "model.onnx", "--images", "a.npy", saying="'a' has no samples")
