"""Models whose files give only the shapes of their weights."""

import csv

import numpy as np
from onnx import TensorProto
from onnx_models import ModelTest, node, port, reals

NODES = [node("Conv", "x w b", "c", pads=[1] * 4), node("BatchNormalization", "c s t m v", "n"), node("Relu", "n", "r"),
         node("Conv", "r d", "e", group=8), node("Flatten", "e", "f"), node("Gemm", "f g", "h", transB=1),
         node("Gemm", "h k", "i", transB=1), node("Gemm", "i k", "j", transB=1), node("Div", "j q")]
SHAPES = dict(w=(8, 3, 3, 3), b=(8,), s=(8,), t=(8,), m=(8,), v=(8,), d=(8, 1, 3, 3), g=(20, 128), k=(20, 20), q=(20,))


def absent(name, shape, location=None):
    tensor = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT)
    if location:
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)
    return tensor


class WeightlessTest(ModelTest):
    searches = False  # it would take too long

    def network(self, file, weights):
        return self.model(NODES, [port("x", [1, 3, 6, 6])], file=file,
                          **{name: weights(name, shape) for name, shape in SHAPES.items()})

    def weightless(self):
        return self.network("model.onnx", lambda name, shape: absent(name, shape, "gone.bin"))

    def test_it_takes_the_time_of_its_twin(self):
        generator = np.random.default_rng(0)
        twin = self.network("twin.onnx", lambda _, shape: generator.uniform(1, 2, shape).astype("f4"))
        expected = self.json("run", twin, "--timing-only")
        self.assertNotIn("weights_missing", expected)
        for model, reason in (self.weightless(), "'gone.bin' is missing"), (self.network("e.onnx", absent), "no data"):
            result = self.json("run", model, "--timing-only")
            self.assertTrue(result["weights_missing"])
            for key in "latency_ns", "energy_pj", "crossbars_used", "instructions":
                self.assertEqual(result[key], expected[key], key)
            for command in ["inspect"], ["compile", "-o", "p"], ["run", "--timing-only"]:
                done = self.pimcc(*command, model)
                self.assertIn(reason, done.stderr)
                self.assertIn("weights are missing", done.stdout)

    def test_programs_and_ir_remember_it(self):
        self.pimcc("compile", self.weightless(), "-o", "p", "--dump-ir", "dumps")
        latency = self.json("sim", "p")["latency_ns"]
        self.assertIn("has no weights", self.pimcc("sim", "p").stderr)
        self.pimcc("report", "p", "-o", "page.html")
        for dump in (self.folder / "dumps").iterdir():
            self.assertEqual(self.json("run", dump, "--timing-only")["latency_ns"], latency)
            self.refused("run", dump, saying="weights are missing")

    def test_sweeps_mark_their_rows(self):
        self.pimcc("sweep", self.weightless(), "-o", "s", "--vary", "core-count=2,4")
        with open(self.folder / "s" / "results.csv") as file:
            rows = [(row["status"], row["weights_missing"]) for row in csv.DictReader(file)]
        self.assertEqual(rows, [("ok", "true")] * 2)

    def test_values_and_accuracy_are_refused(self):
        model, data = self.weightless(), self.data([reals(1, 3, 6, 6)])
        images = ["--images", "data/input_0.npy"]
        self.pimcc("compile", model, "-o", "p")
        for command in (["run", model], ["run", model, "--data", data], ["sim", "p", "--data", data],
                        ["accuracy", model, *images], ["accuracy", "p", *images],
                        ["sweep", model, "-o", "s", "--check"], ["sweep", model, "-o", "s", *images]):
            self.refused(*command, saying=["error: the model's weights are missing", "--timing-only"])

    def test_a_table_of_a_thousand_million_elements_is_never_allocated(self):
        model = self.model([node("Gather", "table x", "r"), node("MatMul", "r w")], [port("x", [2], TensorProto.INT64)],
                           table=absent("table", [1 << 20, 512]), w=absent("w", [512, 8]))
        self.pimcc("compile", model, "-o", "p")
        self.assertLess(sum(path.stat().st_size for path in (self.folder / "p").glob("*.bin")), 1000)

    def test_what_the_compiler_must_know_cannot_be_missing(self):
        shape = absent("s", [2], "gone.bin")
        shape.data_type = TensorProto.INT64
        self.not_compiled(self.model([node("Reshape", "x s")], s=shape), saying=["only its shape", "'gone.bin'"])

    def test_missing_weights_can_be_supplied(self):
        x, w = reals(2, 3), reals(3, 4)
        np.save(self.folder / "w.npy", w)
        self.matches(self.model([node("MatMul", "x w")], w=absent("w", [3, 4])), [x], [x @ w], "--constant", "w=w.npy")

    def test_inputs_can_be_named_as_weights(self):
        x, w = reals(2, 3), reals(3, 4)
        model = self.model([node("MatMul", "x w")], [port("x", [2, 3]), port("w", [3, 4])])
        self.assertIn("give --weights w", self.pimcc("run", model).stderr)
        self.assertEqual(self.json("run", model)["crossbars_used"], 0)
        self.assertGreater(self.json("run", model, "--weights", "w", "--timing-only")["crossbars_used"], 0)
        self.assertNotIn("give --weights", self.matches(model, [x, w], [x @ w], "--weights", "w").stderr)
        self.not_compiled(model, "--weights", "v", saying="--weights names 'v'")
        convolution = self.model([node("Conv", "x w")], [port("x", [1, 2, 4, 4]), port("w", [2, 2, 3, 3])])
        self.not_compiled(convolution, saying="--weights w")
        self.pimcc("compile", convolution, "-o", "p", "--weights", "w")
