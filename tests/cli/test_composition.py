"""A plan's choices combine: overlap with stages, phases, state, tables and attention, and a node's cores and lag."""
import json
import re

import numpy as np
from onnx_models import ModelTest, node, port, reals

CHIP = ["--target", "mesh64", "--core-count", 4, "--disable", "replication"]
REWRITABLE = ["--set", "crossbar.rewritable=true", "--set", "crossbar.write_time=2ns"]
WIDTH = 24
X = port("x", [8, WIDTH])


def product(source, index, result=None):
    return node("MatMul", f"{source} w{index}", result or f"h{index}", name=f"m{index}")


class PlannedTest(ModelTest):
    def prepare(self, nodes, inputs=(X,), outputs="y", options=()):
        """Leaves self.plan with the layers on the cores in turn, and one sample in flight."""
        weights = {f"w{i}": np.roll(reals(WIDTH, WIDTH), i) / 5 for i in range(4)}
        self.arguments = [self.model(nodes, list(inputs), outputs, **weights), *CHIP, *options]
        self.pimcc("compile", *self.arguments, "-o", "program", "--effort", 0, "--export-plan", "plan.json")
        self.plan = json.loads((self.folder / "plan.json").read_text())
        for core, layer in enumerate(self.plan["layers"]):
            layer["cores"] = [core] * len(layer["cores"])

    def prepare_chain(self, *options):
        self.prepare([product("x", 0), product("h0", 1), node("Concat", "h1 h1", "c", axis=0),
                      node("Tanh", "c", "s", name="tanh"), product("s", 2), product("h2", 3, "p"),
                      node("Relu", "p", name="fused")], options=options)

    def planned(self, nodes=(), **changes):
        entries = [{"node": name, **entry} for name, entry in dict(nodes).items()]
        return [*self.arguments, "--plan", self.write("changed.json", {**self.plan, "nodes": entries, **changes})]

    def stream(self, samples=12, **changes):
        """The checked run's figures, with the program's samples in flight and the notes on the plan."""
        done = self.pimcc("run", *self.planned(**changes), "--samples", samples, "-o", "program", "--json")
        result = json.loads(done.stdout)
        self.assertTrue(result["match"])
        report = json.loads((self.folder / "program" / "compile.json").read_text())
        notes = [line for line in done.stderr.splitlines() if "plan" in line or "node" in line]
        return {**result, "samples_in_flight": report["samples_in_flight"], "notes": notes}


