"""Models as exporters write them, and what is said about those that cannot be imported."""

import os
import pickle

import numpy as np
from harness import DATA
from onnx import AttributeProto, TensorProto, helper
from onnx_models import FLOAT, INT64, ModelTest, graph, node, port, reals

X = reals(2, 3)


def external(name, shape, location, **keys):
    tensor = TensorProto(name=name, dims=shape, data_type=FLOAT, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **keys}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def function(name, nodes, attributes=()):
    return helper.make_function("local", name, ["a"], ["b"], nodes, [helper.make_opsetid("", 17)], attributes)


class FormsTest(ModelTest):
    def test_nodes_out_of_order_and_unsupported_nodes_that_no_output_needs(self):
        nodes = [node("Neg", "t"), node("Det", "x", "unused"), node("Relu", "x", "t")]
        self.matches(self.model(nodes), [X], [-np.maximum(X, 0)])

    def test_functions_nest_and_take_attributes(self):
        leaky = node("LeakyRelu", "a", "b")
        leaky.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
        outer = function("Twice",
                         [node("Leak", "a", "t", domain="local", slope=0.5),
                          node("Leak", "t", "b", domain="local")])
        model = self.model([node("Twice", "x", domain="local")],
                           functions=[outer, function("Leak", [leaky], ["slope"])])
        self.matches(model, [X], [np.where(X < 0, X * 0.005, X)])

    def test_if_takes_the_branch_that_a_shape_decides(self):
        branches = dict(then_branch=graph([node("Add", "t t", "z")], outputs="z"),
                        else_branch=graph([node("Det", "x", "z")], outputs="z"))
        nodes = [
            node("Relu", "x", "t"),
            node("Size", "x", "n"),
            node("Equal", "n six", "c"),
            node("If", "c", **branches)
        ]
        self.matches(self.model(nodes, six=6), [X], [2 * np.maximum(X, 0)])

    def test_a_loop_is_unrolled(self):
        body = graph([node("MatMul", "h w", "next")],
                     [port("i", [], INT64), port("go", []), port("h", [2, 3])], "go next h")
        w = reals(3, 3)
        model = self.model([node("Loop", "n - x", "y all", body=body)], outputs="y all", n=2, w=w)
        self.matches(model, [X], [X @ w @ w, np.stack([X, X @ w])])

    def test_the_steps_of_a_recurrent_layer_share_their_crossbars(self):
        def crossbars(steps):
            model = self.model([node("LSTM", "x w r")], [port("x", [steps, 1, 4])], w=reals(1, 20, 4),
                               r=reals(1, 20, 5))
            return self.json("inspect", model)["smallest_chip"]["crossbars"]
        self.assertEqual(crossbars(3), crossbars(30))

    def test_float16_throughout(self):
        x, w = X.astype(np.float16), reals(3, 4).astype(np.float16)
        model = self.model([node("MatMul", "x w")], [port("x", [2, 3], TensorProto.FLOAT16)], w=w)
        self.matches(model, [x], [np.float32(x) @ np.float32(w)], "-o", "program")
        self.assertEqual(self.json("inspect", model)["outputs"][0]["dtype"], "float16")

    def test_four_bit_weights_and_levels(self):
        w = TensorProto(name="w", dims=[3], data_type=22, raw_data=bytes([0x8F, 0x07]))
        zero = TensorProto(name="zero", data_type=22, raw_data=bytes([0]))
        nodes = [node("DequantizeLinear", "w s"), node("QuantizeLinear", "x s zero", "q")]
        model = self.model(nodes, outputs="y q", opset=21, w=w, zero=zero, s=np.float32(0.0625))
        self.matches(model, [X], [np.float32([-1, -8, 7]) / 16, np.clip(np.round(X * 16), -8, 7)])

    def test_external_data_at_an_offset_under_an_awkward_path(self):
        w = reals(3, 2)
        self.write("mes modèles/weights/w 1.bin", b"pad" + w.tobytes() + b"more")
        model = self.model([node("MatMul", "x w")], file="mes modèles/m 1.onnx",
                           w=external("w", [3, 2], "weights/w 1.bin", offset=3, length=24))
        self.matches(model, [X], [X @ w])

    def test_a_model_and_its_data_linked_from_one_store(self):
        self.write("store/b", X.tobytes())
        self.model([node("Add", "x w")], file="store/a", w=external("w", [2, 3], "w.bin"))
        (self.folder / "snapshot").mkdir()
        os.symlink("../store/a", self.folder / "snapshot/model.onnx")
        os.symlink("../store/b", self.folder / "snapshot/w.bin")
        self.matches("snapshot/model.onnx", [X], [X + X])

    def test_one_shape_settles_a_symbol_for_every_input(self):
        model = self.model([node("Add", "a b")], [port("a", ["n", "length"]), port("b", ["n", "length"])])
        self.assertEqual(self.json("inspect", model, "--shape", "a=2x7")["outputs"][0]["shape"], [2, 7])

    def test_a_lone_batch_symbol_is_one(self):
        model = self.model([node("Add", "x state")], [port("x", ["batch", 3]), port("state", [1, "batch", 3])])
        self.assertIn("taking 1x3", self.pimcc("compile", model, "-o", "program").stderr)

    def test_the_transposes_of_an_nhwc_graph_cancel(self):
        def conv(x, y):
            return [node("Transpose", x, x + "1", perm=[0, 3, 1, 2]), node("Conv", x + "1 w", x + "2"),
                    node("Transpose", x + "2", y, perm=[0, 2, 3, 1])]
        model = self.model(conv("x", "t") + [node("Relu", "t", "u")] + conv("u", "y"), [port("x", [1, 6, 5, 3])],
                           w=reals(3, 3, 2, 2))
        self.assertNotIn("= transpose", self.pimcc("opt", model, "--passes", "channels-last").stdout)

    def test_an_initializer_among_the_inputs_can_be_bound_anew(self):
        model = self.model([node("Add", "x w")], [port("w", [3]), port("x", [2, 3])], w=reals(3))
        self.matches(model, [X], [X + reals(3)])
        np.save(self.folder / "w.npy", np.ones(3))
        self.matches(model, [X], [X + 1], "--constant", "w=w.npy")


