"""report --figures, and results that plot themselves."""

import os
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pimcc
from decoders import Decoder
from harness import DATA, CliTest
from small_models import save_chain, save_cnn

matplotlib.use("agg")

NAMES = ["$x^2$ & <b>", "_first", "a→b\\n", "層\t\x01"]
COLUMN_POINTS = 3.4 * 72


class Figures(CliTest):
    searches = False  # the mapping does not matter

    def texts(self, *arguments):
        """By figure."""
        texts = {}
        for file in self.json("report", *arguments, "--figures", "figures")["figures"]:
            root = ElementTree.parse(self.folder / file).getroot()
            self.assertAlmostEqual(float(root.get("width").removesuffix("pt")), COLUMN_POINTS)
            self.assertEqual(root.findall(".//{*}image"), [], file)
            texts[os.path.basename(file).removesuffix(".svg")] = [node.text for node in root.findall(".//{*}text")]
        return texts

    def test_a_programs_charts_have_legends_and_units_and_keep_names_as_text(self):
        save_chain(self.folder / "net.onnx", NAMES, width=128)
        self.pimcc("compile", "net.onnx", "-o", "program", "--target", "mesh64", "--core-count", 4, "--crossbar-count",
                   1)
        texts = self.texts("program")
        self.assertEqual(len(texts), 11)
        for name in "critical_path", "energy_by_layer", "mesh_by_layer", "timeline":
            self.assertLessEqual({*NAMES[:3], "層  "}, set(texts[name]), name)
        self.assertLessEqual({"array", "layer"}, set(texts["critical_path"]))
        for name in set(texts) - {"mesh_by_layer"}:
            self.assertRegex("\n".join(texts[name]), r"\((.s|.J|mm²|KiB|% of the time)\)", name)
        before = (self.folder / "figures/timeline.svg").read_bytes()
        self.texts("program")
        self.assertEqual((self.folder / "figures/timeline.svg").read_bytes(), before)

    def test_many_layers_keep_a_legend_short(self):
        save_chain(self.folder / "net.onnx", [f"layer{index}" for index in range(40)])
        self.pimcc("compile", "net.onnx", "-o", "program", "--core-count", 40, "--crossbar-count", 1)
        legend = self.texts("program")["timeline"]
        self.assertEqual(sum(text.startswith("layer") for text in legend), 12)
        self.assertRegex(legend[-1], r"and \d+ more")

    def test_comparisons_generations_and_sweeps(self):
        self.write("decoder.onnx", Decoder().model())
        self.pimcc("generate", "decoder.onnx", "--timing-only", "--context", 20, "--core-count", 8, "-o", "decoder")
        self.assertLessEqual({"attention", "token, cache full"}, set(self.texts("decoder")["generation"]))
        self.assertLessEqual({"decoder", "example", "adc"},
                             set(self.texts("decoder", DATA / "example")["energy_by_component"]))
        save_cnn(self.folder / "net.onnx")
        self.pimcc("sweep", "net.onnx", "--vary", "core-count=2..31", "--samples", 1, "-o", "results")
        texts = self.texts("results")
        self.assertEqual(set(texts), {"pareto", "energy_by_component", "area_by_component", "critical_path"})
        self.assertLessEqual({"area (mm²)", "2 … 4"}, set(texts["pareto"]))

    def test_no_file_is_lost(self):
        own = self.write("figures/timeline.svg", "<svg/>")
        self.refused("report", DATA / "example", "--figures", "figures", saying="not a figure that pimcc wrote")
        own = own.rename(own.with_name("mine.svg"))
        for python in "false", "no_such_python":
            failed = self.pimcc("report", DATA / "example", "--figures", "figures", status=2,
                                env={**os.environ, "PIMCC_PYTHON": python})
            self.assertIn("install python3-matplotlib", failed.stderr)
        self.assertEqual(os.listdir(self.folder / "figures"), ["mine.svg"])
        self.texts(DATA / "example")
        self.assertEqual(own.read_text(), "<svg/>")


class InPython(CliTest):
    def setUp(self):
        super().setUp()
        self.model = self.folder / "net.onnx"
        save_cnn(self.model)
        self.addCleanup(lambda: matplotlib.pyplot.close("all"))

    def test_a_run_plots_its_own_figures(self):
        run = pimcc.run(self.model, core_count=4, effort=0)
        axes = run.plot("area_by_component")
        self.assertAlmostEqual(sum(bar.get_width() for bar in axes.patches), run.area_mm2)
        self.assertIs(run.program.plot("timeline", ax=axes), axes)
        self.assertIn(str(run.chip_signal_to_error_db), run.report().html)
        with self.assertRaisesRegex(pimcc.UserError, "no chart 'pie'.*timeline"):
            run.plot("pie")

    def test_programs_side_by_side(self):
        small, large = (pimcc.compile(self.model, core_count=count, effort=0) for count in (2, 8))
        axes = pimcc.plot({"small": small, "large": large.run()}, "area_by_component")
        self.assertEqual([label.get_text() for label in axes.get_yticklabels()], ["small", "large"])
        self.assertAlmostEqual(sum(bar.get_width() for bar in axes.patches),
                               small.run().area_mm2 + large.run().area_mm2)
        page = pimcc.report([small, large], figures=self.folder / "figures")
        self.assertIn("net on reference (2)", page.html)
        self.assertEqual(len(os.listdir(self.folder / "figures")), 4)

    def test_other_results(self):
        table = pimcc.sweep(self.model, vary={"core.count": [2, 4]}, effort=0)
        self.assertEqual(sum(len(line.get_xdata()) for line in pimcc.plot(table).lines), 2)
        scores = pimcc.accuracy(self.model, None, np.ones((2, 4, 8, 8), "f4"), core_count=4, effort=0)
        np.testing.assert_allclose([bar.get_width() for bar in scores.plot().patches], scores.layers.signal_to_error_db)
        self.assertEqual(len(pimcc.inspect(self.model).plot().patches), 3)
        advice = pimcc.advise(self.model, core_count=2, effort=0)
        self.assertEqual(len(advice.plot().patches), len(advice["changes"]))