class OverlapCombinesTest(PlannedTest):
    def overlaps(self, **changes):
        """Streams shorter and longer than the pipeline are right, and faster than without overlap."""
        alone = self.stream(**changes)
        self.stream(2, samples_in_flight=8, **changes)
        overlapped = self.stream(samples_in_flight=8, **changes)
        self.assertEqual((alone["samples_in_flight"], overlapped["notes"]), (1, []))
        self.assertGreater(overlapped["samples_in_flight"], 2)
        self.assertLess(overlapped["interval_ns"], 0.9 * alone["interval_ns"])
        return overlapped

    def prepare_around(self, middle, inputs=(), outputs="y", options=()):
        """`middle` makes m from h1. A skip connection keeps the cores from running ahead without overlap."""
        nodes = [product("x", 0), product("h0", 1), *middle, product("m", 2), product("h2", 3), node("Add", "h3 h0")]
        self.prepare(nodes, [X, *inputs], outputs, options)

    def test_with_stages(self):
        self.prepare_around([node("Tanh", "h1", "m")])
        self.overlaps(staged=True)

    def test_with_phases(self):
        self.prepare_around([node("Tanh", "h1", "m")], options=[*REWRITABLE, "--crossbar-count", 1])
        for index, layer in enumerate(self.plan["layers"]):
            layer.update(cores=[index % 2], phases=[1 + index // 2])
        self.assertEqual(self.overlaps()["cell_writes"] % (4 * WIDTH * WIDTH), 0)

    def test_with_a_state(self):
        self.prepare_around([node("Add", "h1 h", "sum"), node("Tanh", "sum", "m")], [port("h", [8, WIDTH])], "y m",
                            ["--state", "h=m"])
        self.overlaps()

    def test_with_a_table_that_is_made_at_run_time(self):
        self.prepare_around([node("Gather", "h1 i", "m")], [port("i", [8], 7)])
        self.overlaps()

    def test_with_attention_on_crossbars(self):
        attention = [node("MatMul", "h1 keys", "scores"), node("Softmax", "scores", "s"),
                     node("MatMul", "s values", "m")]
        self.prepare_around(attention, [port("keys", [WIDTH, 200]), port("values", [200, WIDTH])], options=REWRITABLE)
        self.assertGreater(self.overlaps(attends_on_crossbars=True)["cell_writes"], 0)

    def test_the_objective_finds_overlap_beside_a_state(self):
        self.prepare_around([node("Add", "h1 h", "sum"), node("Tanh", "sum", "m")], [port("h", [8, WIDTH])], "y m",
                            ["--state", "h=m"])
        report = self.json("compile", *self.arguments, "-o", "program", "--objective", "throughput", "--report")
        self.assertGreater(report["samples_in_flight"], 1)


class NodeEntriesTest(PlannedTest):
    def places_of(self, instruction):
        """The core and the lag of each."""
        core = lag = 0
        for line in self.pimcc("disasm", "program").stdout.splitlines():
            if start := re.match(r"core (\d+):", line):
                core, lag = int(start[1]), 0
            elif change := re.search(r"slag imm=(\d+)", line):
                lag = int(change[1])
            elif instruction in line.split():
                yield core, lag

    def test_a_node_runs_on_its_cores(self):
        self.prepare_chain("--core-count", 9)
        for core in 5, 8:
            self.assertEqual(self.stream(nodes={"tanh": {"cores": [core]}})["notes"], [])
            self.assertEqual({place for place, _ in self.places_of("vtanh")}, {core})

    def test_a_node_has_its_lag(self):
        self.prepare_chain()
        for lag in 0, 1, 7:
            self.stream(samples_in_flight=8, nodes={"tanh": {"lag": lag}})
            self.assertEqual({own for _, own in self.places_of("vtanh")}, {lag})

    def test_a_table_is_read_on_the_chip_that_stored_it(self):
        self.prepare([node("Tanh", "x", "t", name="tanh"), node("Gather", "t i", name="rows")], [X, port("i", [8], 7)],
                     options=["--chips", 2])
        note, = self.stream(nodes={"rows": {"cores": [5]}}, region_cores=4)["notes"]
        self.assertIn("they stay with their crossbars, state, table or loaders", note)
        self.stream(nodes={"tanh": {"cores": [5]}}, region_cores=4, staged=True)

    def test_a_digital_layer_takes_no_lowering_for_crossbars(self):
        model = self.model([node("Conv", "x w", name="conv", group=2)], [port("x", [1, 2, 5, 5])], w=reals(2, 1, 3, 3))
        self.not_compiled(model, "--layer", "conv", "unit=digital", "--lowering", "conv=kn2row", saying="no mapping")

    def test_impossible_entries_are_refused(self):
        self.prepare_chain()
        for nodes, cause in (({"m0": {"lag": 2}, "m2": {"lag": 1}}, "node 'm2': its 'lag' is 1, but it reads from"),
                             ({"m0": {"lag": 4}}, "'lag' is 4, but must be from 0 to 3"),
                             ({"tanh": {"cores": [4]}}, "'cores' names core 4"),
                             ({"tnah": {"lag": 1}}, "did you mean 'tanh'"),
                             ({"tanh": {"core": [1]}}, "did you mean 'cores'")):
            with self.subTest(nodes):
                self.refused("compile", *self.planned(nodes, samples_in_flight=4), "-o", "p", saying=cause)

    def test_a_state_has_one_lag(self):
        self.prepare([product("h", 0), node("Add", "h0 x", "sum"), product("sum", 1, "next"), product("next", 2, "y")],
                     [X, port("h", [8, WIDTH])], "y next", ["--state", "h=next"])
        self.refused("compile", *self.planned({"m0": {"lag": 0}, "m1": {"lag": 1}}, samples_in_flight=2), "-o", "p",
                     saying=["node 'm0'", "shares state"])


class UnmetWishesTest(PlannedTest):
    def noted(self, text, **changes):
        note, = self.stream(**changes)["notes"]
        self.assertIn(text, note)
        for command in ["compile", "-o", "p"], ["opt", "--passes", "fuse-tails,tile"], ["sweep", "-o", "s"]:
            self.assertIn(text, self.pimcc(command[0], *self.planned(**changes), *command[1:]).stderr, command)

    def test_overlap_of_a_model_that_is_one_loop(self):
        self.prepare([product("h", 0), product("h0", 1, "next"), node("Identity", "next")], [port("h", [8, WIDTH])],
                     "y next", ["--state", "h=next"])
        self.noted("but the program has one", samples_in_flight=4)

    def test_attention_that_is_not_there(self):
        self.prepare_chain(*REWRITABLE)
        self.noted("no attention without a cache finds room", attends_on_crossbars=True)

    def test_a_node_that_is_fused_or_on_crossbars(self):
        self.prepare_chain()
        self.noted("node 'fused' does not move what is fused", nodes={"fused": {"cores": [1]}})
        self.noted("they stay with their crossbars", nodes={"m0": {"cores": [1]}})
