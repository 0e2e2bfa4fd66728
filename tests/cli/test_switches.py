"""The switches kn2row and message-packing do what docs/mapping.md says."""

import re

from onnx_models import ModelTest, node, port, reals

GATHERING = {"im2col", "rows"}


class SwitchTest(ModelTest):
    def lowering(self, model, *options):
        report = self.json("compile", model, "-o", "program", "--report", *options)
        return report["mapping"][0]["lowering"].split(":")[0]

    def test_without_kn2row_only_gathering_lowerings_are_chosen(self):
        model = self.model([node("Conv", "x w", pads=[1] * 4)], [port("x", [1, 128, 16, 16])], w=reals(8, 128, 3, 3))
        chip = ["--target", "mesh64", "--core-count", 4]
        self.assertRegex(self.lowering(model, *chip), "^kn2row")
        self.assertIn(self.lowering(model, *chip, "--disable", "kn2row"), GATHERING)

    def sent_sizes(self, model, *options):
        """The bytes of each message for the second layer, in a program whose outputs match."""
        options = ["--target", "mesh64", "--core-count", 2, "--crossbar-count", 1, "--effort", 0, *options]
        self.assertTrue(self.json("run", model, *options)["match"])
        file = self.json("compile", model, "-o", "ir", "--stop-after", "core", *options)["file"]
        text = (self.folder / file).read_text()
        layer = re.findall(r'^layer "(.*?)"', text, re.MULTILINE).index("second")
        return [int(size) for size in re.findall(rf"send .* len=(\d+) .*layer={layer}$", text, re.MULTILINE)]

    def test_without_message_packing_each_range_is_a_message(self):
        # Each product fills a core. The second reads the first 8 elements of each of the first one's 4 rows.
        nodes = [node("MatMul", "x w", "rows"), node("Reshape", "rows shape", "image"),
                 node("Conv", "image v", name="second", strides=[1, 128])]
        model = self.model(nodes, [port("x", [4, 128])], w=reals(128, 128), v=reals(128, 1, 4, 8), shape=[1, 1, 4, 128])
        self.assertEqual(self.sent_sizes(model, "--disable", "pipelining"), [32])
        self.assertEqual(self.sent_sizes(model, "--disable", "pipelining,message-packing"), [8] * 4)
