"""Chips with several kinds of cores."""

import json

import numpy as np
from decoders import Decoder
from harness import ROOT
from onnx_models import ModelTest, reals
from small_models import save_cnn
from vector_files import read_numbers

DIANA = ("--target", "diana")
MIXED = ("--target", "mixed.json")
SECOND_ON_DIGITAL = ("--layer", "*", "core=analog", "--layer", "second", "core=digital")
MIXED_CHIP = {
    "preset": "reference", "core.count": 3, "crossbar": {"count": 8, "size": 32}, "cluster.cores": 2,
    "kinds": {"digital": {"core.count": 2, "crossbar": {"count": 6, "size": [16, 24], "digital": True, "cell_bits": 8},
                          "precision.weight": 6}}}


class KindsTest(ModelTest):
    searches = False  # these pin the mapper's own choice

    def setUp(self):
        super().setUp()
        save_cnn(self.folder / "cnn.onnx")
        self.write("mixed.json", MIXED_CHIP)

    def runs(self, *options, source="cnn.onnx"):
        result = self.json("run", source, "--numerics", "ideal", *options)
        self.assertTrue(result["match"])
        return result

    def mapping(self, *options):
        return {row["layer"]: row for row in self.json("compile", "cnn.onnx", "-o", "program", "--report",
                                                       *options)["mapping"]}

    def files(self, folder):
        """All but the compiler's report, which tells only of the passes that ran."""
        return {path.name: path.read_bytes() for path in (self.folder / folder).iterdir()
                if path.name != "compile.json"}


def kinds_that_multiply(result):
    return {core["kind"] for core in result["cores"] if core["matrix"]["busy_ns"] > 0}


class Describing(KindsTest):
    def test_a_printed_chip_reads_back_as_itself(self):
        for chip in ["diana"], ["mixed.json", "--set", "kind=big", "--set", "kinds.simd.crossbar.count=0"]:
            with self.subTest(chip):
                printed = self.json("chip", *chip)
                self.write("again.json", printed)
                self.assertEqual(self.json("chip", "again.json"), printed)
                self.assertEqual(self.json("chip", "again.json", "--peak"), self.json("chip", *chip, "--peak"))

    def test_a_kind_begins_as_one_core_of_the_first(self):
        chip = self.json("chip", "mixed.json", "--set", "kinds.wide.vector.width=256")
        wide = chip["kinds"]["wide"]
        self.assertEqual((chip["core"]["count"], wide["core"]["count"], wide["vector"]["width"]), (3, 1, 256))
        self.assertEqual(wide["crossbar"], chip["crossbar"])

    def test_area_peak_and_weights_add_up(self):
        both = self.json("chip", "mixed.json", "--peak")
        analog = self.json("chip", "mixed.json", "--peak", "--set", "kinds.digital.core.count=0")
        first_kind = {key: value for key, value in MIXED_CHIP.items() if key != "kinds"}
        self.write("analog.json", first_kind)
        self.write("digital.json", {"preset": first_kind, **MIXED_CHIP["kinds"]["digital"]})
        digital = self.json("chip", "digital.json", "--peak")
        self.assertEqual(analog["area_mm2"], self.json("chip", "analog.json", "--peak")["area_mm2"])
        for key in "peak_tops", "weights":
            self.assertAlmostEqual(both[key], analog[key] + digital[key])
        for part in "crossbar", "dac", "adc", "array_periphery", "vector", "local_memory":
            whole, *shares = (chip["area_by_component_mm2"][part] for chip in (both, analog, digital))
            self.assertAlmostEqual(whole, sum(shares), msg=part)

    def test_diana_has_its_published_peaks(self):
        both = self.json("chip", "diana", "--peak")
        analog = self.json("chip", "diana", "--peak", "--set", "kinds.digital.core.count=0")
        self.assertAlmostEqual(both["peak_tops_per_w"] / 600, 1, delta=0.01)
        self.assertAlmostEqual((both["peak_tops"] - analog["peak_tops"]) / 0.14, 1, delta=0.06)

    def test_impossible_kinds_are_refused(self):
        for setting, saying in (("kinds.digital.local_memory.bytes=1MiB", "state 'local_memory.bytes' for the whole"),
                                ("kinds.analog.core.count=2", "state its keys without 'kinds.analog.'"),
                                ("kinds.digital.adc.bitz=2", "adc.bits"),
                                ("kinds.digital=2", "kinds.digital.core.count"),
                                ("kinds.a*.core.count=2", "no name for a kind"),
                                ("kinds.digital.line_buffer.bytes=64", ["kinds.digital", "smaller than a window"])):
            with self.subTest(setting):
                self.refused("chip", "diana", "--set", setting, saying=saying)


