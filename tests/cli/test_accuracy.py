"""pimcc accuracy, and device numerics in sim."""

import numpy as np

from harness import CliTest
from small_models import save_dense

LOSSLESS = ["--set", "device.lossless_adc=true", "--set", "precision.partial_sum=16"]


class Accuracy(CliTest):
    def setUp(self):
        super().setUp()
        weights = save_dense(self.folder / "dense.onnx")  # takes four images at a time
        self.images = np.random.default_rng(1).normal(size=(201, 200)).astype("f4")
        self.labels = (self.images @ weights).argmax(1)
        self.labels[:20] = (self.images[:20] @ weights).argmin(1)
        np.save(self.folder / "x.npy", self.images)
        np.save(self.folder / "y.npy", self.labels)
        self.command = ["accuracy", "dense.onnx", "--core-count", 4, "--images", "x.npy", "--labels", "y.npy"]

    def test_ideal_and_lossless(self):
        result = self.json(*self.command, *LOSSLESS)
        self.assertEqual((result["samples"], result["ideal_accuracy"], result["ideal_top5"]),
                         (201, 181 / 201, 181 / 201))
        self.assertGreater(result["agreement"], 0.96)
        low, high = result["ideal_accuracy_interval"]
        self.assertTrue(0.84 < low < 181 / 201 < high < 0.95)
        self.assertEqual(result["layers"][0]["name"], "dense")
        self.assertGreater(result["layers"][0]["signal_to_error_db"], 33)
        self.assertEqual(self.json(*self.command, "--limit", 25, "--numerics", "ideal")["ideal_accuracy"], 5 / 25)

    def test_it_falls_with_fewer_adc_bits_and_more_noise(self):
        for fixed, key, values in [([], "adc.bits", (12, 5, 2)), (LOSSLESS, "device.read_noise", (0, 0.02, 0.2)),
                                   (LOSSLESS, "device.programming_noise", (0, 0.05, 0.3))]:
            found = [self.json(*self.command, *fixed, "--set", f"{key}={value}")["device_accuracy"] for value in values]
            self.assertTrue(found[0] > found[1] > found[2], (key, found))

    def test_seeds_spread_and_threads_do_not(self):
        noisy = [*self.command, "--set", "device.programming_noise=0.1", "--set", "device.read_noise=0.01", "--seeds",
                 4]
        result = self.json(*noisy)
        self.assertEqual(self.json(*noisy, "--threads", 1), result)
        self.assertAlmostEqual(result["device_accuracy"], np.mean(result["device_accuracy_by_seed"]))
        self.assertAlmostEqual(result["device_accuracy_spread"], np.std(result["device_accuracy_by_seed"], ddof=1))
        self.assertGreater(result["device_accuracy_spread"], 0)

    def test_without_labels_it_measures_agreement(self):
        result = self.json(*self.command[:-2], "--set", "adc.bits=5")
        self.assertEqual((result["labelled"], result["ideal_accuracy"]), (False, 1))
        self.assertEqual(result["device_accuracy"], result["agreement"])
        self.assertLess(result["agreement"], 1)

    def test_labels_as_people_have_them(self):
        for labels in np.eye(10)[self.labels], self.labels[:, None].astype("u1"), self.labels.astype(">f8"):
            np.save(self.folder / "y.npy", labels)
            self.assertEqual(self.json(*self.command, "--numerics", "ideal")["ideal_accuracy"], 181 / 201)

    def test_the_calibration_is_stored_with_the_program(self):
        result = self.json(*self.command, *LOSSLESS, "-o", "program")
        stored = (self.folder / "program" / "calibration.json").read_bytes()
        self.assertEqual(self.json("accuracy", "program", *self.command[-4:]), result)
        np.save(self.folder / "four.npy", self.images[:4])
        sim = ["sim", "program", "--input", "x=four.npy", "--no-timing"]
        self.assertEqual(self.pimcc(*sim, "--numerics", "device", "--output-dir", "device").stderr, "")
        self.pimcc(*sim, "--output-dir", "ideal")
        error = np.abs(np.load(self.folder / "device/output_0.npy") - np.load(self.folder / "ideal/output_0.npy")).max()
        self.assertTrue(0 < error < 0.1, error)
        self.assertIn("is not used", self.pimcc(*sim, "--numerics", "device", "--set", "dac.bits=2").stderr)
        self.assertEqual((self.folder / "program" / "calibration.json").read_bytes(), stored)
        self.pimcc(*sim, "--numerics", "device", "--calibrate", "four.npy")
        self.assertNotEqual((self.folder / "program" / "calibration.json").read_bytes(), stored)
        on_four = (self.folder / "program" / "calibration.json").read_bytes()
        self.pimcc(*sim, "--calibrate", "x.npy")  # the scales are the program's, whatever this run computes
        self.assertNotEqual((self.folder / "program" / "calibration.json").read_bytes(), on_four)

    def test_differential_pairs_take_twice_the_columns(self):
        save_dense(self.folder / "wide.onnx", 128, 256)
        used = [self.json("compile", "wide.onnx", "-o", "p", "--target", "mesh256", "--disable", "replication", "--set",
                          f"device.differential={pairs}")["crossbars_used"] for pairs in ("false", "true")]
        self.assertEqual(used, [2, 4])

    def test_wrong_input_is_refused_by_name(self):
        def refused(images, labels, saying):
            np.save(self.folder / "x.npy", images)
            np.save(self.folder / "y.npy", labels)
            self.refused(*self.command, saying=saying)
        self.refused(*self.command, "--set", "adc.bits=0", saying="'adc.bits' is 0")
        self.refused(*self.command, "--set", "device.read_noise=-1", saying="'device.read_noise' is -1")
        self.refused("accuracy", "dense.onnx", saying="--images FILE is needed")
        refused(self.images, self.labels[1:], "y.npy holds 200 labels, but x.npy holds 201 images")
        refused(self.images[:, 1:], self.labels, "x.npy: the images have the shape 199 each")
        refused(np.where(np.arange(201)[:, None] == 7, np.nan, self.images), self.labels, "x.npy: image 7 holds a NaN")
        refused(self.images, self.labels * np.nan, "y.npy: label 0 is NaN")
        refused(self.images, self.labels + 1, "the model's classes are 0 to 9")
        refused(self.images, np.ones((201, 10)), "must be one-hot")
        refused(self.images[:0], self.labels[:0], "holds no images")
