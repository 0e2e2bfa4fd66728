"""Exporting, editing and following plans, and widths that IR text sets."""

import json
import re

from harness import DATA, ROOT, CliTest

MODEL = DATA / "plan.ir"
CHIP = ["--target", "isaac168", "--core-count", 4, "--crossbar-count", 16, "--crossbar-size", "8x16",
        "--set", "adc.count=16"]
FASHION = ROOT / "examples" / "fashion_cnn" / "model.onnx"


class ProgramTest(CliTest):
    def files(self, folder):
        return {path.name: path.read_bytes() for path in (self.folder / folder).iterdir()}

    def read(self, name):
        return json.loads((self.folder / name).read_text())


class PlanTest(ProgramTest):
    def exported(self, *options):
        self.pimcc("compile", MODEL, "-o", "first", "--export-plan", "plan.json", *CHIP, *options)
        return self.read("plan.json")

    def edited(self, layer=None, **keys):
        plan = self.exported("--lowering", "conv=im2col:1x1", "--replicas", "conv=1")
        plan["layers"][0].update(layer or {})
        plan["layers"][0] = {key: value for key, value in plan["layers"][0].items() if value is not None}
        return self.write("edited.json", {**plan, **keys})

    def test_an_exported_plan_gives_the_same_program_with_or_without_its_options(self):
        for options in ([], ["--objective", "throughput"], ["--scheduler", "dcp", "--disable", "fusion,packing,relays"],
                        ["--lowering", "conv=kn2row", "--replicas", "conv=2"]):
            with self.subTest(options):
                plan = self.exported(*options)
                for repeated in [], options:
                    self.pimcc("compile", MODEL, "-o", "second", "--plan", "plan.json", "--export-plan", "again.json",
                               *CHIP, *repeated)
                    self.assertEqual(self.files("second"), self.files("first"))
                    self.assertEqual(self.read("again.json"), plan)

    def test_a_plan_from_before_the_pass_place_is_refined_as_usual(self):
        self.pimcc("compile", MODEL, "-o", "first", "--dump-ir", "dumps", "--effort", 0, *CHIP)
        fused, = self.folder.glob("dumps/*-fuse-tails.ir")
        self.pimcc("opt", fused, "--passes", "tile", "--export-plan", "early.json", *CHIP)
        self.assertTrue(self.read("early.json")["refine_placement"])
        self.pimcc("compile", MODEL, "-o", "second", "--plan", "early.json", *CHIP)
        self.assertEqual(self.files("second"), self.files("first"))

    def test_mapping_and_search_are_passes(self):
        self.pimcc("compile", MODEL, "-o", "graph.ir", "--stop-after", "graph", *CHIP)
        tiled = {}
        for passes, effort in ("map,tile", 0), ("map,search,tile", 1), ("search,tile", 1):
            self.pimcc("opt", "graph.ir", "--passes", passes, "-o", "tiled.ir", *CHIP)
            self.pimcc("compile", "tiled.ir", "-o", "by_passes")
            self.pimcc("compile", MODEL, "-o", "whole", "--effort", effort, *CHIP)
            tiled[passes] = self.json("sim", "by_passes")["latency_ns"]
            self.assertEqual(tiled[passes], self.json("sim", "whole")["latency_ns"], passes)
        self.assertLess(tiled["map,search,tile"], tiled["map,tile"])
        self.pimcc("opt", "graph.ir", "--passes", "map", "--export-plan", "mapped.json", *CHIP)
        self.assertEqual([entry["node"] for entry in self.read("mapped.json")["nodes"]], ["conv", "dense"])
        idle = self.pimcc("opt", "graph.ir", "--passes", "map,tile", "--effort", 2, *CHIP, status=[0, 2])
        self.assertIn("add the pass 'search'", idle.stderr)

    def test_the_scheduler_can_be_changed_on_a_plan(self):
        self.exported("--scheduler", "dcp")
        self.pimcc("compile", MODEL, "-o", "p", "--scheduler", "peft", "--plan", "plan.json", "--export-plan", "again",
                   *CHIP)
        self.assertEqual(self.read("again")["scheduler"], "peft")

    def test_an_edited_plan_is_followed(self):
        edit = {"lowering": "kn2row-y:1x1", "in_place": None, "block_filters": 2, "splits": 1, "lanes": [1, 2],
                "box": [2, 2]}
        for cores in [3, 3, 0, 3], None:
            plan = self.edited({**edit, "cores": cores})
            self.assertTrue(self.json("run", MODEL, "--plan", plan, "-o", "p", *CHIP)["match"])
            layer = self.read("p/compile.json")["mapping"][0]
            self.assertEqual((layer["lowering"], layer["parts"], layer["crossbars"]), ("kn2row-y:1x1", 4, 8))
            if cores:
                self.assertEqual(layer["cores"], [0, 3])

    def test_layers_may_come_in_any_order(self):
        plan = self.exported()
        plan["layers"].reverse()
        self.pimcc("compile", MODEL, "-o", "second", "--plan", self.write("mine.json", plan), *CHIP)
        self.assertEqual(self.files("second"), self.files("first"))

    def test_a_bad_layer_is_refused_by_name_and_cause(self):
        whole = {"block_filters": 4, "splits": 1}
        for edit, cause in (({"lowering": "winograd"}, "'winograd' is no lowering"),
                            ({"lowering": "vector"}, "only a depthwise layer"),
                            ({"lanez": [1, 1]}, "did you mean 'lanes'"),
                            ({"box": None}, "'box' is missing"),
                            ({"box": [5, 1]}, "'box' is 5, but must be from 1 to 4"),
                            ({"lowering": "im2col:1x2", "box": [1, 3]}, "a multiple of the pack"),
                            ({"tile_rows": 9}, "'tile_rows' is 9"),
                            ({"splits": 4}, "the tiles of a block"),
                            ({"copies": 0}, "'copies' is 0"),
                            ({**whole, "copies": 6}, "a part takes 18 crossbars"),
                            ({"lanes": [60, 60]}, "more parts than"),
                            ({**whole, "cores": [0, 1]}, "'cores' has 2 entries, but the layer has 1 parts"),
                            ({**whole, "cores": [4]}, "names core 4"),
                            ({**whole, "copies": 3, "lanes": [2, 1], "cores": [1, 1]}, "core 1 has only 7"),
                            ({**whole, "copies": 3, "lanes": [5, 1], "cores": None}, "no core has room")):
            with self.subTest(edit):
                self.refused("compile", MODEL, "-o", "p", "--plan", self.edited(edit), *CHIP,
                             saying=["layer 'conv'", cause])
        self.assertFalse((self.folder / "p").exists())

    def test_a_plan_for_something_else_is_refused(self):
        for layer, keys, cause in (({"layer": "cnov"}, {}, "layer 'cnov': the model has no layer"),
                                   ({}, {"layers": []}, "layer 'conv': it is listed 0 times"),
                                   ({}, {"format_version": 3}, "version 3 of the plan format"),
                                   ({}, {"format": "other"}, "this is no plan"),
                                   ({}, {"loaders": [7]}, "'loaders' names core 7"),
                                   ({}, {"buffer_bytes": 0}, "'buffer_bytes' is 0"),
                                   ({}, {"scheduler": "heft"}, "none of peft, dcp")):
            with self.subTest(cause):
                self.refused("compile", MODEL, "-o", "p", "--plan", self.edited(layer, **keys), *CHIP, saying=cause)

    def test_options_that_a_plan_would_silence_are_refused(self):
        plan = self.edited()
        for options, cause in ((["--lowering", "conv=kn2row"], "its lowering is im2col:1x1"),
                               (["--replicas", "conv=2"], "it has 1 replica,"),
                               (["--disable", "packing"], "made without --disable packing"),
                               (["--stop-after", "graph"], "comes before the plan")):
            self.refused("compile", MODEL, "-o", "p", "--plan", plan, *CHIP, *options, saying=cause)
        self.pimcc("compile", MODEL, "-o", "tiled.ir", "--stop-after", "spatial", *CHIP)
        self.refused("compile", "tiled.ir", "-o", "p", "--export-plan", "none.json", saying="already tiled")
        self.refused("sweep", MODEL, "-o", "s", "--export-plan", "none.json", saying="concern one compilation")

    def test_a_sweep_measures_again_for_another_plan(self):
        for copies in 1, 2:
            plan = self.edited({"copies": copies, "block_filters": 4, "splits": 1, "cores": None})
            result = self.json("sweep", MODEL, "-o", "sweep", "--plan", plan, "--vary", "adc.count=1,2", *CHIP)
            self.assertEqual((result["measured"], [row["status"] for row in result["rows"]]), (2, ["ok", "ok"]))


