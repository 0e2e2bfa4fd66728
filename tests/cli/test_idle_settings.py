"""What is said of settings that do less than they seem to. test_effects.py finds those of which nothing is said."""

import numpy as np
from onnx_models import ModelTest, node, port, reals


class IdleSettings(ModelTest):
    def setUp(self):
        super().setUp()
        self.model([node("MatMul", "x v", "a"), node("Relu", "a", "b"), node("MatMul", "b w")], [port("x", [1, 200])],
                   v=reals(200, 200), w=reals(200, 4))
        np.save(self.folder / "images.npy", reals(4, 200))
        cells = [{"target": target, "mean": target, "deviation": 0.01} for target in (0, 1)]
        self.write("table.json", {"cell_table": [{"seconds": seconds, "cells": cells} for seconds in (1, 3600)]})

    def said(self, line):
        command, *options = line.split()
        lines = self.pimcc(command, "model.onnx", "--core-count", 4, *options).stderr.splitlines()
        return "\n".join(line for line in lines if "drew random values" not in line and "flatters" not in line)

    def aged(self, time, options=""):
        return self.said(f"accuracy --images images.npy --set device.drift_time={time} {options}")

    def test_a_time_beyond_the_measurements_is_warned_of(self):
        for cells, last, beyond in ("--set device.model=reram", "2d", "10y"), ("--target table.json", "1h", "2h"):
            self.assertRegex(self.aged(beyond, cells), "^warning: 'device.drift_time' is beyond .*'cell_table'")
            self.assertEqual(self.aged(last, cells), "")
        self.assertEqual(self.aged("10y", "--set device.model=pcm"), "")

    def test_a_time_for_cells_that_do_not_drift_is_warned_of_wherever_it_is_stated(self):
        warning = "^warning: 'device.drift_time' can have no effect .*'device.drift_exponent'"
        self.assertRegex(self.aged("10y"), warning)
        self.write("old.json", {"device.drift_time": "10y"})
        self.assertRegex(self.said("accuracy --images images.npy --target old.json"), warning)
        self.assertEqual(self.aged("10y", "--set device.drift_exponent=0.01"), "")

    def test_rewritten_layers_are_said_to_drift_from_their_last_write(self):
        cells = "--set device.model=pcm --set crossbar.rewritable=true --crossbar-count 1"
        self.assertRegex(self.aged("1d", cells), "^note: 'device.drift_time' .* from its last write")

    def test_weights_narrower_than_a_cell(self):
        run = "run --target mesh256 --numerics ideal"
        self.assertRegex(self.said(f"{run} --layer * weight=4"), "^note: --layer can save no cell: weight=4 .* 8-bit")
        self.assertIn("'precision.weight' can save no cell", self.said(f"{run} --set precision.weight=4"))
        for setting in "--layer * weight=4", "--set precision.weight=4":
            self.assertEqual(self.said(f"{run} {setting} --set crossbar.cell_bits=2"), "")
        self.assertEqual(self.said(f"{run} --layer * weight=4,unit=digital"), "")

    def test_keys_with_one_cause_share_a_note(self):
        self.assertEqual(self.said("run --numerics ideal --set device.on_off_ratio=9 --set device.wire_resistance=1"),
                         "note: 'device.on_off_ratio', 'device.wire_resistance' can have no effect here: the numerics "
                         "are not the device's; give --numerics device")

    def test_noise_may_matter_without_the_device_since_the_mapper_heeds_it(self):
        self.assertIn("'device.read_noise' may have no", self.said("run --numerics ideal --set device.read_noise=0.1"))
        self.assertNotIn("no effect", self.said("run --set device.read_noise=0.001"))

    def test_a_stored_program_may_yet_use_its_device(self):
        self.assertEqual(self.said("compile -o program --set device.read_noise=0.1"), "")
        self.assertIn("'device.seed' can", self.pimcc("sim", "program", "--set", "device.seed=2").stderr)

    def test_a_sweep_tells_of_what_is_idle_at_every_point(self):
        self.assertIn("'link.energy' can have no effect", self.said("sweep -o a --vary link.energy=1,2"))
        self.assertIn("--dcp-window can have no effect", self.said("sweep -o b --vary dcp-window=1,2 --effort 0"))
        self.assertEqual(self.said("sweep -o c --vary chips=1,2 --set link.energy=1"), "")
        self.assertEqual(self.said("sweep -o d --vary crossbar-size=64,128 --set scaling.crossbar_time_exponent=2"), "")
        aging = "sweep --images images.npy --vary device.drift_time=1,1d,1y"
        self.assertIn("'device.drift_time' can have no effect", self.said(f"{aging} -o e"))
        self.assertIn("'device.drift_time' is beyond", self.said(f"{aging} --set device.model=reram -o f"))
