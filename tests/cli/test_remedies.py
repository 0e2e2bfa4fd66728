"""What a refusal suggests has to work."""

import re
import shlex

import numpy as np
from onnx_models import INT64, ModelTest, graph, node, port, reals


class RemedyTest(ModelTest):
    def remedy(self, model, flag, *options):
        """The options that the refusal ends with, as a shell would split them."""
        message = self.pimcc("compile", model, "-o", "p", *options, status=2).stderr
        return shlex.split(re.search(f"{flag} .*$", message.splitlines()[-1])[0])

    def outputs(self, model, *options):
        return [output["name"] for output in self.json("inspect", model, *options)["outputs"]]

    def test_one_refusal_names_the_stray_attributes_of_all_nodes(self):
        x, w = reals(2, 3), reals(3, 3)
        model = self.model([node("Gemm", "x w", "t", act_size=8, weight_size=4, transB=1),
                            node("Relu", "t", core=2)], w=w)
        remedy = self.remedy(model, "--ignore-attributes")
        self.assertEqual(remedy[1], "act_size,core,weight_size")
        self.matches(model, [x], [np.maximum(x @ w.T, 0)], *remedy)
        self.not_compiled(model, "--ignore-attributes", "core", saying="'act_size', 'weight_size' are not supported")
        # One that the operator does have still counts.
        self.matches(model, [x], [np.maximum(x @ w.T, 0)], *remedy, "--ignore-attributes", "transB")

    def test_a_cut_keeps_every_output_that_needs_no_sampling(self):
        nodes = [node("MatMul", "x w", "it's"), node("RandomNormalLike", "it's", "noise"), node("Tanh", "x", "state"),
                 node("Add", "it's noise", "drawn"), node("Relu", "it's", "steady")]
        model = self.model(nodes, outputs="drawn steady state", w=reals(3, 4))
        remedy = self.remedy(model, "--cut")
        self.assertEqual(self.outputs(model, *remedy), ["steady", "state", "it's"])
        self.assertTrue(self.json("run", model, *remedy)["match"])

    def test_no_cut_is_suggested_that_loses_all_weights_or_everything(self):
        for nodes in ([node("Relu", "x", "r"), node("Det", "r", "d"), node("Mul", "d w")], [node("Det", "x")]):
            message = self.pimcc("compile", self.model(nodes, w=reals(3, 4)), "-o", "p", status=2).stderr
            self.assertIn("(Det)", message)
            self.assertNotIn("--cut", message)

    def test_suggested_shapes_have_been_tried(self):
        def branch(stride):
            return graph([node("Conv", "x w", "z", strides=[stride])], outputs="z")

        signal = self.model([node("Equal", "rate usual", "same"),
                             node("If", "same", then_branch=branch(1), else_branch=branch(2))],
                            [port("x", [1, 1, "samples"]), port("rate", [], INT64)],
                            usual=np.int64(16000), w=reals(2, 1, 300), file="signal.onnx")
        shape = self.remedy(signal, "--shape")
        self.not_compiled(signal, *shape, saying="--constant rate=NUMBER")
        np.save(self.folder / "rate.npy", np.int64(40000))
        self.pimcc("run", signal, *shape, "--constant", "rate=rate.npy")

        def flattened(rows):
            return self.model([node("Flatten", "x", "f"), node("MatMul", "f w", "t"), node("Add", "t other")],
                              [port("x", ["n", 1, "h", "w"]), port("other", [1, 1, "k"])], w=reals(rows, 1))

        self.assertEqual(self.remedy(flattened(784), "--shape"), ["--shape", "x=1x1x28x28", "--shape", "other=1x1x28"])
        self.not_compiled(flattened(35), saying=["--shape x=1x1xNxN", "for each N"])

    def test_a_larger_chip_is_suggested_only_if_nothing_else_stands_in_the_way(self):
        chip = ["--target", "isaac168", "--core-count", 2, "--crossbar-count", 8, "--crossbar-size", 16]
        for side in 4, 2000:
            model = self.model([node("Conv", "x w")], [port("x", [1, 32, side, side])], w=reals(32, 32, 3, 3))
            if side == 4:
                remedy = self.remedy(model, "--core-count", *chip)
                self.pimcc("compile", model, "-o", "p", *chip[:2], *chip[4:], *remedy)
                self.not_compiled(model, *chip, "--replicas", "Conv_0=2", saying=["but then", "--replicas"])
            else:
                self.not_compiled(model, *chip, saying=["cores would hold them, but then", "over the limit"])
