"""Sums that flow from core to core, resident inputs, and the cores without arrays, on `hermes64`."""

from onnx_models import ModelTest, node, port, reals

CYCLE_NS = 2.5
STAGE_CYCLES = 11
PATH_CYCLES = 2  # between neighbours
ACCESS_BYTES = 64


class Hermes(ModelTest):
    searches = False

    def runs(self, *settings, cores=64):
        result = self.json("run", "model.onnx", "--target", "hermes64", "--resident-io", "--numerics", "ideal",
                           "--core-count", cores, *(f"--set={setting}" for setting in settings))
        self.assertTrue(result["match"])
        return result

    def layer(self, rows, columns, *settings, **options):
        self.model([node("Gemm", "x w b", "sums"), node("Relu", "sums")], [port("x", [1, rows])],
                   w=reals(rows, columns), b=reals(columns))
        return self.runs(*settings, **options)

    def cycles(self, *layer):
        return self.layer(*layer)["latency_ns"] / CYCLE_NS

    def test_the_published_layer(self):
        for cores in 8, 64:
            for phases, ns, pj in (1, 1131, 0.97e6), (4, 1518, 1.51e6):
                with self.subTest(cores=cores, phases=phases):
                    result = self.layer(2016, 224, f"crossbar.phases={phases}", cores=cores)
                    self.assertAlmostEqual(result["latency_ns"] / ns, 1, delta=0.15)
                    self.assertAlmostEqual(result["energy_pj"] / pj, 1, delta=0.15)

    def test_a_further_core_costs_a_path_a_write_and_a_stage(self):
        columns = 2 * ACCESS_BYTES
        self.assertEqual(self.cycles(3 * 256, columns) - self.cycles(2 * 256, columns), PATH_CYCLES + 2 + STAGE_CYCLES)

    def test_a_further_column_costs_one_cycle_in_a_whole_chain(self):
        self.assertEqual(self.cycles(4 * 256, 128) - self.cycles(4 * 256, 112), 16)

    def test_a_slower_link_sets_the_pace_once(self):
        # A sum of 16 bits takes two flits, and twice the accesses where the loop and the two recvs write it.
        wide, narrow = (self.cycles(3 * 256, 128, f"precision.partial_sum={bits}") for bits in (16, 8))
        self.assertEqual(wide - narrow, 128 + 3 * 2)

    def test_without_chaining_each_message_takes_its_whole_time(self):
        having, lacking = (self.layer(4 * 256, 128, f"stages.chaining={value}") for value in ("true", "false"))
        self.assertGreater(lacking["latency_ns"] - having["latency_ns"], 3 * 128 * CYCLE_NS)
        self.assertGreater(having["area_mm2"], lacking["area_mm2"])

    def test_a_wider_feed_takes_fewer_cycles_and_more_area(self):
        wide, narrow = (self.layer(256, 128, f"stages.feed_width={width}") for width in (64, 4))
        self.assertEqual(narrow["latency_ns"] - wide["latency_ns"], (256 / 4 - 256 / 64) * CYCLE_NS)
        self.assertGreater(wide["area_mm2"], narrow["area_mm2"])

    def test_resident_inputs_are_not_encoded_and_outputs_do_not_travel(self):
        self.model([node("MatMul", "x w")], [port("x", [1, 256])], w=reals(256, 512))
        result = self.runs("stages.energy=1")
        self.assertEqual(result["traffic"]["messages"], 0)
        self.assertAlmostEqual(result["energy_by_component_pj"]["vector"], 512)  # each sum is decoded

    def test_arithmetic_goes_to_the_kind_that_is_quicker_at_it(self):
        self.model([node("Exp", "x")], [port("x", [1, 64])])
        for width, kind in (1, "lstm"), (256, "analog"):
            for scheduler in "peft", "dcp":
                with self.subTest(width=width, scheduler=scheduler):
                    result = self.json("run", "model.onnx", "--target", "hermes64", "--resident-io", "--timing-only",
                                       "--set", f"vector.width={width}", "--scheduler", scheduler)
                    self.assertEqual({core["kind"] for core in result["cores"]}, {kind})
