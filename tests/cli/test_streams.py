"""What each optional part of a chip saves, and what it costs."""

import json

from onnx_models import ModelTest, node, port, reals
from small_models import save_cnn

CHIP = ("--target", "reference", "--core-count", 4, "--crossbar-count", 2)
REWRITTEN = ("--core-count=1", "--crossbar-count=1", "--crossbar-size=32", "--set", "crossbar.rewritable=true")


def settings(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


class PartsTest(ModelTest):
    searches = False  # two mappings should differ only by the part

    def setUp(self):
        super().setUp()
        save_cnn(self.folder / "model.onnx", side=12)

    def runs(self, *options, chip=CHIP):
        result = self.json("run", "model.onnx", "--numerics", "ideal", *chip, *options)
        self.assertTrue(result["match"])
        return result

    def with_and_without(self, present, absent, *options, chip=CHIP):
        """The results of two runs, of which the first has a part and so more area."""
        having, lacking = (self.runs(*options, *settings(setting), chip=chip) for setting in (present, absent))
        self.assertGreater(having["area_mm2"], lacking["area_mm2"])
        return having, lacking


class Streams(PartsTest):
    def test_a_line_buffer_reads_each_pixel_once(self):
        having, lacking = self.with_and_without("line_buffer.bytes=32KiB", "line_buffer.bytes=0")
        self.assertLess(having["traffic"]["local_bytes"], lacking["traffic"]["local_bytes"])

    def test_an_accumulator_turns_products_into_loops(self):
        having, lacking = self.with_and_without("accumulator.bytes=16KiB", "accumulator.bytes=0")
        self.assertLess(having["stored_instructions"], lacking["stored_instructions"] / 2)

    def test_a_last_block_may_have_fewer_tiles_than_splits(self):
        self.model([node("Conv", "x w", group=3)], [port("x", [1, 48, 4, 4])], w=reals(6, 16, 1, 1))
        self.runs("--disable", "packing,replication", "--export-plan", "plan.json")
        plan = json.loads((self.folder / "plan.json").read_text())
        plan["layers"][0].update(tile_rows=16, block_filters=4, splits=2, cores=[])
        self.write("plan.json", plan)
        self.assertEqual(self.runs("--plan", "plan.json")["crossbars_used"], 3)

    def test_each_stage_keeps_values_out_of_the_local_memory(self):
        for stage in "scale", "add", "activate", "pool":
            with self.subTest(stage):
                having, lacking = self.with_and_without(f"stages.{stage}=true", f"stages.{stage}=false")
                self.assertLess(having["traffic"]["local_bytes"], lacking["traffic"]["local_bytes"])

    def test_a_duplex_core_waits_less(self):
        having, lacking = self.with_and_without("core.duplex=true", "core.duplex=false",
                                                *settings("network.bus_width=1"))
        self.assertLess(having["latency_ns"], lacking["latency_ns"])

    def test_a_multicast_crosses_a_link_once(self):
        self.model([node("Relu", "x", "a"), node("MatMul", "a v", "b"), node("MatMul", "b w")], [port("x", [4, 16])],
                   v=reals(16, 128), w=reals(128, 300))
        having, lacking = self.with_and_without("network.multicast=true", "network.multicast=false",
                                                chip=("--core-count", 7, "--crossbar-count", 1))
        self.assertLess(having["energy_by_component_pj"]["network"], lacking["energy_by_component_pj"]["network"])

    def test_a_second_set_is_written_while_the_first_computes(self):
        having, lacking = self.with_and_without("crossbar.second_set=true", "crossbar.second_set=false", chip=REWRITTEN)
        self.assertLess(having["latency_ns"], lacking["latency_ns"])
        self.assertEqual(having["cell_writes"], lacking["cell_writes"])

    def test_unused_banks_take_no_time(self):
        for key in "crossbar.bank_rows", "crossbar.bank_columns":
            with self.subTest(key):
                having, lacking = self.with_and_without(f"{key}=16", f"{key}=0", "--disable", "packing",
                                                        *settings("dac.count=16"))
                self.assertLess(having["latency_ns"], 0.75 * lacking["latency_ns"])

    def test_instructions_take_area_and_energy(self):
        having, _ = self.with_and_without("core.instruction_bytes=128KiB", "core.instruction_bytes=0")
        self.assertGreater(having["energy_by_component_pj"]["instructions"], 0)
        self.assertGreater(self.runs(*settings("core.instruction_bytes=100"))["energy_pj"], having["energy_pj"])

    def test_stored_instructions_follow_the_model_and_not_its_pixels(self):
        def stored(side, *options):
            save_cnn(self.folder / "model.onnx", side)
            return self.json("run", "model.onnx", "--timing-only", *CHIP, *options)["stored_instructions"]

        self.assertLess(stored(52), 3 * stored(16))
        no_loops = settings("core.loops=false")
        self.assertGreater(stored(52, *no_loops), 6 * stored(16, *no_loops))


class Memories(PartsTest):
    def test_weights_wait_in_a_memory_on_the_chip(self):
        for memory, other in ("cluster_memory", "shared_memory"), ("shared_memory", "cluster_memory"):
            with self.subTest(memory):
                having, lacking = self.with_and_without(f"{memory}.bytes=1MiB", f"{memory}.bytes=0",
                                                        *settings(f"{other}.bytes=0"), chip=REWRITTEN)
                self.assertGreater(having["traffic"]["shared_bytes"], 0)
                self.assertEqual(lacking["traffic"]["shared_bytes"], 0)
                self.assertLess(*(run["energy_by_component_pj"]["global_memory"] for run in (having, lacking)))

    def test_the_banks_of_a_memory_work_at_once(self):
        one, four = (self.runs(*settings("local_memory.width=4", f"local_memory.banks={banks}")) for banks in (1, 4))
        self.assertLess(four["latency_ns"], one["latency_ns"])

    def test_resident_data_is_not_charged(self):
        plain = self.runs(chip=REWRITTEN)
        io, weights = (self.runs(option, chip=REWRITTEN) for option in ("--resident-io", "--resident-weights"))
        for result, component in (io, "global_memory"), (weights, "crossbar_write"):
            self.assertGreater(plain["energy_by_component_pj"][component], 0)
            self.assertEqual(result["energy_by_component_pj"][component], 0)
            self.assertEqual(result["area_mm2"], plain["area_mm2"])
        self.assertLess(weights["latency_ns"], plain["latency_ns"])


class Refusals(PartsTest):
    def test_a_chip_that_cannot_work_is_refused_and_the_remedies_work(self):
        for fault, saying, remedies in (
                ("cluster.cores=0", ["no core reaches the 'cluster_memory'", "give 'cluster.cores'"],
                 ["cluster.cores=3", "cluster_memory.bytes=0"]),
                ("line_buffer.bytes=127", ["smaller than a window, the 128 bytes", "raise 'line_buffer.bytes'"],
                 ["line_buffer.bytes=128"]),
                ("accumulator.bytes=127", ["does not hold the 128 bytes", "raise 'accumulator.bytes'"],
                 ["accumulator.bytes=128"])):
            with self.subTest(fault):
                self.not_compiled("model.onnx", *CHIP, *settings(fault), saying=saying)
                for remedy in remedies:
                    self.runs(*settings(fault, remedy))
