"""Units, ranges, numbers and arrays, as people type and save them."""

import numpy as np
from onnx_models import INT64, ModelTest, node, port, reals
from small_models import save_dense


class AsTyped(ModelTest):
    def chip_value(self, setting):
        self.pimcc("chip", "--set", setting, "-o", "chip.json")
        return (self.folder / "chip.json").read_text()

    def test_units(self):
        for key, plain, spellings in [("local_memory.bytes", 65536, ["64KB", "64k", "64K", "64 kib"]),
                                      ("local_memory.bytes", 64000, ["64kB"]),
                                      ("local_memory.bytes", 2000000, ["2MB", "2mb"]),
                                      ("vector.alu_energy", 1, ["1pj", "1000 FJ"]),
                                      ("core.period", 2, ["500mhz", "0.5 GHZ", "2NS"]),
                                      ("adc.static_power", 2, ["2mw", "2000\u03bcW", "2000\u00b5W"]),
                                      ("crossbar.size", "256x64", ["256X64", "256 \u00d7 64"])]:
            for text in spellings:
                self.assertEqual(self.chip_value(f"{key}={text}"), self.chip_value(f"{key}={plain}"), text)
        for setting, cause in [("adc.static_power=2MW", "mega, not milli"), ("core.period=5mHz", "milli, not mega"),
                               ("local_memory.bytes=64Kb", "bits, not bytes"), ("local_memory.bytes=64kb", "case")]:
            self.refused("chip", "--set", setting, saying=cause)

    def test_slips_in_json_are_named(self):
        for text, cause in ("", "it is empty"), ('{"adc.bits": 6,}', "remove the comma"), ("[1,]", "remove the comma"):
            self.refused("chip", self.write("chip.json", text), saying=cause)

    def test_ranges(self):
        save_dense(self.folder / "dense.onnx")
        sweep = ["sweep", "dense.onnx", "--core-count", 1, "-o", "out", "--vary"]
        for key, text, values in [("local_memory.bytes", "16KiB..64KiB:x2", "16KiB 32KiB 64KiB"),
                                  ("local_memory.bytes", "512k..1MiB:256KB", "512k 768k 1024k"),
                                  ("device.read_noise", "0..0.03:0.01", "0 0.01 0.02 0.03"),
                                  ("device.read_noise", "0.1..0.3:0.1", "0.1 0.2 0.3"),
                                  ("core.period", "500MHz..1.5GHz:500MHz", "500MHz 1000MHz 1500MHz")]:
            rows = self.json(*sweep, f"{key}={text}")["rows"]
            self.assertEqual([(row[key], row["status"]) for row in rows], [(value, "ok") for value in values.split()])
        for vary, cause in [("local_memory.bytes=16..64KiB:x2", "unit on both"), ("adc.bits=4..8:0", "never grows"),
                            ("device.read_noise=0..0.03", "needs a step"), ("core.period=1ns..2GHz", "mixes")]:
            self.refused(*sweep, vary, saying=cause)

    def test_a_number_as_a_constant(self):
        x = reals(2, 3)
        nodes = [node("Cast", "rate", "real", to=1), node("Mul", "x real")]
        for shape in [], [1], [1, 1]:
            for dtype, text in (INT64, "16000"), (INT64, "1.6e4"), (1, "-0.25"):
                model = self.model(nodes, [port("x", [2, 3]), port("rate", shape, dtype)])
                self.matches(model, [x], [x * np.float32(text)], "--constant", f"rate={text}")
        for shape, text, cause in ([], "0.5", "int64"), ([3], "2", "one number does not fill it"):
            model = self.model(nodes, [port("x", [2, 3]), port("rate", shape, INT64)])
            self.not_compiled(model, "--constant", f"rate={text}", saying=cause)

    def test_inputs_and_constants_from_archives(self):
        x, z = reals(2, 3), reals(3)
        model = self.model([node("Sub", "x z")], [port("x", [2, 3]), port("z", [3])])
        np.savez(self.folder / "one.npz", x)
        np.savez_compressed(self.folder / "all.npz", z=z, x=x, other=z)
        for options in (["--input", "all.npz"], ["--input", "x=one.npz", "--input", "z=all.npz:other"],
                        ["--input", "all.npz", "--constant", "z=all.npz"]):
            self.matches(model, [], [x - z], *options)
        self.refused("run", model, "--input", "x=all.npz:y", saying="its arrays are z, x, other")
        whole = (self.folder / "one.npz").read_bytes()
        for damaged in whole[:-30], whole.replace(x.tobytes(), (x + 1).tobytes()):
            self.write("one.npz", damaged)
            self.refused("run", model, "--input", "x=one.npz", saying="one.npz")

    def test_flat_images_from_an_archive(self):
        weights, images = reals(24, 5), reals(30, 24)
        labels = (images @ weights).argmax(1)
        np.savez(self.folder / "set.npz", images=images, labels=labels)
        np.savez(self.folder / "split.npz", x_test=images, y_test=labels)
        for shape in [1, 1, 4, 6], [3, 2, 3, 4]:
            model = self.model([node("Flatten", "x", "f"), node("MatMul", "f w")], [port("x", shape)], w=weights)
            accuracy = ["accuracy", model, "--numerics", "ideal"]
            for x, y in ("set.npz", "set.npz"), ("split.npz:x_test", "split.npz:y_test"):
                self.assertEqual(self.json(*accuracy, "--images", x, "--labels", y)["ideal_accuracy"], 1)
        self.refused(*accuracy, "--images", "split.npz", saying="as in split.npz:x_test")