class Mapping(KindsTest):
    def test_both_cores_of_diana_work(self):
        example = ROOT / "examples" / "fashion_cnn"
        result = self.runs(*DIANA, "--data", example, source=example / "model.onnx")
        self.assertEqual(kinds_that_multiply(result), {"analog", "digital"})

    def test_a_layer_takes_the_kind_that_it_is_given_with_its_widths(self):
        mapping = self.mapping(*MIXED, *SECOND_ON_DIGITAL)
        self.assertEqual({name: (row["kind"], row["weight_bits"]) for name, row in mapping.items()},
                         {"first": ("analog", 8), "second": ("digital", 6), "head": ("analog", 8)})
        self.assertLessEqual(set(mapping["second"]["cores"]), {3, 4})
        self.assertLessEqual(set(mapping["first"]["cores"]), {0, 1, 2})

    def test_the_digital_core_is_the_accurate_one(self):
        decibels = {}
        for kind in "analog", "digital":
            result = self.json("run", "cnn.onnx", *DIANA, "--layer", "*", f"core={kind}")
            self.assertEqual(kinds_that_multiply(result), {kind})
            decibels[kind] = result["chip_signal_to_error_db"]
        self.assertGreater(decibels["digital"], decibels["analog"] + 15)

    def test_the_digital_core_of_diana_alone_comes_near_its_peak(self):
        chip = self.json("chip", "diana")
        for part, keys in chip.pop("kinds")["digital"].items():
            chip[part].update(keys)
        alone = self.write("alone.json", chip)
        result = self.json("run", ROOT / "examples/fashion_cnn/model.onnx", "--target", alone, "--timing-only")
        self.assertGreater(result["tops"], 0.3 * self.json("chip", alone, "--peak")["peak_tops"])

    def test_a_vector_unit_alone_works_and_takes_no_layer(self):
        chip = (*DIANA, "--set", "kinds.simd.crossbar.count=0")
        result = self.runs(*chip, "--layer", "second", "unit=digital")
        simd, = (core for core in result["cores"] if core["kind"] == "simd")
        self.assertEqual((simd["core"], simd["crossbars"]), (2, 0))
        self.assertGreater(simd["vector"]["busy_ns"], 0)
        self.not_compiled("cnn.onnx", *chip, "--layer", "head", "core=simd", saying=["no arrays", "unit=digital"])

    def test_an_unknown_kind_is_refused(self):
        self.not_compiled("cnn.onnx", *DIANA, "--layer", "*", "core=optical", saying="choose among analog, digital")
        self.not_compiled("cnn.onnx", "--layer", "*", "core=digital", saying="choose among analog")

    def test_a_layer_that_no_kind_can_run_is_refused_with_the_remedy(self):
        narrow = (*DIANA, "--set", "crossbar.columns=2", "--set", "kinds.digital.crossbar.columns=2",
                  "--layer", "head", "weight=32")
        self.not_compiled("cnn.onnx", *narrow, saying=["'head'", "no kind of core can run it", "unit=digital"])
        self.runs(*narrow, "--layer", "head", "unit=digital")

    def test_a_full_kind_is_refused_and_each_remedy_works(self):
        full = (*MIXED, *SECOND_ON_DIGITAL, "--set", "kinds.digital.crossbar.count=1")
        self.not_compiled("cnn.onnx", *full, saying=["'digital' cores need 5", "'core.count' of 5", "--chips 3"])
        for remedy in (["--set", "kinds.digital.core.count=5"], ["--set", "kinds.digital.crossbar.rewritable=true"],
                       ["--chips", 3], ["--chips", "auto"]):
            with self.subTest(remedy):
                self.assertEqual(kinds_that_multiply(self.runs(*full, *remedy)), {"analog", "digital"})

    def test_every_chip_has_all_kinds(self):
        result = self.runs(*MIXED, *SECOND_ON_DIGITAL, "--set", "kinds.digital.crossbar.count=1", "--chips", 3)
        self.assertGreater(result["traffic"]["link_bytes"], 0)
        for core in result["cores"]:
            self.assertEqual(core["kind"], "analog" if core["core"] % 5 < 3 else "digital")

    def test_the_search_and_overlapped_samples_keep_the_kinds(self):
        for options in ["--effort", 1], ["--objective", "throughput", "--samples", 3]:
            with self.subTest(options):
                result = self.runs(*MIXED, *SECOND_ON_DIGITAL, *options)
                self.assertEqual(kinds_that_multiply(result), {"analog", "digital"})

    def test_a_decoder_generates_on_kept_and_rewritten_kinds(self):
        decoder, prompt = Decoder(), [3, 41, 7]
        np.save(self.folder / "prompt.npy", prompt)
        model = self.write("decoder.onnx", decoder.model())
        for chip in DIANA, (*MIXED, "--crossbar-count", 16, "--set", "kinds.digital.crossbar.count=64"):
            with self.subTest(chip):
                result = self.json("generate", model, "--prompt", "prompt.npy", "--tokens", 3, "--numerics", "ideal",
                                   *chip)
                self.assertEqual(result["tokens"], decoder.continuation(prompt, 3)[0])


