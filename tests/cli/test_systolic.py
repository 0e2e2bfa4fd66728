"""The preset `systolic` against SCALE-Sim, as docs/validation.md compares them."""

import numpy as np

from onnx_models import ModelTest, node, port, reals

# Layers of resnet18, as the input's side, the kernel's, channels, filters and stride. The cycles are those of SCALE-Sim
# 3.0.0 (commit 1d62b68) for a weight-stationary array of 64 x 64, whose memories never stalled it.
SCALE_SIM_CYCLES = {
    (56, 3, 64, 128, 2): 17_531,
    (28, 3, 128, 128, 1): 35_063,
    (28, 3, 128, 256, 2): 27_791,
    (14, 3, 256, 256, 1): 55_583,
    (14, 1, 256, 512, 2): 7_647,
    (1, 1, 512, 1000, 1): 24_447,
}
ONE_CORE = ("--target", "systolic", "--core-count", 1)
ONE_SET = ("--set", "crossbar.second_set=false")
NO_STALLS = ("--set", "local_memory.bytes=4MiB", "--set", "local_memory.banks=64")


class Systolic(ModelTest):
    searches = False  # the figures are those of --effort 0

    def convolution(self, side, kernel, channels, filters, stride):
        conv = node("Conv", "x w", strides=[stride] * 2, pads=[kernel // 2] * 4)
        return self.model([conv], [port("x", [1, channels, side, side])], w=reals(filters, channels, kernel, kernel))

    def cycles(self, layer, *options):
        """The clock is 1 GHz."""
        model = self.convolution(*layer)
        return self.json("run", model, *ONE_CORE, "--resident-io", "--timing-only", *options)["latency_ns"]

    def test_layers_take_the_cycles_of_scale_sim(self):
        for layer, cycles in SCALE_SIM_CYCLES.items():
            with self.subTest(layer=layer):
                self.assertAlmostEqual(self.cycles(layer, *ONE_SET, *NO_STALLS) / cycles, 1, delta=0.15)

    def test_the_presets_own_memories_keep_up(self):
        layer = (14, 3, 256, 256, 1)
        self.assertAlmostEqual(self.cycles(layer, *ONE_SET) / SCALE_SIM_CYCLES[layer], 1, delta=0.15)

    def test_the_second_set_hides_the_writes(self):
        layer = (14, 3, 256, 256, 1)
        written_rows = 3 * 3 * 256 * 256 // 64
        self.assertGreater(self.cycles(layer, *ONE_SET) - self.cycles(layer), 0.9 * written_rows)

    def test_sums_carry_over_from_tile_to_tile(self):
        x = reals(1, 200, 5, 5)
        expected = np.einsum("mc,nchw->nmhw", reals(70, 200, 1, 1)[:, :, 0, 0], x)
        self.matches(self.convolution(5, 1, 200, 70, 1), [x], [expected], *ONE_CORE)
