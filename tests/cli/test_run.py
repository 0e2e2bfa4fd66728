"""`pimcc run` and `pimcc inspect`."""

import numpy as np
from harness import DATA, ROOT
from onnx import numpy_helper
from onnx_models import INT64, ModelTest, node, port, reals

FASHION = ROOT / "examples" / "fashion_cnn"
X, W = reals(2, 3), reals(3, 4)


class RunTest(ModelTest):
    def product(self, **options):
        return self.model([node("MatMul", "x w", name="product")], w=W, **options)

    def test_a_trained_model_matches_and_reports_both_halves(self):
        result = self.json("run", FASHION / "model.onnx", "--data", FASHION, "-o", "program")
        self.assertTrue(result["match"])
        self.assertEqual(result["checked_against"], "expected outputs")
        for key in "cores_used", "crossbars_used", "peak_local_bytes", "predicted_latency_ns", "energy_pj":
            self.assertGreater(result[key], 0, key)
        self.assertEqual(self.json("sim", "program", "--data", FASHION)["latency_ns"], result["latency_ns"])

    def test_a_trained_model_on_tiny_crossbars(self):
        for bits in 8, 16:
            result = self.json("run", FASHION / "model.onnx", "--data", FASHION, "--target", "mesh256", "--no-timing",
                               "--core-count", 2, "--crossbar-size", 8, "--crossbar-count", 450,
                               "--set", f"precision.partial_sum={bits}")
            self.assertTrue(result["match"])

    def test_without_data_it_draws_seeded_inputs_and_evaluates(self):
        outputs = []
        for index, seed in enumerate([1, 1, 2]):
            done = self.pimcc("run", self.product(), "--seed", seed, "--output-dir", index)
            self.assertIn("match pimcc's own evaluation", done.stdout)
            self.assertIn("drew random values for 'x'", done.stderr)
            outputs.append(np.load(self.folder / str(index) / "output_0.npy").tolist())
        self.assertEqual(outputs[0], outputs[1])
        self.assertNotEqual(outputs[0], outputs[2])

    def test_each_sample_of_a_stream_has_its_own_input_and_is_checked(self):
        model = self.model([node("MatMul", "x w")], inputs=[port("x", [1, 512])], w=reals(512, 64))
        self.assertTrue(self.json("run", model, "--samples", 3)["match"])
        # Zeros give an exact result, and drawn values round otherwise than the evaluator does.
        np.save(self.folder / "zeros.npy", np.zeros((1, 512), np.float32))
        exactly = ["run", model, "--input", "x=zeros.npy", "--rtol", 0, "--atol", 0]
        self.assertTrue(self.json(*exactly)["match"])
        done = self.pimcc(*exactly, "--samples", 3, status=1)
        self.assertIn("(in sample 1)", done.stdout + done.stderr)

    def test_a_gathered_table_outlives_its_readers_in_a_stream(self):
        model = self.model([node("Gather", "x i", "rows"), node("MatMul", "rows w")],
                           inputs=[port("x", [32, 64]), port("i", [16], INT64)], w=reals(64, 8))
        for bits in 8, 16:
            result = self.json("run", model, "--samples", 3, "--target", "mesh64", "--set", "local_memory.bytes=4KiB",
                               "--set", f"precision.activation={bits}", "--set", "precision.partial_sum=16")
            self.assertTrue(result["match"])

    def test_a_mismatch_names_the_output_the_index_and_both_values(self):
        wrong = X @ W
        wrong[1, 2] = 100
        done = self.pimcc("run", self.product(), "--data", self.data([X], [wrong]), status=1)
        for part in "'y'", "[1, 2]", "expected 100", "--find-wrong-layer":
            self.assertIn(part, done.stderr)
        self.assertIsNone(
            self.json("run", self.product(), "--data", "data", "--find-wrong-layer", status=1)["first_wrong_layer"])

    def test_with_no_tolerance_the_first_sum_is_the_first_wrong_layer(self):
        model = self.model([node("Relu", "x", "t"), node("MatMul", "t w", "u", name="product"), node("Neg", "u")],
                           [port("x", [4, 300])], w=reals(300, 20))
        result = self.json("run", model, "--rtol", 0, "--atol", 0, "--find-wrong-layer", status=1)
        self.assertEqual(result["first_wrong_layer"], "product")
        self.refused("run", model, "--find-wrong-layer", "--timing-only", saying="needs values")

    def test_data_gives_shapes_and_binds_only_what_must_be_known(self):
        model = self.model([node("Reshape", "x s", "t"), node("MatMul", "t w")],
                           [port("x", ["n", "m"]), port("s", [2], INT64), port("w", [3, 4])])
        done = self.matches(model, [X.reshape(1, 6), np.int64([2, 3]), W], [X @ W])
        self.assertEqual([line.split("'")[1] for line in done.stderr.splitlines() if "bound as a constant" in line],
                         ["s"])
        self.refused("run", model, "--data", "data", "--shape", "x=2x3", saying="its file holds 1x6")

    def test_named_inputs_in_either_format(self):
        name = "entrée/0 a=b"
        model = self.model([product_of(name)], [port(name, [2, 3]), port("w", [3, 4])])
        self.write("x.pb", numpy_helper.from_array(X).SerializeToString())
        np.save(self.folder / "w.npy", np.asfortranarray(W.astype(">f8")))
        self.pimcc("run", model, "--input", f"{name}=x.pb", "--input", "w=w.npy", "--shape", f"{name}=2x3",
                   "--output-dir", "out")
        np.testing.assert_allclose(np.load(self.folder / "out/output_0.npy"), X @ W, rtol=1e-5)
        self.refused("run", model, "--input", f"w={self.write('text.pb', 'hello')}",
                     saying=["text.pb", "not an ONNX tensor"])

    def test_expected_outputs_need_their_inputs(self):
        self.refused("run", self.product(), "--data", self.data([], [X @ W]), saying="no input_0 for the input 'x'")

    def test_ir_text_of_every_level_runs(self):
        self.pimcc("compile", self.product(), "-o", "program", "--dump-ir", "dumps")
        dumps = sorted((self.folder / "dumps").iterdir())
        for dump in dumps[0], dumps[-3], dumps[-1]:
            self.matches(dump, [X], [X @ W])
            self.refused("run", dump, "--shape", "x=1x3", saying="apply to ONNX models")
        self.assertEqual(self.json("run", dumps[-1])["checked_against"], "nothing")
        self.refused("inspect", dumps[-1], saying="past the graph level")
        self.assertEqual(self.json("inspect", dumps[0])["macs"], 24)

    def test_an_index_out_of_range_is_an_error(self):
        for op in "Gather", "GatherElements":
            model = self.model([node(op, "x i", axis=1)], [port("x", [2, 3]), port("i", [1, 1], INT64)])
            self.pimcc("run", model, "--data", self.data([X, np.int64([[3]])], [X[:1, :1]]), status=2)

    def test_random_indices_that_do_not_suit_the_model_are_blamed(self):
        nodes = [node("Add", "i c", "j"), node("Gather", "x j")]
        model = self.model(nodes, [port("x", [2, 3]), port("i", [1], INT64)], c=2)
        self.refused("run", model, saying=["outside a table", "--input"])


