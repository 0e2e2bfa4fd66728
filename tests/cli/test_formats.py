"""The chip's own arithmetic: its default, its scales, what it costs, and what is said of it."""

import json
import re
import shlex

import numpy as np
from decoders import Decoder
from harness import ROOT
from onnx_models import ModelTest, node, port, reals

FASHION = ROOT / "examples" / "fashion_cnn"
SMALL = ["--core-count", 4]
FLATTERS = "which flatters it"
USELESS = "the chip's arithmetic is useless"
WIDTH = 200
# Of fashion_cnn at effort 0 and without annealing, from a release that had no number formats: instructions, ns and pJ.
PIMSIM_FIGURES = {"mesh64": [4072, 245553, 67803246], "isaac168": [14201, 51831, 45474232],
                  "mesh256": [6022, 14332, 21686154]}


class Formats(ModelTest):
    searches = False  # no test here is about the search

    def setUp(self):
        super().setUp()
        self.model([node("MatMul", "x v", "a", name="first"), node("Relu", "a", "b"),
                    node("MatMul", "b w", name="second")], [port("x", [1, WIDTH])],
                   v=reals(WIDTH, 64) / 14, w=reals(64, 10) / 8)
        self.samples = reals(60, WIDTH)
        self.save(samples=self.samples, x=reals(1, WIDTH))

    def save(self, **arrays):
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)

    def told(self, *arguments):
        """The figures, and standard error."""
        done = self.pimcc(*arguments, "--json")
        return json.loads(done.stdout), done.stderr

    def ran(self, *options):
        return self.told("run", "model.onnx", *SMALL, "--input", "x=x.npy", *options)

    def decibels(self, *options):
        return self.ran(*options)[0]["chip_signal_to_error_db"]

    def scales(self, program):
        return json.loads((self.folder / program / "calibration.json").read_text())["scales"]

    def files(self, folder):
        return {file.name: file.read_bytes() for file in (self.folder / folder).iterdir()}


class DefaultChip(Formats):
    def test_it_is_reference(self):
        self.assertEqual(self.json("chip"), self.json("chip", "reference"))
        self.assertIn("Compiled for reference", self.pimcc("compile", "model.onnx", "-o", "p").stdout)

    def test_a_file_without_a_preset_starts_from_mesh256(self):
        self.write("mine.json", {"name": "mesh256", "core.count": 4})
        self.assertEqual(self.json("chip", "mine.json"), self.json("chip", "mesh256", "--core-count", 4))

    def test_its_sizes(self):
        chip = self.json("chip")
        self.assertEqual(chip["core"]["count"], 256)
        self.assertGreaterEqual(chip["core"]["count"] * chip["local_memory"]["bytes"], 128 << 20)
        dram = chip["global_memory"]
        self.assertGreaterEqual(dram["width"] / (dram["period"] * max(dram["read_cycles"], dram["write_cycles"])), 25)
        vgg16_weights = 138_357_544
        self.assertGreater(self.json("chip", "--peak")["weights"], vgg16_weights)

    def test_it_computes_a_trained_network_right(self):
        result, said = self.told("run", FASHION / "model.onnx", "--data", FASHION)
        self.assertTrue(result["match"])
        self.assertGreater(result["chip_signal_to_error_db"], 22)
        self.assertNotIn("warning", said)


