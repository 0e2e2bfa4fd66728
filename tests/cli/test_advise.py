"""The bound, the line on a run's limit, and pimcc advise."""

from harness import ROOT
from onnx_models import ModelTest, node, port, reals

FASHION = ROOT / "examples" / "fashion_cnn" / "model.onnx"
BOUNDS = "lower_bound_ns", "interval_bound_ns", "energy_bound_pj"


class Bounds(ModelTest):
    searches = False

    def terms(self, model, *options):
        report = self.json("compile", model, "-o", "program", "--report", *options)
        return {term["name"]: term["ns"] for term in report["lower_bounds"]}, report

    def test_terms_by_hand(self):
        """On `reference` a product takes 688 ns, and the next follows after 656. The scaler takes 2, and a read 1."""
        layers = [node("MatMul", "x v", "a"), node("Relu", "a", "b"), node("MatMul", "b w")]
        model = self.model(layers, [port("x", [1000, 128])], v=reals(128, 64), w=reals(64, 64))
        terms, report = self.terms(model, "--core-count", 1, "--crossbar-count", 4)
        step = 1 + 688 + 2
        self.assertEqual(terms["the chain of layers"], 2 * step)
        # Each layer gets two crossbars, for all the time but the other's step.
        self.assertAlmostEqual(terms["crossbars"], step + 1000 * 656 / 2, places=3)
        self.assertAlmostEqual(report["interval_bound_ns"], 1000 * 656 / 2, places=3)
        self.assertAlmostEqual(terms["the global memory"], 1000 * (128 + 64) * 2 / 25.6)
        self.assertEqual(report["lower_bound_limit"], "crossbars")
        self.assertLess(report["predicted_latency_ns"], 1.5 * report["lower_bound_ns"])

    def test_only_what_the_outputs_need_counts(self):
        def interval_bound(*pieces):
            nodes = [node("MatMul", "x w", "a"), node("Split", "a", "p q r s", axis=0), node("Sum", " ".join(pieces))]
            model = self.model(nodes, [port("x", [4000, 128])], w=reals(128, 64))
            return self.terms(model, "--core-count", 1, "--crossbar-count", 1)[1]["interval_bound_ns"]

        self.assertAlmostEqual(interval_bound("q", "q"), 1000 * 656, places=2)
        self.assertAlmostEqual(interval_bound("p", "q", "r"), 3000 * 656, places=2)

    def test_no_switch_moves_the_bounds(self):
        attention = [node("MatMul", "x w", "q"), node("Transpose", "q", "k", perm=[0, 2, 1]),
                     node("MatMul", "q k", "s"), node("Softmax", "s", "p", axis=-1), node("MatMul", "p q")]
        switches = [["--disable", name] for name in ("row-products", "fusion", "replication,packing,kn2row")]
        switches += [["--scheduler", "dcp"], ["--objective", "throughput"], ["--objective", "energy"]]
        for model in FASHION, self.model(attention, [port("x", [2, 24, 16])], w=reals(16, 16)):
            runs = [self.json("run", model, "--timing-only", "--target", "mesh256", "--core-count", 16, *options)
                    for options in [[], *switches]]
            self.assertEqual(len({tuple(run[key] for key in BOUNDS) for run in runs}), 1)
            self.assertLess(runs[0]["lower_bound_ns"], min(run["latency_ns"] for run in runs))
            self.assertLess(runs[0]["energy_bound_pj"], min(run["energy_pj"] for run in runs))

    def test_a_run_ends_with_its_limit_and_a_breakdown_begins_with_the_largest(self):
        result = self.json("run", FASHION, "--timing-only")
        lines = self.pimcc("run", FASHION, "--timing-only", "--breakdown").stdout.splitlines()
        self.assertIn(f"{result['latency_ns'] / result['lower_bound_ns']:.1f} times the bound", lines[-1])
        self.assertIn(result["lower_bound_limit"], lines[-1])
        first = lines.index("The layers that hold most of the time") + 2
        largest = sorted(result["layers"], key=lambda layer: -layer["critical_ns"])[:3]
        self.assertEqual([line.split()[0] for line in lines[first:first + 3]], [layer["name"] for layer in largest])
        self.assertLess(first, lines.index("Energy"))


class Advice(ModelTest):
    searches = False

    def test_each_figure_is_that_of_a_run(self):
        chip = "--target", "isaac168", "--core-count", 16
        advice = self.json("advise", FASHION, *chip)
        changes = advice["changes"]
        self.assertGreater(changes[0]["gain"], 1.5)
        worth = [change["gain"] / change["area_growth"] for change in changes]
        self.assertEqual(worth, sorted(worth, reverse=True))
        for change in [{**advice, "set": []}, *changes]:
            run = self.json("run", FASHION, *chip, "--timing-only", *(f"--set={text}" for text in change["set"]))
            for key in "latency_ns", "energy_pj", "area_mm2":
                self.assertEqual(change[key], run[key], change["set"])

    def test_it_names_the_part_and_the_setting_that_are_at_fault(self):
        advice = self.json("advise", FASHION, "--core-count", 4, "--set", "global_memory.period=2000")
        self.assertIn("global_memory.banks=2", advice["changes"][0]["set"])
        self.assertEqual(advice["layers"][0]["cause"], "global_memory")
        advice = self.json("advise", FASHION, "--core-count", 4, "--disable", "replication")
        self.assertEqual(advice["compiler"][0]["options"], ["without --disable"])

    def test_every_kind_of_core_gets_its_change(self):
        changes = self.json("advise", FASHION, "--target", "diana", "--layer", "*", "core=digital")["changes"]
        self.assertIn("kinds.digital.", str([change["set"] for change in changes]))
