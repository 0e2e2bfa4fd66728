"""`energy_on_data_pj`: energy that follows the values which ran."""

import sys
from pathlib import Path

import numpy as np
from harness import PIMCC, ROOT
from onnx_models import ModelTest, node, port, reals

sys.path.insert(0, str(ROOT / "tools"))
from validation import data_and_metis  # noqa: E402
from validation.comparison import Runner, settings  # noqa: E402

SHARES = "crossbar.input_share", "crossbar.weight_share", "dac.data_share", "adc.data_share", "network.data_share"
SHAPE = 1, 8, 6, 6


class DataEnergyTest(ModelTest):
    searches = False

    def setUp(self):
        super().setUp()
        self.net = self.model([node("Conv", "x a", "c", pads=[1] * 4), node("Relu", "c", "r"), node("Conv", "r b")],
                              [port("x", SHAPE)], a=reals(16, 8, 3, 3), b=reals(4, 16, 1, 1))

    def run_on(self, density, *options):
        kept = np.random.default_rng(1).random(SHAPE) < density
        return self.json("run", self.net, "--data", self.data([reals(*SHAPE) * kept]), *options)

    def test_sparser_inputs_cost_less(self):
        for target, numerics in (("reference", "both"), ("mesh64", "ideal"), ("metis", "both"), ("systolic", "ideal"),
                                 ("hermes64", "both"), ("diana", "ideal")):
            with self.subTest(target=target):
                runs = [self.run_on(density, "--target", target, "--numerics", numerics) for density in (0, 0.3, 1)]
                self.assertEqual(len({run["energy_pj"] for run in runs}), 1)
                zeros, sparse, dense = (run["energy_on_data_pj"] for run in runs)
                self.assertLess(zeros, sparse)
                self.assertLess(sparse, dense)

    def test_a_blank_image_costs_less_in_spite_of_the_biases(self):
        example = ROOT / "examples" / "fashion_cnn"
        image = np.load(example / "input_0.npy")
        for numerics in "both", "ideal":
            blank, real = (self.json("run", example / "model.onnx", "--data", self.data([x]), "--numerics", numerics)
                           for x in (0 * image, image))
            self.assertLess(blank["energy_on_data_pj"], real["energy_on_data_pj"])

    def test_layers_and_components_add_up(self):
        run = self.run_on(0.5, "--samples", 3, "--numerics", "ideal")
        total, parts = run["energy_on_data_pj"], run["energy_on_data_by_component_pj"]
        self.assertNotEqual(total, run["energy_pj"])
        self.assertAlmostEqual(sum(parts.values()) / total, 1)
        layers = sum(layer["energy_on_data_pj"] for layer in run["layers"])
        self.assertAlmostEqual((layers + parts["static"]) / total, 1)

    def test_without_shares_it_is_the_stated_energy(self):
        run = self.run_on(0.5, *settings(dict.fromkeys(SHARES, 0)))
        self.assertEqual(run["energy_on_data_pj"], run["energy_pj"])

    def test_it_is_shown_where_values_ran(self):
        both = self.run_on(0.5, "-o", "program")
        device = self.json("sim", "program", "--data", "data", "--numerics", "device")
        self.assertEqual(device["energy_on_data_pj"], both["energy_on_data_pj"])
        self.assertNotIn("energy_on_data_pj", self.json("sim", "program"))
        self.assertNotIn("energy_on_data_pj", self.json("sim", "program", "--data", "data", "--no-timing"))
        self.assertEqual(self.pimcc("sim", "program", "--data", "data", "--breakdown").stdout.count("on this data"), 3)

    def test_published_arrays(self):
        runner = Runner(Path(PIMCC), self.folder)
        for row in data_and_metis.sinangil(runner) + data_and_metis.metis_array(runner):
            with self.subTest(figure=row.figure):
                self.assertAlmostEqual(row.ratio, 1, delta=0.15)
