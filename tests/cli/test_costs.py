"""What `pimcc chip --explain` says, the notes on doubtful chips, and the bit that signed inputs save."""

import json

import numpy as np
from harness import DATA
from onnx_models import ModelTest, node, port, reals

SIGNED = ("--target", "mesh256", "--core-count", 1, "--set", "dac.signed_inputs=true")


class Costs(ModelTest):
    searches = False

    def test_the_reference_chip_is_frozen(self):
        """Users publish its figures. A new key may join it, with the value that leaves those as they are."""
        chip = self.json("chip", "reference")
        for part, keys in json.loads((DATA / "reference_chip.json").read_text()).items():
            for key, value in keys.items() if isinstance(keys, dict) else []:
                now = chip[part][key]
                self.assertTrue(now == value or np.isclose(now, value, rtol=1e-9, atol=0), f"{part}.{key} is {now}")

    def test_a_file_names_its_own_sources(self):
        chip = self.write("own.json", {"technology.node": 22, "adc.energy": "0.9pJ", "sources": {"adc.*": "table 2"}})
        costs = self.json("chip", chip, "--set", "technology.node=11", "--explain")["costs"]
        adc = next(cost for cost in costs if cost["key"] == "adc.energy")
        self.assertEqual((adc["stated"], adc["source"]), (0.9, "table 2"))
        self.assertAlmostEqual(adc["value"], 0.45)
        self.assertIn("source: table 2", self.pimcc("chip", chip, "--explain").stdout)

    def test_a_doubtful_cost_gets_a_note(self):
        def notes(*options):
            return self.pimcc("chip", *options, "-o", self.folder / "chip.json").stderr

        self.assertRegex(notes("--set", "adc.energy=1nJ"), "'adc.energy' is 1e\\+03 pJ, far above")
        self.assertRegex(notes(self.write("own.json", {"global_memory.bit_energy": "4fJ"})), "read_energy.*far below")
        self.assertRegex(notes("--set", "adc.dynamic_power=2W"), "far above")
        self.assertEqual(notes("--set", "adc.energy=2pJ"), "")

    def test_a_chip_beyond_a_reticle_gets_a_note(self):
        self.assertIn("beyond a reticle", self.pimcc("chip", "--core-count", 2000, "--peak").stderr)
        self.assertEqual(self.pimcc("chip", "--chips", 8, "--peak").stderr, "")

    def run_product(self, first, *options):
        nodes = [node(first, "x", "a"), node("MatMul", "a w")]
        model = self.model(nodes, [port("x", [64, 32])], w=reals(32, 8))
        np.save(self.folder / "x.npy", np.abs(reals(64, 32)))
        return self.json("run", model, "--input", f"x={self.folder / 'x.npy'}", *options,
                         "--set", "precision.activation=4", "--set", "precision.partial_sum=16",
                         "--set", "device.lossless_adc=true")

    def test_only_inputs_with_a_sign_save_a_bit_and_they_lose_it(self):
        def compared(first):
            signed, plain = self.run_product(first, *SIGNED), self.run_product(first, *SIGNED[:4])
            return (signed["energy_by_component_pj"]["adc"] / plain["energy_by_component_pj"]["adc"],
                    plain["chip_signal_to_error_db"] - signed["chip_signal_to_error_db"])

        self.assertEqual(compared("Relu"), (1, 0))
        share, lost_db = compared("Identity")
        self.assertAlmostEqual(share, 3 / 4)
        self.assertAlmostEqual(lost_db, 20 * np.log10(15 / 7), delta=1.5)