class BothNumerics(Formats):
    def test_run_says_how_near_the_chips_outputs_come(self):
        both, said = self.ran("--output-dir", "both")
        self.assertIn(FLATTERS, said)
        ideal, said = self.ran("--numerics", "ideal", "--output-dir", "ideal")
        self.assertEqual(said, "")
        self.assertNotIn("chip_signal_to_error_db", ideal)
        self.assertEqual(self.files("both"), self.files("ideal"))
        self.ran("--numerics", "device", "--atol", 1, "--output-dir", "device")
        wanted, got = (np.load(self.folder / name / "output_0.npy").astype("f8") for name in ("ideal", "device"))
        self.assertAlmostEqual(both["chip_signal_to_error_db"],
                               10 * np.log10((wanted ** 2).sum() / ((got - wanted) ** 2).sum()), 3)

    def test_nothing_flatters_a_model_without_ranges(self):
        self.assertNotIn(FLATTERS, self.pimcc("run", self.model([node("Relu", "x")])).stderr)

    def test_useless_arithmetic_names_the_layer_and_a_remedy_that_helps(self):
        for coarse, layer in ((["--layer", "first", "partial_sum=2"], "first"),
                              (["--layer", "second", "weight=1"], "second"),
                              (["--layer", "second", "adc.bits=1"], "second"),
                              (["--layer", "second", "activation=1"], "second")):
            with self.subTest(coarse):
                result, said = self.ran(*coarse)
                self.assertTrue(result["match"])
                remedy = re.search(rf"warning: {USELESS}.* The layer '{layer}' .*; try (.*)", said)
                self.assertTrue(remedy, said)
                self.assertGreater(self.decibels(*coarse, *shlex.split(remedy[1])), 22)

    def generated(self, *options):
        self.write("decoder.onnx", Decoder().model())
        self.save(prompt=[3, 41, 7, 19], text=np.arange(39))
        return self.told("generate", "decoder.onnx", "--prompt", "prompt.npy", "--tokens", 12, *options)

    def test_generate_says_how_many_tokens_the_chip_picks_too(self):
        result, said = self.generated()
        self.assertEqual(result["tokens"], Decoder().continuation([3, 41, 7, 19], 12)[0])
        self.assertGreater(result["chip_agreement"], 0.8)
        self.assertIn(FLATTERS, said)
        self.assertNotIn("chip_agreement", self.generated("--numerics", "ideal")[0])

    def test_generate_warns_of_useless_arithmetic(self):
        coarse = ["--set", "precision.partial_sum=2"]
        result, said = self.generated(*coarse)
        self.assertLess(result["chip_agreement"], 0.5)
        remedy = re.search(rf"warning: {USELESS}.* The layer '.+' .*; try (.*)", said)
        self.assertTrue(remedy, said)
        self.assertGreater(self.generated(*coarse, *shlex.split(remedy[1]))[0]["chip_agreement"], 0.8)

    def test_a_text_fixes_a_language_models_scales(self):
        result, said = self.generated("--calibrate", "text.npy", "-o", "p")
        self.assertNotIn(FLATTERS, said)
        again, said = self.told("generate", "p", "--prompt", "prompt.npy", "--tokens", 12)
        self.assertNotIn(FLATTERS, said)
        for key in "chip_agreement", "saturated_values":
            self.assertEqual(again[key], result[key])


