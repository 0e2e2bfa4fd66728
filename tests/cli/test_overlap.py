"""Programs that work on several samples of a stream at a time."""
import json

import numpy as np
from onnx_models import ModelTest, node, port, reals

CHIP = ["--target", "mesh64", "--core-count", 4]


class OverlapTest(ModelTest):
    def setUp(self):
        """Four layers, with a skip connection around all of them."""
        super().setUp()
        nodes = [node("MatMul", f"{source} w{i}", f"h{i}") for i, source in enumerate(["x", "h0", "h1", "h2"])]
        weights = {f"w{i}": np.roll(reals(24, 24), i) / 5 for i in range(4)}
        self.file = self.model([*nodes, node("Add", "h3 x")], [port("x", [2, 24])], **weights)
        self.pimcc("compile", self.file, "-o", "program", *CHIP, "--export-plan", "plan.json")
        self.plan = json.loads((self.folder / "plan.json").read_text())

    def planned(self, **changes):
        return ["--plan", self.write("changed.json", {**self.plan, **changes})]

    def test_every_sample_is_right_in_streams_shorter_and_longer_than_the_pipeline(self):
        for samples in 1, 2, 9:
            result = self.json("run", self.file, *CHIP, *self.planned(samples_in_flight=5), "--samples", samples)
            self.assertTrue(result["match"])

    def test_the_interval_shrinks_and_is_what_a_long_stream_takes(self):
        for core, layer in enumerate(self.plan["layers"]):
            layer.update(lanes=[1, 1], cores=[core] * (len(layer["cores"]) // np.prod(layer["lanes"])))
        alone = self.json("run", self.file, *CHIP, *self.planned(), "--samples", 4)
        self.pimcc("compile", self.file, "-o", "program", *CHIP, *self.planned(samples_in_flight=5))
        short, long, longer = (self.json("sim", "program", "--samples", samples) for samples in (4, 100, 200))
        self.assertLess(short["interval_ns"], 0.6 * alone["interval_ns"])
        self.assertAlmostEqual((longer["total_ns"] - long["total_ns"]) / 100 / short["interval_ns"], 1, delta=0.02)

    def test_a_ring_with_too_few_slots_is_refused(self):
        self.pimcc("compile", self.file, "-o", "core.ir", "--stop-after", "core", *CHIP,
                   *self.planned(samples_in_flight=5))
        text = (self.folder / "core.ir").read_text()
        self.assertIn(" slots 2", text)
        self.refused("compile", self.write("short.ir", text.replace(" slots 2", "")), "-o", "p", saying="buffer")

    def test_impossible_plans_are_refused(self):
        self.refused("run", self.file, *CHIP, *self.planned(samples_in_flight=65), saying="'samples_in_flight' is 65")
        self.refused("run", self.file, *CHIP, *self.planned(refine_placement=True, staged=True), saying="'staged'")
