"""A quantised model on a chip that loses nothing gives the integers that ONNX defines, in every layer."""

import numpy as np
from onnx import TensorProto
from onnx_models import ModelTest, node, port

LOSSLESS = ["--target", "reference", "--core-count", 4, "--set", "device.lossless_adc=true",
            "--set", "precision.partial_sum=32", "--set", "vector.format=float32"]
# A float32 holds a value of up to 255 codes to about 1e-5, and a layer rounds it a few times.
NEAR_A_TIE = 1e-4
SHAPE = [1, 3, 8, 8]


class Layer:
    """A convolution from codes to codes, with a scale for each filter."""

    def __init__(self, random, name, channels, filters, kernel, groups, before, after):
        self.name, self.groups, self.before, self.after = name, groups, before, after
        self.levels = random.integers(-127, 128, (filters, channels // groups, kernel, kernel), "i1")
        self.steps = (random.uniform(0.3, 1, filters) / 64 / self.levels[0].size ** 0.5).astype("f4")
        self.bias = random.integers(-3000, 3000, filters, "i4")

    def constants(self):
        named = {"w": self.levels, "ws": self.steps, "wz": np.zeros(len(self.steps), "i1"), "b": self.bias,
                 "bs": self.before[0] * self.steps, "xs": self.before[0], "xz": self.before[1], "ys": self.after[0],
                 "yz": self.after[1]}
        return {f"{self.name}_{key}": value for key, value in named.items()}

    def nodes(self, form, x):
        def own(op, inputs, output, **attributes):
            return node(op, inputs.replace("$", self.name + "_"), output.replace("$", self.name + "_"), **attributes)

        window = {"group": self.groups, "pads": [self.levels.shape[2] // 2] * 4}
        if form == "QOperator":
            return [own("QLinearConv", f"{x} $xs $xz $w $ws $wz $ys $yz $b", self.name, **window)]
        return [own("DequantizeLinear", f"{x} $xs $xz", "$x"), own("DequantizeLinear", "$w $ws $wz", "$k", axis=0),
                own("DequantizeLinear", "$b $bs", "$c", axis=0), own("Conv", "$x $k $c", "$y", **window),
                own("QuantizeLinear", "$y $ys $yz", self.name)]

    def before_rounding(self, codes):
        """From exact integer sums, in steps of the output."""
        filters, depth, kernel, _ = self.levels.shape
        padded = np.pad(codes[0].astype("i8") - self.before[1], [(0, 0), *[(kernel // 2,) * 2] * 2])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (1, 2))
        sums = np.einsum("gchwij,gfcij->gfhw", windows.reshape(self.groups, depth, *windows.shape[1:]),
                         self.levels.reshape(self.groups, -1, depth, kernel, kernel).astype("i8"))
        sums = sums.reshape(filters, *SHAPE[2:]) + self.bias[:, None, None]
        real = sums * self.steps.astype("f8")[:, None, None] * self.before[0] / self.after[0] + self.after[1]
        return real.clip(np.iinfo(codes.dtype).min, np.iinfo(codes.dtype).max)[None]


class WholeNumbersTest(ModelTest):
    def distances(self, form, code_type, *options):
        """How far each layer's codes are from the exact value for the codes that it read."""
        random, lowest = np.random.default_rng(1), np.iinfo(code_type).min
        grids = [(np.float32(step), code_type(lowest + zero))
                 for step, zero in ((0.02, 128), (0.017, 0), (0.013, 77), (0.011, 140), (0.009, 100))]
        sizes = (3, 20, 3, 1), (20, 12, 3, 1), (12, 12, 3, 12), (12, 7, 1, 1)
        layers = [Layer(random, f"y{i}", *size, *grids[i:i + 2]) for i, size in enumerate(sizes)]
        names = ["x", *(layer.name for layer in layers)]
        x = port("x", SHAPE, TensorProto.INT8 if lowest else TensorProto.UINT8)
        model = self.model([n for layer, source in zip(layers, names) for n in layer.nodes(form, source)], [x],
                           " ".join(names[1:]), **{k: v for layer in layers for k, v in layer.constants().items()})
        first, *samples = random.integers(lowest, lowest + 256, [5, *SHAPE], code_type)
        np.save(self.folder / "samples.npy", samples)
        self.pimcc("run", model, "--data", self.data([first]), "--numerics", "device", "--calibrate", "samples.npy",
                   "--output-dir", "outputs", "--no-timing", *LOSSLESS, *options, status=(0, 1))
        codes = [first, *(np.load(self.folder / "outputs" / f"output_{i}.npy") for i in range(len(layers)))]
        self.assertGreater(min(len(np.unique(values)) for values in codes), 50)
        return [np.abs(after - layer.before_rounding(before)).max()
                for layer, before, after in zip(layers, codes, codes[1:])]

    def test_every_layer_rounds_its_exact_value(self):
        chips = [], ["--set", "crossbar.signed_cells=false"], ["--set", "device.differential=true"]
        for form in "QOperator", "QDQ":
            for code_type in np.uint8, np.int8:
                for chip in *chips, ["--layer", "*", "unit=digital"]:
                    with self.subTest(form=form, code_type=code_type, chip=chip):
                        self.assertLess(max(self.distances(form, code_type, *chip)), 0.5 + NEAR_A_TIE)

    def test_narrow_sums_or_a_coarse_adc_do_not(self):
        coarse_adc = ["--set", "device.lossless_adc=false", "--set", "adc.bits=5"]
        for chip in ["--set", "precision.partial_sum=10"], coarse_adc:
            with self.subTest(chip):
                self.assertGreater(max(self.distances("QOperator", np.uint8, *chip)), 0.5 + NEAR_A_TIE)