class RefusalsTest(ModelTest):
    def test_every_problem_is_listed_at_once_and_the_suggested_cut_works(self):
        nodes = [
            node("Relu", "x", "t"),
            node("NonZero", "t", "a", name="where"),
            node("Det", "a", "b", name="det"),
            node("Fused", "b", "c", name="mine", domain="com.example"),
            node("Relu", "t", "d", name="odd", slope=1),
            node("NonMaxSuppression", "c d", name="nms")
        ]
        model = self.model(nodes)
        self.not_compiled(model, saying=[
            "model.onnx: 5 nodes", "'where' (NonZero): the shape of its result depends on the data",
            "'det' (Det): the operator is not supported", "'mine' (com.example.Fused): the custom domain 'com.example'",
            "'odd' (Relu): the attribute 'slope' is not supported", "'nms' (NonMaxSuppression)", "with --cut 't'"])
        self.assertTrue(self.json("run", model, "--cut", "t")["match"])
        self.not_compiled(model, "--cut", "tt", saying="--cut names 'tt'")

    def test_faulty_nodes(self):
        image = dict(image=reals(1, 2, 4, 4), w=reals(2, 2, 3, 3))
        for nodes, constants, message in [
            ([node("Relu", "x x")], {}, "2 inputs, but takes at most 1"),
            ([node("Add", "x")], {}, "input 1 is missing"),
            ([node("Add", "x nowhere")], {}, "nothing defines the tensor 'nowhere'"),
            ([node("Relu", "x"), node("Neg", "x")], {}, "'y' is computed twice"),
            ([node("Add", "x c")], dict(c=reals(4)), "2x3 and 4 do not broadcast"),
            ([node("Softmax", "x", axis=1.5)], {}, "'axis' has the wrong type"),
            ([node("Concat", "x x")], {}, "'axis' is missing"),
            ([node("Pad", "x c", mode="mirror")], dict(c=[0] * 4), "mode 'mirror' is not supported"),
            ([node("Pad", "x c")], dict(c=[0, 1]), "2 pads for 2 axes"),
            ([node("Pad", "x c")], dict(c=[-3, 0, 0, 0]), "removes more than"),
            ([node("Reshape", "x c")], dict(c=[4, -1]), "cannot be reshaped"),
            ([node("Squeeze", "x c")], dict(c=[0]), "not of size 1"),
            ([node("Unsqueeze", "x c")], dict(c=[3]), "has no axis 3"),
            ([node("Split", "x c", "y z")], dict(c=[1, 0]), "do not split"),
            ([node("Slice", "x c c c c")], dict(c=[0]), "a step is 0"),
            ([node("Tile", "x c")], dict(c=[2]), "1 repeats for 2 axes"),
            ([node("Gather", "x c")], dict(c=[2]), "index 2 is outside"),
            ([node("MatMul", "x x")], {}, "2x3 cannot be multiplied by 2x3"),
            ([node("Einsum", "x", equation="ijk->i")], {}, "does not suit the shape"),
            ([node("Div", "c c")], dict(c=[0]), "divides 0 by 0"),
            ([node("Range", "c c c")], dict(c=0), "over the limit"),
            ([node("TopK", "x c", "y z")], dict(c=[4]), "k is 4"),
            ([node("SplitToSequence", "x", "s"), node("Relu", "s")], {}, "is a sequence, but must be a tensor"),
            ([node("SplitToSequence", "x", "s"), node("SequenceAt", "s c")], dict(c=2), "outside a sequence of 2"),
            ([node("SplitToSequence", "x")], {}, "the output 'y' is not a tensor"),
            ([node("SequenceLength", "x")], {}, "is a tensor, but must be a sequence"),
            ([node("Cast", "x", to=TensorProto.STRING)], {}, "element type STRING"),
            ([node("Dropout", "x - c")], dict(c=True), "training mode"),
            ([node("LpPool", "image", "z y", kernel_shape=[2, 2])], image, "output 1 ('y') is not supported"),
            ([node("MaxPool", "image", kernel_shape=[5, 5])], image, "does not fit a padded input"),
            ([node("Conv", "image w", strides=[1])], image, "'strides' has 1 entries"),
            ([node("Conv", "image w", dilations=[0, 1])], image, "'dilations' holds 0"),
            ([node("Conv", "image w", kernel_shape=[1, 1])], image, "'kernel_shape' differs"),
            ([node("Conv", "image w x")], image, "6 biases for 2 channels"),
            ([node("ConvTranspose", "image w", pads=[3] * 4)], image, "leaves no output"),
            ([node("GroupNormalization", "image w w", num_groups=3)], image, "do not divide into 3 groups"),
            ([node("Resize", "image - c", coordinate_transformation_mode="align_corners")],
             dict(c=np.float32([1, 1, 0.6, 0.6]), **image), "is ambiguous"),
            ([node("ReduceMax", "x", "c"), node("Tile", "x c")], {}, "repeats, which the model computes from its data"),
        ]:
            with self.subTest(message):
                self.not_compiled(self.model(nodes, **constants), saying=["model.onnx", message])

    def test_inputs(self):
        model = self.model([node("Reshape", "x s")], [port("x", ["n", 3, "height"]), port("s", [1], INT64)])
        np.save(self.folder / "half.npy", np.float32([0.5]))
        self.not_compiled(model, saying=["'x'", "no value for 'height'", "--shape x=1x3x"])
        self.not_compiled(model, "--shape", "x=1x3x2", saying=["must know its shape", "--constant s=FILE"])
        self.not_compiled(model, "--shape", "x=1x3", saying="give 3 dimensions")
        self.not_compiled(model, "--shape", "x=1x-3x2", saying="--shape")
        self.not_compiled(model, "--shape", "image=1", saying="the model's inputs are: x, s")
        self.not_compiled(model, "--constant", "s=half.npy", saying="its element 0 is 0.5")
        self.not_compiled(self.model([node("Relu", "x")], [port("x", None)]), saying="has no shape")
        sequence = helper.make_tensor_sequence_value_info("x", FLOAT, [1])
        self.not_compiled(self.model([node("Identity", "x")], [sequence]), saying="it is a sequence")
        self.not_compiled(self.model([], outputs=""), saying="has no outputs")

    def test_external_data(self):
        self.write("outside.bin", X.tobytes())
        self.write("m/short.bin", X.tobytes()[:5])
        self.write("m/lfs.bin", "version https://git-lfs.github.com/spec/v1\n")
        os.symlink("../outside.bin", self.folder / "m/link.bin")
        for location, message in [("../outside.bin", "outside the model's folder"), ("link.bin", "outside the model's"),
                                  (self.folder / "outside.bin", "outside the model's"),
                                  ("short.bin", "is cut short"), ("lfs.bin", "git lfs pull")]:
            with self.subTest(str(location)):
                w = external("w", [2, 3], location, offset=0 if location != "lfs.bin" else 100, length=24)
                self.not_compiled(self.model([node("Add", "x w")], file="m/model.onnx", w=w),
                                  saying=[str(location), message])

    def test_other_kinds_of_file_are_named(self):
        whole = (DATA / "cases" / "conv_asymmetric" / "model.onnx").read_bytes()
        for content, kind in [("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
                              (b"PK\x03\x04\x00\x00archive/data.pkl", "PyTorch checkpoint"),
                              (pickle.dumps({}, protocol=2), "PyTorch checkpoint"),
                              ("\ufeff\n\n<!DOCTYPE html>\n<html>", "web page"), ('{"a": 1}', "JSON file"),
                              (b"\x1c\0\0\0TFL3", "TensorFlow Lite"), ("", "empty file"),
                              (whole[:len(whole) // 2], "damaged or cut short")]:
            with self.subTest(kind):
                self.not_compiled(self.write("given.onnx", content), saying=["given.onnx", kind])
        self.not_compiled("absent.onnx", saying="absent.onnx")

    def test_limits(self):
        million = [10 ** 6] * 2
        self.not_compiled(self.model([node("Relu", "x")], [port("x", million)]), saying=["'x'", "over the limit"])
        self.not_compiled(self.model([node("ConstantOfShape", "s")], s=million), saying="over the limit")
        for dims, message in (million, "over the limit"), ([2 ** 30], "the file is damaged"):
            w = TensorProto(name="w", dims=dims, data_type=FLOAT, raw_data=bytes(4))
            self.not_compiled(self.model([node("Add", "x w")], w=w), saying=["initializer 'w'", message])
        self.not_compiled(self.model([node("Add", "x t", name="a"), node("Relu", "y", "t", name="b")]), saying="cycle")
        endless = function("Again", [node("Again", "a", "b", domain="local")])
        self.not_compiled(self.model([node("Again", "x", domain="local")], functions=[endless]), saying="nest deeper")