class WidthsTest(ProgramTest):
    def graph(self, pattern, bits, *options):
        """The finished graph, with another width on the lines that match."""
        self.pimcc("compile", MODEL, "-o", "graph.ir", "--stop-after", "graph", *CHIP, *options)
        lines = (self.folder / "graph.ir").read_text().splitlines()
        lines = [re.sub(r"bits \d+", f"bits {bits}", line) if re.search(pattern, line) else line for line in lines]
        return self.write("edited.ir", "\n".join(lines))

    def mapping(self, file):
        done = self.pimcc("run", file, "-o", "p", "--disable", "replication,packing,kn2row", *CHIP)
        return self.read("p/compile.json")["mapping"], done.stderr

    def test_a_layers_weights_keep_their_width_through_every_level(self):
        (plain, _), notes = self.mapping(MODEL)
        self.assertNotIn("other widths", notes)
        edited = self.graph(r"\[3, 3, 2, 4\]", 16)
        (wide, dense), notes = self.mapping(edited)
        self.assertIn("gives 1 values other widths", notes)
        self.assertEqual((wide["weight_bits"], dense["weight_bits"]), (16, 8))
        self.assertEqual(wide["crossbars"], 2 * plain["crossbars"])
        self.pimcc("compile", edited, "-o", "core.ir", "--stop-after", "core", *CHIP)
        self.assertIn("weight_bits=16", (self.folder / "core.ir").read_text())
        self.pimcc("compile", "core.ir", "-o", "resumed")
        self.assertIn("mbiw=16", self.pimcc("disasm", "resumed").stdout)

    def test_values_of_different_sizes_meet(self):
        (conv, dense), _ = self.mapping(self.graph("%5 = encode", 16))
        self.assertEqual((conv["input_bits"], dense["input_bits"]), (8, 16))

    def test_widths_that_cannot_be_kept_are_refused(self):
        self.refused("compile", self.graph("%5 = encode", 40), "-o", "p", *CHIP, saying=["layer 'conv'", "at most 32"])
        for bits in 4, 40:
            self.refused("compile", self.graph("= relu", bits), "-o", "p", *CHIP, saying=[f"%4 has {bits}", "16 or 32"])
        self.refused("compile", self.graph(r"\[4, 3\] bits", 32), "-o", "p", "--target", "isaac168",
                     "--crossbar-size", 8, saying=["layer 'dense'", "holds no weight as wide"])
        plain = ["--timing-rules", "pimsim"]  # where no conversion can change a width inside a task
        self.refused("opt", self.graph("= relu", 4, *plain), "--passes", "tile", *CHIP, *plain, saying="is fused into")
        self.pimcc("compile", FASHION, "-o", "fashion.ir", "--stop-after", "graph", *plain)
        moved = self.write("moved.ir", (self.folder / "fashion.ir").read_text().replace("bits 8", "bits 4", 1))
        self.refused("compile", moved, "-o", "p", *plain, saying="give both the same width")
        quantized = (ROOT / "tests" / "golden" / "expand_quantization.ir").read_text()
        raw = self.write("raw.ir", re.sub(r"(input : \w+\[.*?\])", r"\1 bits 4", quantized))
        self.refused("compile", raw, "-o", "p", saying="--stop-after graph")