class Calibration(Formats):
    def compiled(self, folder, samples="samples.npy"):
        self.pimcc("compile", "model.onnx", *SMALL, "-o", folder, "--calibrate", samples)
        return self.scales(folder)

    def test_the_commands_store_the_same_scales(self):
        scales = self.compiled("compiled")
        self.assertEqual(self.ran("--calibrate", "samples.npy", "-o", "ran")[1], "")
        self.save(others=self.samples[:9] * 2)
        self.pimcc("accuracy", "model.onnx", *SMALL, "--images", "others.npy", "--calibrate", "samples.npy", "-o", "a")
        self.assertEqual([self.scales("ran"), self.scales("a")], [scales] * 2)

    def test_scales_follow_the_samples_and_time_does_not(self):
        self.save(larger=self.samples * 4)
        for plain, larger in zip(self.compiled("plain"), self.compiled("larger", "larger.npy"), strict=True):
            self.assertAlmostEqual(larger["step"] / plain["step"], 4, 3)
        self.pimcc("compile", "model.onnx", *SMALL, "-o", "none")
        self.assertEqual([self.json("sim", "plain"), self.json("sim", "larger")], [self.json("sim", "none")] * 2)

    def test_a_program_keeps_its_scales(self):
        self.save(weak=self.samples / 20)
        self.compiled("p", "weak.npy")
        before = self.files("p")
        result, said = self.told("sim", "p", "--input", "x=x.npy", "--numerics", "both")
        self.assertEqual(result["chip_signal_to_error_db"], self.decibels("--calibrate", "weak.npy"))
        self.assertNotIn(FLATTERS, said)
        self.assertLess(self.json("accuracy", "p", "--images", "samples.npy")["agreement"], 0.7)
        (self.folder / "p/measured.json").unlink()
        self.assertEqual(self.files("p"), before)

    def test_the_studies_heed_the_samples(self):
        self.save(weak=self.samples / 20)
        for command, agreement in ((["accuracy"], lambda found: found),
                                   (["sweep", "-o", "s"], lambda found: found["rows"][0]),
                                   (["protect", "--max-loss", 0.99], lambda found: found["unprotected"])):
            fair, weak = (agreement(self.json(*command, "model.onnx", *SMALL, "--images", "samples.npy", "--calibrate",
                                              file))["device_accuracy"] for file in ("samples.npy", "weak.npy"))
            self.assertTrue(fair > 0.9 and weak < fair - 0.15, (command, fair, weak))

    def test_several_inputs_come_by_name(self):
        self.model([node("MatMul", "a v", "c"), node("MatMul", "b w", "d"), node("Add", "c d")],
                   [port("a", [1, 8]), port("b", [1, 8])], v=reals(8, 4), w=reals(4, 8).T)
        signs = np.sign(reals(20, 8))
        np.savez(self.folder / "both.npz", b=signs * 100, a=signs)
        self.compiled("p", "both.npz")
        formats = json.loads((self.folder / "p" / "config.json").read_text())["formats"]
        steps = [scale["step"] for scale, format in zip(self.scales("p"), formats) if not format.get("holds_sums")]
        self.assertAlmostEqual(steps[1] / steps[0], 100, 2)
        np.savez(self.folder / "one.npz", a=signs)
        self.not_compiled("model.onnx", "--calibrate", "one.npz", saying=["one.npz", "'b'"])

    def test_bad_samples_are_refused_by_name_and_leave_the_program(self):
        self.compiled("p")
        before = self.files("p")
        is_bad = np.arange(60)[:, None] == 7
        for samples, saying in ((self.samples[:, 1:], "199"), (np.where(is_bad, np.nan, self.samples), "NaN"),
                                (np.where(is_bad, np.inf, self.samples), "infinit"), (self.samples * 0, "zero"),
                                (self.samples[:0], "no ")):
            self.save(bad=samples)
            for command in (["compile", "model.onnx", "-o", "p"], ["run", "model.onnx", "-o", "p"],
                            ["accuracy", "model.onnx", "--images", "samples.npy", "-o", "p"],
                            ["sim", "p", "--input", "x=x.npy"]):
                with self.subTest(saying=saying, command=command[0]):
                    self.refused(*command, "--calibrate", "bad.npy", saying=["bad.npy", saying])
                    self.assertTrue(self.files("p") == before)

    def test_a_layer_that_the_samples_leave_at_zero_has_finite_scales(self):
        self.model([node("Relu", "x", "a"), node("MatMul", "a w")], [port("x", [1, WIDTH])], w=reals(WIDTH, 4))
        self.save(negative=-np.abs(self.samples))
        self.assertTrue(all(0 < scale["step"] < np.inf for scale in self.compiled("p", "negative.npy")))

    def test_a_value_beyond_its_range_saturates_and_is_counted(self):
        self.model([node("MatMul", "x w")], [port("x", [1, 8])], w=np.eye(8, dtype="f4"))
        self.save(ones=np.float32([[1] * 8, [-1] * 8]), x=np.float32([[0.5, 3, -0.25, -40, 0, 1e30, 0.75, 0.1]]))
        result, _ = self.ran("--calibrate", "ones.npy", "--numerics", "device", "--atol", 1e31, "--output-dir", "out")
        self.assertEqual(result["saturated_values"], 3)
        np.testing.assert_allclose(np.load(self.folder / "out" / "output_0.npy"),
                                   np.load(self.folder / "x.npy").clip(-1, 1), atol=0.02)
        self.assertIn("saturated values: 3",
                      self.pimcc("run", "model.onnx", "--input", "x=x.npy", "--calibrate", "ones.npy").stdout)


