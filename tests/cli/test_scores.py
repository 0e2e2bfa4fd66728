"""pimcc accuracy, protect and sweep on a single score, and on real-valued targets."""

import json

import numpy as np
from onnx_models import ModelTest, node, port

SMALL = ["--core-count", 4, "--effort", 0]
IDEAL = ["--numerics", "ideal"]
COUNT, WIDTH = 61, 24


def root_mean_square(values):
    return np.sqrt(np.mean(np.square(values)))


class Scores(ModelTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(3)
        self.x = self.random.normal(size=(COUNT, WIDTH)).astype("f4")

    def dense(self, columns, *tail, batch=1, **constants):
        """Saves the model, and returns its product with the samples."""
        weights = self.random.normal(size=(WIDTH, columns)).astype("f4") / 4
        nodes = [node("MatMul", "x w", "t", name="dense"), *(tail or [node("Identity", "t")])]
        self.file = self.model(nodes, [port("x", [batch, WIDTH])], w=weights, **constants)
        return self.x @ weights

    def command(self, name, option, answers):
        np.save(self.folder / "x.npy", self.x)
        np.save(self.folder / "y.npy", answers)
        return [name, self.file, *SMALL, "--images", "x.npy", option, "y.npy"]

    def accuracy(self, labels, *options):
        return self.json(*self.command("accuracy", "--labels", labels), *options)

    def test_a_probability_and_a_logit_have_their_own_thresholds(self):
        for op, threshold, batch in ("Sigmoid", 0.5, 1), ("Identity", 0, 1), ("Tanh", 0, 4), ("Sigmoid", 0.5, 4):
            labels = self.dense(1, node(op, "t"), batch=batch)[:, 0] > 0
            result = self.accuracy(labels.astype(int), "--set", "adc.bits=2")
            self.assertEqual((result["threshold"], result["ideal_accuracy"]), (threshold, 1))
            self.assertEqual(result["device_accuracy"], result["agreement"])
            self.assertLess(result["agreement"], 1)
            labels[:7] = ~labels[:7]
            self.assertEqual(self.accuracy(labels[:, None], *IDEAL)["ideal_accuracy"], 54 / COUNT)

    def test_small_logits_are_not_taken_for_probabilities(self):
        logits = self.dense(1)[:, 0]
        self.x = self.x[(logits > 0) & (logits < 0.5)]
        result = self.accuracy(np.ones(len(self.x)), *IDEAL)
        self.assertEqual((result["threshold"], result["ideal_accuracy"]), (0, 1))

    def test_a_threshold_of_ones_own_and_several_decisions(self):
        for columns in 1, 5:
            labels = self.dense(columns) > -0.25
            self.assertEqual(self.accuracy(labels, "--threshold", -0.25, *IDEAL)["ideal_accuracy"], 1)
        self.refused(*self.command("accuracy", "--labels", labels), saying="--threshold X")
        self.refused(*self.command("accuracy", "--labels", labels[:, 0]), "--threshold", 0,
                     saying="a 0 or a 1 for each")
        self.refused(*self.command("accuracy", "--labels", labels), "--threshold", "nan", saying="takes a number")

    def test_a_mask_is_judged_by_pixel(self):
        labels = self.dense(12, node("Reshape", "t s"), s=[1, 1, 3, 4]).reshape(COUNT, 3, 4) > 0
        labels = labels.astype(int)
        labels[0], labels[1] = 255, 1 - labels[1]
        self.assertEqual(self.accuracy(labels, *IDEAL)["ideal_accuracy"], 59 / 60)

    def test_one_score_refuses_what_it_cannot_judge(self):
        self.dense(1)
        self.refused(*self.command("accuracy", "--labels", np.full(COUNT, 2)), saying="classes are 0 to 1")
        self.refused(*self.command("accuracy", "--labels", np.full(COUNT, 0.5)), saying="--targets")
        self.dense(3, node("ArgMax", "t", axis=1))
        self.refused(*self.command("accuracy", "--labels", np.zeros(COUNT)), saying="--cut TENSOR")

    def test_errors_against_targets_are_root_mean_squares(self):
        for columns, batch in (3, 1), (3, 4), (1, 4):
            outputs = self.dense(columns, batch=batch)
            targets = np.squeeze(outputs + self.random.normal(size=outputs.shape) / 10)
            command = self.command("accuracy", "--targets", targets)
            result = self.json(*command, "--set", "device.programming_noise=0.05")
            errors = np.squeeze(outputs) - targets
            self.assertAlmostEqual(result["ideal_error"], root_mean_square(errors), 5)
            self.assertAlmostEqual(result["target_spread"], root_mean_square(targets - targets.mean(0)), 5)
            self.assertAlmostEqual(result["device_error"], np.mean(result["device_error_by_seed"]))
            self.assertAlmostEqual(result["device_error_spread"], np.std(result["device_error_by_seed"], ddof=1))
            self.assertGreater(result["device_error"], result["ideal_error"])
            self.assertNotIn("device_accuracy", result)
            first = self.json(*command, *IDEAL, "--limit", 9)
            self.assertAlmostEqual(first["ideal_error"], root_mean_square(errors[:9]), 5)

    def test_the_device_error_is_that_of_the_simulators_outputs(self):
        targets = self.dense(3, batch=COUNT) + 0.01
        result = self.json(*self.command("accuracy", "--targets", targets), "-o", "p")
        run = self.json("sim", "p", "--input", "x=x.npy", "--numerics", "device", "--output-dir", "out")
        outputs = np.load(self.folder / "out/output_0.npy")
        self.assertAlmostEqual(result["device_error"], root_mean_square(outputs - targets), 5)
        self.assertAlmostEqual(result["difference_from_ideal"], root_mean_square(outputs - targets + 0.01), 5)
        self.assertEqual((result["latency_ns"], result["energy_pj"]), (run["latency_ns"], run["energy_pj"]))

    def test_wrong_targets_are_refused_by_name(self):
        targets = self.dense(3)
        for wrong, saying in [(targets[1:], "y.npy holds 60 samples"), (targets[:, :2], "the targets are 61x2"),
                              (targets * np.nan, "y.npy: target 0 holds a NaN")]:
            self.refused(*self.command("accuracy", "--targets", wrong), saying=saying)
        command = self.command("accuracy", "--targets", targets)
        self.refused(*command, "--labels", "y.npy", saying="give either")
        self.refused(*command, "--threshold", 0, saying="does not go with")
        self.refused(*self.command("protect", "--targets", np.ones((COUNT, 3))), saying="all the same")
        self.dense(3, node("Log", "t"))
        self.refused(*self.command("accuracy", "--targets", targets), saying="for sample")

    def test_protect_holds_the_added_error_to_a_share_of_the_spread(self):
        targets = self.dense(3)
        found = self.json(*self.command("protect", "--targets", targets), "--set", "adc.bits=3", "--max-loss", 0.1)
        self.assertGreater(found["unprotected"]["loss"], 0.1)
        self.assertTrue(found["holds"])
        held_out = targets[2::3]
        spread = root_mean_square(held_out - held_out.mean(0))
        self.assertAlmostEqual(found["loss"], (found["device_error"] - found["ideal_error"]) / spread, 5)

    def test_protect_takes_one_score(self):
        self.x = self.random.normal(size=(10 * COUNT, WIDTH)).astype("f4")
        scores = self.dense(1, node("Sigmoid", "t"))
        is_clear = np.abs(scores[:, 0]) > 0.5  # so that no rounding decides a sample
        self.x, labels = self.x[is_clear], scores[is_clear] > 0
        found = self.json(*self.command("protect", "--labels", labels), "--set", "adc.bits=1")
        self.assertLess(found["unprotected"]["device_accuracy"], 1)
        self.assertEqual((found["ideal_accuracy"], found["device_accuracy"]), (1, 1))

    def test_a_sweep_weighs_the_error_and_follows_its_targets(self):
        def rows(targets):
            self.pimcc(*self.command("sweep", "--targets", targets), "--vary", "device.read_noise=0,0.1", "-o", "s")
            return json.loads((self.folder / "s/results.json").read_text())["rows"]
        targets = self.dense(3)
        quiet, noisy = rows(targets)
        self.assertLess(quiet["device_error"], noisy["device_error"])
        self.assertEqual((quiet["pareto"], noisy["pareto"]), (True, False))
        self.assertAlmostEqual(rows(targets + 1)[0]["ideal_error"], 1, 5)
