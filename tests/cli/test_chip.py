"""pimcc chip, and the chip options that all commands share."""

from harness import DATA
from onnx_models import ModelTest, node, port, reals


class Chip(ModelTest):
    def test_options_override_the_target(self):
        chip = self.json("chip", "--target", "isaac168", "--core-count", 32, "--crossbar-count", 7, "--crossbar-size",
                         "64x32", "--set", "local_memory.bytes=64KiB", "--timing-rules", "pimsim")
        self.assertEqual((chip["core"]["count"], chip["network"]["rows"], chip["network"]["columns"]), (32, 4, 8))
        self.assertEqual([chip["crossbar"][key] for key in ("count", "rows", "columns")], [7, 64, 32])
        self.assertEqual(chip["local_memory"]["bytes"], 65536)
        self.assertEqual(set(chip["rules"].values()), {False})

    def test_the_order_of_settings_does_not_matter(self):
        settings = [("adc.cycles", 7), ("adc.bits", 4), ("scaling.adc_energy_per_bit", 3), ("crossbar.rows", 64),
                    ("crossbar.size", 256), ("rules.load_reply", "true"), ("timing_rules", "pimsim"),
                    ("network.bit_energy", 0.5), ("network.bus_width", 16), ("chips", 2), ("core.count", 6)]
        chips = []
        for order in settings, settings[::-1]:
            options = [f"--set={key}={value}" for key, value in order]
            chips.append(self.json("chip", "mesh64", *options))
            self.write("mine.json", {"preset": "mesh64", "name": "mesh64", **dict(order)})
            chips.append(self.json("chip", "mine.json"))
        self.assertEqual(chips[1:], chips[:1] * 3)
        chip = chips[0]
        self.assertEqual((chip["crossbar"]["rows"], chip["crossbar"]["columns"]), (64, 256))
        self.assertEqual((chip["adc"]["cycles"], chip["network"]["flit_energy"]), (7, 0.5 * 8 * 16))
        self.assertEqual([rule for rule, holds in chip["rules"].items() if holds], ["load_reply"])

    def test_a_chip_times_the_same_in_both_formats(self):
        changes = ["--target", "mesh64", "--core-count", 6, "--set", "adc.bits=4",
                   "--set", "scaler.time=0", "--set", "vector.function_steps=1"]  # as pimsim-nn's chips have them
        self.pimcc("chip", *changes, "-o", "native.json")
        self.pimcc("chip", *changes, "--format", "pimsim", "-o", "deep/pimsim.json")
        for rules in "strict", "pimsim":
            results = [self.json("sim", DATA / "example", *target, "--timing-rules", rules)
                       for target in (changes, ["--target", "native.json"], ["--target", "deep/pimsim.json"])]
            self.assertEqual(len({result["latency_ns"] for result in results}), 1)
        self.assertAlmostEqual(results[2]["energy_pj"], results[0]["energy_pj"], places=3)
        self.assertEqual(self.json("sim", DATA / "example", "--target", "deep/pimsim.json")["timing_rules"], "pimsim")

    def test_a_fraction_of_a_cycle_is_lost_in_pimsims_format(self):
        export = ["chip", "mesh64", "--set", "adc.bits=5", "--format", "pimsim", "-o", "pimsim.json"]
        self.assertIn("adc.cycles", self.pimcc(*export).stderr)
        self.assertNotIn("adc.cycles", self.pimcc(*export, "--timing-rules", "pimsim").stderr)

    def test_the_parts_that_pimsims_format_lacks_get_a_warning(self):
        def warning(*chip):
            return self.pimcc("chip", *chip, "--format", "pimsim", "-o", "pimsim.json").stderr

        self.assertEqual(warning("mesh64", "--set", "stages.energy=3", "--set", "shared_memory.latency=3"), "")
        for setting in ("core.loops=1 core.duplex=1 core.instruction_bytes=64 core.instruction_energy=1 "
                        "line_buffer.bytes=4096 accumulator.bytes=4096 stages.scale=1 stages.add=1 stages.activate=1 "
                        "stages.pool=1 stages.chaining=1 shared_memory.bytes=4096 local_memory.banks=2 "
                        "local_memory.latency=2 "
                        "global_memory.banks=2 global_memory.latency=2 network.multicast=1 resident.io=1 "
                        "resident.weights=1 crossbar.bank_rows=16 crossbar.bank_columns=16").split():
            self.assertIn(f"no place for {setting.split('=')[0]},", warning("mesh64", "--set", setting))
        for preset, key in (("reference", "cluster_memory.bytes"), ("systolic", "crossbar.systolic"),
                            ("systolic", "crossbar.second_set"), ("diana", "kinds")):
            self.assertIn(key, warning(preset, "--core-count", 4))

    def test_loops_are_not_written_in_pimsims_format(self):
        self.model([node("Conv", "x k")], [port("x", [1, 2, 6, 6])], k=reals(4, 2, 3, 3))
        compile_it = ["compile", "model.onnx", "--effort", 0, "--core-count", 2, "-o", "program"]
        export = ["disasm", "program", "--pimsim", "single.gz"]
        self.pimcc(*compile_it)
        self.refused(*export, saying=["no loops", "--timing-rules pimsim"])
        self.assertFalse((self.folder / "single.gz").exists())
        self.pimcc(*compile_it, "--timing-rules", "pimsim")
        self.assertEqual(self.pimcc(*export).stderr, "")
        self.assertGreater(self.json("sim", "single.gz", "--core-count", 2)["latency_ns"], 0)

    def test_errors_name_the_file_and_the_key(self):
        self.write("my chip.json", '\ufeff// mine\r\n{"preset": "mesh64", "adc": {"bist": 6}}\r\n')
        self.refused("chip", "my chip.json", saying=["my chip.json", "did you mean 'adc.bits'"])