class Choices(Formats):
    def test_groups_of_inputs_help_uneven_weights(self):
        sizes = np.float32([30, 1, 1, 1]).repeat(32)
        self.model([node("MatMul", "x w", name="dense")], [port("x", [1, 128])],
                   w=reals(128, 64) * np.stack([sizes, sizes[::-1]] * 32, 1))
        self.save(x=reals(1, 128) * (np.minimum(sizes, sizes[::-1]) == np.maximum(sizes, sizes[::-1])))
        self.assertGreater(self.decibels("--layer", "dense", "weight=4,group=32"),
                           self.decibels("--layer", "dense", "weight=4") + 10)

    def test_narrow_elements_save_capacity(self):
        self.model([node("MatMul", "x w")], [port("x", [1, 128])], w=reals(128, 64))
        self.save(x=reals(1, 128))
        narrow = ["--set", "precision.activation=2", "--set", "precision.partial_sum=4"]
        packed, whole = (self.ran(*narrow, "--set", f"rules.packed_elements={rule}")[0] for rule in ("true", "false"))
        self.assertTrue(packed["match"])
        self.assertLess(packed["peak_local_bytes"], whole["peak_local_bytes"])
        self.assertEqual(packed["chip_signal_to_error_db"], whole["chip_signal_to_error_db"])

    def test_an_exponential_costs_more_than_an_addition(self):
        def cost(operation, *options):
            result = self.json("run", self.model([operation], [port("x", [1, 64])]), "--core-count", 1, *options)
            return np.array([result["critical_by_cause_ns"]["vector"], result["energy_by_component_pj"]["vector"]])
        np.testing.assert_array_less(cost(node("Add", "x x")), cost(node("Exp", "x")))
        np.testing.assert_array_less(cost(node("Exp", "x")), cost(node("Exp", "x"), "--set=vector.function_steps=64"))

    def test_float32_moves_twice_the_bytes_and_is_exact(self):
        model = self.model([node("Mul", "x x")], [port("x", [1, 640])])
        brain, half, full = (self.json("run", model, "--set", f"vector.format={name}")
                             for name in ("bfloat16", "float16", "float32"))
        for key in "load_bytes", "store_bytes":
            self.assertEqual([result["traffic"][key] for result in (brain, half, full)], [1280, 1280, 2560])
        decibels = [result["chip_signal_to_error_db"] for result in (brain, half, full)]
        self.assertTrue(40 < decibels[0] < decibels[1] - 12 < 100 < decibels[2], decibels)

    def test_under_pimsims_rules_conversions_are_free(self):
        def compiled(*options):
            result = self.json("run", FASHION / "model.onnx", "--timing-only", "-o", "p", *options)
            return result, set(re.findall("vencode|vdecode|vvsum", self.pimcc("disasm", "p").stdout))
        self.assertEqual(compiled("--target", "mesh256")[1], {"vencode", "vdecode", "vvsum"})
        for chip, figures in PIMSIM_FIGURES.items():
            released = self.write("released.json", {"format_version": 2, "preset": chip})
            result, conversions = compiled("--target", released, "--timing-rules", "pimsim", "--disable", "placement")
            self.assertEqual(conversions, set())
            self.assertEqual([round(result[key]) for key in ("instructions", "latency_ns", "energy_pj")], figures)

    def test_noisy_cells_are_not_packed_unless_asked(self):
        def packs(*options):
            report = self.json("compile", FASHION / "model.onnx", "-o", "p", "--report", "--effort", 1, *SMALL,
                               *options)
            return {entry["lowering"].partition(":")[2] for entry in report["mapping"]}
        self.assertNotEqual(packs(), {"1x1"})
        self.assertEqual(packs("--set", "device.model=pcm"), {"1x1"})
        self.assertIn("2x2", packs("--set", "device.model=pcm", "--lowering", "/0/0.0/Conv=im2col:2x2"))

    def test_on_noisy_cells_a_short_filter_has_a_scale_for_each_tap(self):
        def first(*options):
            report = self.json("compile", FASHION / "model.onnx", "-o", "p", "--report", *SMALL, "--set",
                               "device.model=pcm", *options)
            return report["mapping"][0]["lowering"]
        self.assertEqual(first("--effort", 1), "kn2row:1x1")
        self.assertNotIn("kn2row", first("--disable", "kn2row"))