class Files(KindsTest):
    def test_an_exported_plan_gives_the_same_program(self):
        for options in DIANA, (*MIXED, *SECOND_ON_DIGITAL):
            with self.subTest(options):
                self.pimcc("compile", "cnn.onnx", "-o", "first", "--export-plan", "plan.json", *options)
                self.pimcc("compile", "cnn.onnx", "-o", "second", "--plan", "plan.json", *options)
                self.assertEqual(self.files("second"), self.files("first"))

    def test_a_plan_may_not_move_a_layer_to_another_kind(self):
        options = (*MIXED, *SECOND_ON_DIGITAL)
        self.pimcc("compile", "cnn.onnx", "-o", "first", "--export-plan", "plan.json", *options)
        plan = json.loads((self.folder / "plan.json").read_text())
        plan["layers"][1]["cores"][0] = 0
        self.not_compiled("cnn.onnx", "--plan", self.write("plan.json", plan), *options, saying=["second", "digital"])

    def test_dumps_resume_with_their_kinds(self):
        self.pimcc("compile", "cnn.onnx", "-o", "first", "--dump-ir", "dumps", *MIXED, *SECOND_ON_DIGITAL)
        dumps = sorted(self.folder.glob("dumps/*.ir"))
        chosen = next(index for index, dump in enumerate(dumps) if dump.name.endswith("assign-widths.ir"))
        self.assertIn("core_kind 1", dumps[chosen].read_text())
        for dump in dumps[chosen:]:
            with self.subTest(dump.name):
                self.pimcc("compile", dump, "-o", "second", *MIXED)
                self.assertEqual(self.files("second"), self.files("first"))

    def test_a_program_runs_on_its_own_kinds_only(self):
        latency = self.runs(*MIXED, *SECOND_ON_DIGITAL, "-o", "program")["latency_ns"]
        self.assertEqual(self.json("sim", "program")["latency_ns"], latency)
        slower = self.json("sim", "program", "--set", "kinds.digital.crossbar.read_time=1us")
        self.assertGreater(slower["latency_ns"], latency)
        for change in ["--target", "reference"], ["--core-count", 4], ["--set", "kinds.digital.core.count=3"]:
            self.refused("sim", "program", *change, saying=["other kinds of cores", "compile it again"])
        self.refused("sim", "program", "--set", "kinds.digital.crossbar.rows=8", saying="kinds.digital.crossbar.rows=8")

    def test_a_sweep_varies_a_kind(self):
        rows = self.json("sweep", "cnn.onnx", *MIXED, "--vary", "kinds.digital.core.count=0,1,2", "--check",
                         "-o", "out")["rows"]
        self.assertEqual([row["match"] for row in rows], [True] * 3)
        self.assertLess(rows[0]["area_mm2"], rows[1]["area_mm2"])
        self.assertEqual(rows[2]["area_mm2"], self.json("chip", "mixed.json", "--peak")["area_mm2"])

    def test_the_trace_and_the_report_show_both_kinds(self):
        self.runs(*DIANA, *SECOND_ON_DIGITAL, "-o", "program", "--trace", "trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual(len({event["pid"] for event in events if event.get("cat") == "mloop"}), 2)
        self.pimcc("report", "program", "-o", "report.html")
        for kind in "analog", "digital":
            self.assertIn(f'"kind": "{kind}"', (self.folder / "report.html").read_text())

    def test_vectors_of_a_digital_kind_are_exact_products(self):
        self.pimcc("compile", "cnn.onnx", "-o", "program", *MIXED, *SECOND_ON_DIGITAL)
        self.pimcc("vectors", "program", "--data", self.data([reals(1, 4, 8, 8)]), "-o", "vectors")
        folder = self.folder / "vectors"
        groups = [group for group in json.loads((folder / "products.json").read_text()) if group["core"] >= 3]
        self.assertTrue(groups)
        for group in groups:
            inputs = read_numbers(folder, group["inputs"], group["rows"])
            weights, sums = (read_numbers(folder, group[file], group["columns"]) for file in ("weights", "sums"))
            self.assertEqual(group["weights"]["bits"], 6)
            np.testing.assert_array_equal(inputs @ weights, sums)

    def test_inspect_names_a_number_of_chips_that_fits(self):
        chip = (*DIANA, "--set", "crossbar.rewritable=false", "--set", "kinds.digital.crossbar.rewritable=false",
                *SECOND_ON_DIGITAL)
        self.assertIn("--chips 2", self.pimcc("inspect", "cnn.onnx", *chip).stdout)
        self.not_compiled("cnn.onnx", *chip, saying="does not fit")
        self.runs(*chip, "--chips", 2)
