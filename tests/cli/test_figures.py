"""Figures that must agree with each other, or with what the chip would really do."""

import json

import numpy as np
from harness import DATA, ROOT
from onnx_models import ModelTest, node, port, reals

FASHION = ROOT / "examples" / "fashion_cnn" / "model.onnx"
REWRITABLE = ["--set", "crossbar.rewritable=true"]
ONE_CROSSBAR = ["--core-count", 1, "--crossbar-count", 1, *REWRITABLE]
EXACT = ["--set", "device.lossless_adc=true", "--set", "precision.partial_sum=32"]


class Figures(ModelTest):
    def chain(self, layers, width=64):
        """Products named fc0, fc1 and so on."""
        names = ["x", *(f"a{index}" for index in range(1, layers)), "y"]
        nodes = [node("MatMul", f"{names[index]} w{index}", names[index + 1], name=f"fc{index}")
                 for index in range(layers)]
        weights = {f"w{index}": np.roll(reals(width, width), index) / width ** 0.5 for index in range(layers)}
        return self.model(nodes, [port("x", ["N", width])], **weights)

    def device_output(self, model, *options):
        self.pimcc("run", model, "--numerics", "device", "--atol", 1e9, "--output-dir", "out", *options)
        return np.load(self.folder / "out" / "output_0.npy")

    def rows(self, *options):
        self.pimcc("sweep", *options, "-o", "results")
        return json.loads((self.folder / "results" / "results.json").read_text())["rows"]

    def close(self, got, expected):
        self.assertAlmostEqual(got / expected, 1, 9)