def product_of(name):
    product = node("MatMul", "x w")
    product.input[0] = name
    return product


class InspectTest(ModelTest):
    def test_weights_and_macs_by_layer(self):
        nodes = [node("Conv", "x w", "t", name="conv", group=2), node("Shape", "t", "s"), node("Reshape", "t s", "u"),
                 node("MatMul", "u u", name="square")]
        result = self.json("inspect", self.model(nodes, [port("x", [1, 4, 7, 7])], w=reals(6, 2, 3, 3)))
        self.assertEqual([(layer["name"], layer["shapes"], layer["weights"], layer["macs"])
                          for layer in result["layers"]], [("conv", [[1, 6, 5, 5]], 108, 108 * 25),
                                                           ("square", [[1, 6, 5, 5]], 0, 6 * 125)])
        self.assertEqual(result["operators"], {"Conv": 1, "MatMul": 1, "Reshape": 1, "Shape": 1})

    def test_the_smallest_chip_fits_and_one_core_fewer_does_not(self):
        model = DATA / "cases" / "conv_asymmetric" / "model.onnx"
        chip = ["--target", "mesh256", "--crossbar-size", 4, "--crossbar-count", 2]
        cores = self.json("inspect", model, *chip)["smallest_chip"]["cores"]
        self.assertTrue(self.json("run", model, *chip, "--core-count", cores)["match"])
        self.refused("run", model, *chip, "--core-count", cores - 1, saying=str(cores))
        self.assertFalse(self.json("inspect", model, *chip, "--core-count", cores - 1)["fits"])

    def test_everything_unsupported_beside_what_comes_before_it(self):
        nodes = [
            node("MatMul", "x w", "t"),
            node("Det", "t", "u", name="a"),
            node("Relu", "u", "v"),
            node("Det", "v", name="b")
        ]
        result = self.json("inspect", self.model(nodes, w=W))
        self.assertEqual([entry["name"] for entry in result["unsupported"]], ["a", "b"])
        self.assertEqual((result["supported"], result["macs"]), (False, 24))
        self.refused("inspect", saying="needs a model")
