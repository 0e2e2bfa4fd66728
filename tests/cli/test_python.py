"""The Python package, beside the command. ctest puts build/python on the path."""

import html
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import pimcc
from decoders import Decoder
from harness import ROOT, CliTest
from onnx_models import ModelTest, node, port, reals
from small_models import save_dense

FASHION = ROOT / "examples/fashion_cnn"


class Package(CliTest):
    searches = False  # the calls beside the commands have effort 0

    def setUp(self):
        super().setUp()
        self.file = self.folder / "dense.onnx"
        self.weights = save_dense(self.file, name="<b>dense")
        self.chip = pimcc.Chip("mesh64", {"adc.bits": 6, "core": {"count": 4}})
        self.flags = ["--target", "mesh64", "--set", "adc.bits=6", "--core-count", 4]

    def test_a_program_gives_the_commands_figures(self):
        x = reals(4, 200)
        np.save(self.folder / "x.npy", x)
        program = pimcc.compile(onnx.load(self.file), self.chip, objective="latency", effort=0)
        result = program.run({"x": np.asfortranarray(x.astype("f8"))})
        np.testing.assert_allclose(result.outputs["y"], x @ self.weights, atol=1e-4)
        self.pimcc("compile", self.file, "-o", "made", *self.flags)
        self.assertEqual(dict(result), self.json("sim", "made", "--input", "x.npy"))
        self.assertEqual(result.layers.set_index("name").mvmuls["<b>dense"], 8)
        program.save(self.folder / "saved")
        self.assertEqual(self.json("sim", "saved"), dict(pimcc.load(self.folder / "made").run()))
        self.assertEqual(program.run(x, set={"adc.count": 8}).latency_ns,
                         self.json("sim", "made", "--set", "adc.count=8")["latency_ns"])

    def test_scales_survive_saving_and_loading(self):
        x, weak = reals(4, 200), reals(24, 200) / 2
        program = pimcc.compile(self.file, effort=0, calibrate=weak)
        program.save(self.folder / "saved")
        pimcc.load(self.folder / "saved").save(self.folder / "again")
        wanted = pimcc.run(self.file, inputs=x, effort=0, calibrate=weak)
        self.assertGreater(wanted.saturated_values, 20)
        for result in program.run(x, numerics="both"), pimcc.load(self.folder / "again").run(x, numerics="both"):
            for key in "chip_signal_to_error_db", "saturated_values":
                self.assertEqual(result[key], wanted[key])

    def test_run_inspect_accuracy_and_protect_equal_their_commands(self):
        images = reals(24, 200)
        labels = (images @ self.weights).argmax(1)
        np.save(self.folder / "x.npy", images)
        np.save(self.folder / "y.npy", labels)
        data = ["--images", "x.npy", "--labels", "y.npy"]
        self.assertEqual(dict(pimcc.run(self.file, self.chip, effort=0, layer={"*": {"weight": 4}})),
                         self.json("run", self.file, *self.flags, "--layer", "*", "weight=4"))
        self.assertEqual(dict(pimcc.inspect(self.file, self.chip, shape={"x": (2, 200)})),
                         self.json("inspect", self.file, *self.flags, "--shape", "x=2x200"))
        scores = pimcc.accuracy(pimcc.compile(self.file, self.chip, effort=0), images=images, labels=list(labels))
        self.assertEqual(dict(scores), self.json("accuracy", self.file, *self.flags, *data))
        found = pimcc.protect(self.file, self.chip, {"x": images}, labels, max_loss=0.3, effort=0)
        self.assertEqual(dict(found), self.json("protect", self.file, *self.flags, *data, "--max-loss", 0.3))
        self.assertEqual(pimcc.run(self.file, self.chip, layers=found.layers, effort=0).energy_pj, found.energy_pj)

    def test_accuracy_takes_targets_and_a_threshold(self):
        images = reals(24, 200)
        outputs = images @ self.weights
        result = pimcc.accuracy(self.file, self.chip, images, targets=outputs + 0.5, effort=0)
        self.assertAlmostEqual(result.ideal_error, 0.5, 4)
        result = pimcc.accuracy(self.file, self.chip, images, outputs > -0.25, threshold=-0.25, effort=0)
        self.assertEqual((result.threshold, result.ideal_accuracy), (-0.25, 1))

    def test_generation(self):
        decoder = Decoder()
        first = pimcc.generate(self.write("decoder.onnx", decoder.model()), self.chip, [1, 2, 3], 4, effort=0)
        tokens, logits = decoder.continuation([1, 2, 3], 4)
        self.assertEqual(first.tokens.tolist(), tokens)
        np.testing.assert_allclose(first.last_logits, logits, atol=1e-3)
        again = pimcc.generate(first.program, prompt=np.array([5, 6]), tokens=3)
        self.assertEqual(again.tokens.tolist(), decoder.continuation([5, 6], 3)[0])
        self.assertIn('"first_token_ns"', again.report().html)

    def test_chips(self):
        self.assertEqual(self.chip.to_dict(), self.json("chip", *self.flags))
        self.assertEqual(dict(self.chip.peak()), self.json("chip", "--peak", *self.flags))
        self.assertEqual((self.chip.replace({"adc.bits": 4})["adc.bits"], self.chip["adc.bits"]), (4, 6))
        self.chip.save(self.folder / "chip.json")
        self.assertEqual(pimcc.Chip(self.folder / "chip.json"), self.chip)
        self.assertEqual(pimcc.Chip({"preset": "mesh64", "adc": {"bits": 6}, "core.count": 4}), self.chip)

    def test_a_sweep_is_a_frame(self):
        table = pimcc.sweep(self.file, self.chip, {"crossbar-count": np.array([1, 2]), "core.count": "1..2"}, effort=0)
        rows = self.json("sweep", self.file, *self.flags, "--vary", "crossbar-count=1,2", "--vary", "core.count=1..2",
                         "-o", "results")["rows"]
        self.assertEqual(table["core.count"].tolist(), [1, 2, 1, 2])
        self.assertEqual(table.latency_ns.fillna(0).tolist(), [row.get("latency_ns", 0) for row in rows])
        self.assertEqual(table.status[0], "refused")
        self.assertIn('"refused"', pimcc.report(table).html)
        found = pimcc.sweep(self.file, self.chip, {"adc.count": [1, 2, 4]}, minimize="latency_ns",
                            require="area_mm2<=20", effort=0)
        self.assertEqual(found.attrs["best"]["adc.count"], 4)

    def test_a_notebook_gets_the_report_and_users_text_stays_text(self):
        result = pimcc.run(self.file, self.chip, effort=0)
        self.assertIn(html.escape(result.report().html), result._repr_html_())
        result.report(title="mine").save(self.folder / "page.html")
        self.assertIn('"title": "mine"', (self.folder / "page.html").read_text())
        shown = pimcc.inspect(self.file)._repr_html_()
        self.assertIn("&lt;b&gt;dense", shown)
        self.assertNotIn("<b>", shown)

    def test_wrong_input(self):
        program = pimcc.compile(self.file, self.chip, effort=0)
        for action, saying in [(lambda: pimcc.Chip("mesh64", {"adc.bit": 6}), "did you mean 'adc.bits'"),
                               (lambda: pimcc.compile(self.folder / "absent.onnx"), "absent.onnx"),
                               (lambda: pimcc.compile(self.file, objectve="energy"), "did you mean 'objective'"),
                               (lambda: pimcc.compile(object()), "export it to ONNX"),
                               (lambda: pimcc.compile(onnx.ModelProto()), "model"),
                               (lambda: pimcc.compile(self.file, 64), "a chip is"),
                               (lambda: pimcc.compile(self.file, threads=0), "'threads'"),
                               (lambda: program.run({"z": reals(4, 200)}), "no input 'z'"),
                               (lambda: program.run(reals(3, 200)), "3x200"),
                               (lambda: program.run({"x": [None]}), "array of numbers"),
                               (lambda: pimcc.sweep(self.file, vary={"target": [self.chip]}), "save chips"),
                               (lambda: pimcc.sweep(self.file, vary={"adc.bits": []}), "empty"),
                               (lambda: pimcc.report(3), "a report is of")]:
            with self.subTest(saying), self.assertRaisesRegex(pimcc.UserError, saying):
                action()

    def test_warnings_point_at_the_caller(self):
        with self.assertWarnsRegex(pimcc.PimccWarning, "not modelled") as caught:
            pimcc.sweep(self.file, self.chip, {"core.rob_size": [1, 2]}, effort=0)
        self.assertEqual(caught.filename, __file__)

    def test_it_carries_the_command_and_its_credits(self):
        done = subprocess.run([sys.executable, "-m", "pimcc", "--version"], capture_output=True, text=True)
        self.assertEqual(done.stdout, f"pimcc {pimcc.__version__}\n")
        self.assertIn("CREDITS.md", os.listdir(os.path.dirname(pimcc.__file__)))


class LongCalls(ModelTest):
    def test_ctrl_c_stops_a_sweep_while_other_threads_run_and_it_resumes(self):
        """The signal comes from another Python thread, which could not run if the call held the GIL."""
        has_begun = threading.Event()

        def interrupt():
            has_begun.wait()
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        options = dict(output=self.folder / "results", effort=0)
        with self.assertRaises(KeyboardInterrupt):
            pimcc.sweep(FASHION / "model.onnx", vary={"core.count": "16..1000"}, **options,
                        progress=lambda activity, fraction: fraction > 0 and has_begun.set())
        self.assertLess(len(os.listdir(self.folder / "results/rows")), 900)
        self.assertEqual(pimcc.sweep(FASHION / "model.onnx", vary={"core.count": [16]}, **options).attrs["reused"], 1)

    def test_an_error_in_the_progress_function_stops_a_long_stream(self):
        self.model([node("MatMul", "x w")], [port("x", [500, 64])], w=reals(64, 8))

        def stop(activity, fraction):
            raise LookupError(activity)

        with self.assertRaisesRegex(LookupError, "simulating"):
            pimcc.compile(self.folder / "model.onnx", effort=0).run(samples=1_000_000, progress=stop)