class Widths(Figures):
    DIGITAL = ["--core-count", 4, "--layer", "*", "unit=digital"]

    def test_digital_weights_load_at_their_own_width(self):
        model = self.chain(1)

        def loaded(*settings):
            options = [word for setting in settings for word in ("--set", setting)]
            traffic = self.json("run", model, *self.DIGITAL, *options)["traffic"]
            return traffic["load_bytes"] + traffic["shared_bytes"]
        self.assertEqual(loaded() - loaded("precision.weight=2"), 64 * 64 * 6 // 8)
        self.assertLess(loaded() - loaded("precision.activation=1"), 64 * 4)
        self.assertEqual(loaded("precision.weight=16") - loaded(), 64 * 64)

    def test_the_vector_unit_rounds_weights_and_inputs(self):
        depthwise = self.model([node("Conv", "x k", group=8)], [port("x", [1, 8, 6, 6])], file="depthwise.onnx",
                               k=reals(8, 1, 3, 3))
        for model, options in (self.chain(1), self.DIGITAL), (depthwise, ["--layer", "*", "lowering=vector"]):
            wide = self.device_output(model, *options, "--layer", "*", "weight=24,activation=24")
            for key in "precision.weight", "precision.activation":
                errors = [np.abs(self.device_output(model, *options, "--set", f"{key}={bits}") - wide).mean()
                          for bits in (2, 4, 8)]
                self.assertTrue(errors[0] > 2 * errors[1] > 4 * errors[2] > 0, (model, key, errors))

    def test_the_area_is_that_of_the_widest_adc_in_use(self):
        model = self.chain(2)
        wide = self.json("run", model, "--core-count", 4, "--set", "adc.bits=8")["area_mm2"]
        narrow = ["--core-count", 4, "--set", "adc.bits=1"]
        self.close(self.json("run", model, *narrow, "--layer", "fc1", "adc.bits=8")["area_mm2"], wide)
        self.close(self.rows(model, *narrow, "--layer", "fc1", "adc.bits=8")[0]["area_mm2"], wide)
        self.assertLess(self.json("run", model, *narrow)["area_mm2"], wide)

    def test_a_layers_own_name_means_that_layer(self):
        model = self.model([node("MatMul", "x w", "a", name="fc[0]"), node("MatMul", "a v", name="fc0")],
                           w=reals(3, 4), v=reals(4, 5))
        report = self.json("compile", model, "-o", "program", "--report", "--layer", "fc[0]", "weight=4")
        self.assertEqual({entry["layer"]: entry["weight_bits"] for entry in report["mapping"]}, {"fc[0]": 4, "fc0": 8})


class RewrittenCells(Figures):
    def test_a_cell_drifts_from_its_last_write(self):
        model = self.chain(2, 128)

        def drifts(*chip):
            pcm = [*chip, "--set", "device.model=pcm"]
            fresh, old = (self.device_output(model, *pcm, "--set", f"device.drift_time={age}") for age in ("1s", "1d"))
            return not np.array_equal(fresh, old)
        self.assertFalse(drifts(*ONE_CROSSBAR))
        self.assertTrue(drifts("--core-count", 2))

    def test_stuck_cells_belong_to_the_crossbar(self):
        """Both tiles go through the one crossbar, and with the identity as the input, each cell shows."""
        weights = np.random.default_rng(0).uniform(-0.5, 0.5, (16, 32)).astype("f4")
        weights[0] = -1  # so that a cell at its full conductance is far from its weight
        model = self.model([node("MatMul", "x w")], [port("x", [16, 16])], w=weights)
        np.save(self.folder / "x.npy", np.eye(16, dtype="f4"))
        one_cell_a_weight = ["--target", "mesh256", "--crossbar-size", 16]
        output = self.device_output(model, *one_cell_a_weight, *ONE_CROSSBAR, *EXACT, "--input", "x=x.npy",
                                    "--set", "device.stuck_on=0.2")
        is_stuck = np.abs(output - weights) > 0.25
        self.assertGreater(is_stuck.sum(), 50)
        np.testing.assert_array_equal(is_stuck[:, :16], is_stuck[:, 16:])


class Crossbars(Figures):
    def test_every_mapped_crossbar_multiplies(self):
        """Of a kernel that is wider than the image, some taps meet only padding."""
        model = self.model([node("Conv", "x k", name="conv", pads=[2] * 4)], [port("x", [1, 128, 2, 2])],
                           k=reals(8, 128, 5, 5) / 30)
        result = self.json("run", model, "--core-count", 4, "--lowering", "conv=kn2row", "--disable", "replication",
                           "-o", "program")
        self.assertTrue(result["match"])
        manifest = json.loads((self.folder / "program" / "config.json").read_text())
        for core, groups in enumerate(manifest["array_group_map"].values()):
            code = json.loads((self.folder / "program" / f"core_{core}.json").read_text())
            self.assertEqual({line["group"] for line in code if line["op"] == "mvmul"}, set(range(len(groups))))
        self.assertEqual(result["crossbars_used"], sum(map(sum, manifest["array_group_map"].values())))

    def test_no_more_cells_are_filled_than_there_are(self):
        result = self.json("run", DATA / "cases" / "conv_depthwise_multiplier" / "model.onnx", "--target", "isaac168",
                           "--set", "adc.shared_by=2", "--layer", "*", "weight=4")
        self.assertTrue(0 < result["cell_occupancy"] <= 1)

    def test_a_pass_is_rounded_once(self):
        def peak(cycles):
            return self.json("chip", "--peak", "--set", f"adc.cycles={cycles}", "--set", "adc.count=2",
                             "--set", "output_buffer.cycles=0")["peak_tops"]
        self.assertAlmostEqual(peak(1) / peak(1.125), 1.125, delta=0.02)

    def test_converters_follow_the_size_unless_stated(self):
        def counts(*options):
            chip = self.json("chip", *options)
            return chip["dac"]["count"], chip["adc"]["count"]
        self.assertEqual(counts("--crossbar-size", "512x256"), (512, 32))
        self.assertEqual(counts("--crossbar-size", 512, "--set", "dac.count=128"), (128, 64))
        self.write("stored.json", {"format_version": 2, "crossbar.size": 512})
        self.assertEqual(counts("stored.json"), (128, 16))


class Streams(Figures):
    def test_a_stream_has_one_steady_state(self):
        model = self.chain(12)
        options = ["--core-count", 16, "--objective", "throughput"]
        row = self.rows(model, *options)[0]
        self.close(row["power_w"] * row["interval_ns"] * 1e3, row["energy_pj"])
        few, many = (self.json("run", model, *options, "--samples", samples) for samples in (2, 64))
        self.assertGreater(many["latency_ns"], 4 * many["interval_ns"])
        self.assertAlmostEqual(few["tops_per_w"] / many["tops_per_w"], 1, delta=0.03)
        self.assertAlmostEqual(row["energy_pj"] / many["energy_pj"], 1, delta=0.03)

    def test_a_batch_has_figures_for_one_input(self):
        options = [self.chain(2), "--core-count", 4, "--batch", 8, "--samples", 4]
        result = self.json("run", *options)
        self.assertEqual(result["batch"], 8)
        self.close(result["inputs_per_s"], 8 * result["throughput_per_s"])
        self.close(result["energy_pj_per_input"], result["energy_pj"] / 8)
        self.assertIn(f"{result['inputs_per_s']:.5g} inputs/s", self.pimcc("run", *options).stdout)
        single, batched = self.rows(options[0], "--core-count", 4, "--vary", "batch=1,8")
        self.assertLess(batched["energy_pj_per_input"], single["energy_pj_per_input"])
        self.assertEqual((single["pareto"], batched["pareto"]), (False, True))


class Chips(Figures):
    searches = False  # it would take too long

    def test_cores_stay_on_their_chips(self):
        self.pimcc("compile", FASHION, "-o", "program", "--core-count", 4, "--crossbar-count", 2, "--chips", "auto")
        self.assertGreater(self.json("sim", "program", "--timing-only")["traffic"]["link_bytes"], 0)
        self.refused("sim", "program", "--timing-only", "--core-count", 16, saying="chip")

    def test_more_chips_are_never_slower(self):
        times = [self.json("run", FASHION, "--target", "hermes64", "--core-count", 16, "--timing-only",
                           "--chips", chips)["latency_ns"] for chips in (1, 2, 5, 32)]
        self.assertEqual(times, sorted(times, reverse=True))

    def test_a_small_global_memory_is_told_the_true_need(self):
        def attempt(size, status):
            return self.pimcc("run", FASHION, "--core-count", 2, "--crossbar-count", 4, *REWRITABLE,
                              "--set", f"global_memory.bytes={size}", status=status).stderr
        needed = int(attempt(1000, 2).split("it needs ")[1].split()[0])
        self.assertIn(f"it needs {needed} bytes", attempt(needed - 1, 2))
        attempt(needed, 0)
