"""Sweeps whose points other processes measure."""

import importlib.util
import multiprocessing
import os
import signal
import unittest
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import onnx
import pimcc
from harness import ROOT, CliTest
from onnx_models import reals
from pandas.testing import assert_frame_equal
from small_models import save_dense

GRID = {"core.count": [1, 2, 4], "crossbar.count": [1, 2]}


class Executors(CliTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        save_dense("a.onnx")

    def test_workers_in_another_folder_get_files_and_objects(self):
        self.write("chip.json", {"preset": "mesh64", "adc.bits": 7})
        options = dict(models=["a.onnx", onnx.load("a.onnx")], vary={**GRID, "target": ["chip.json", "mesh256"]},
                       images=reals(8, 200), check=True, effort=0)
        os.mkdir("mesh64")
        local = pimcc.sweep(**options)
        for method in "spawn", "fork":
            with ProcessPoolExecutor(2, multiprocessing.get_context(method), os.chdir, ["/"]) as pool:
                assert_frame_equal(pimcc.sweep(**options, chip=pimcc.Chip("mesh64"), executor=pool), local)

    def test_a_search_chooses_the_same_points(self):
        options = dict(vary={**GRID, "adc.count": "1..16:x2"}, minimize="energy_pj", budget=12, effort=0)
        with ThreadPoolExecutor(3) as pool:
            assert_frame_equal(pimcc.sweep("a.onnx", **options, executor=pool), pimcc.sweep("a.onnx", **options))

    def test_a_lost_task_is_sent_again_and_a_lasting_failure_loses_no_row(self):
        class Failing(ThreadPoolExecutor):
            def submit(self, *task):
                if not self.fails(task):
                    return super().submit(*task)
                lost = Future()
                lost.set_exception(OSError("lost"))
                return lost

        turns = iter(range(100))
        with Failing(1) as pool:
            pool.fails = lambda task: next(turns) < 2
            self.assertEqual(len(pimcc.sweep("a.onnx", vary=GRID, executor=pool, effort=0)), 6)
            pool.fails = lambda task: os.path.exists("kept/rows") or task[-1][2] == ["4", "2"]
            with self.assertRaisesRegex(OSError, "lost"):
                pimcc.sweep("a.onnx", vary=GRID, executor=pool, effort=0, output="kept")
        self.assertEqual(len(pimcc.sweep("a.onnx", vary=GRID, effort=0, output="kept")), 6)

    def test_a_worker_with_another_model_is_refused(self):
        with ThreadPoolExecutor(1, initializer=lambda: save_dense("a.onnx", seed=1)) as pool:
            with self.assertRaisesRegex(pimcc.UserError, "reads another model"):
                pimcc.sweep("a.onnx", vary=GRID, executor=pool, effort=0)

    @unittest.skipUnless(importlib.util.find_spec("distributed"), "needs Debian's python3-distributed")
    def test_dask_gives_the_same_table_though_a_worker_is_killed(self):
        from distributed import Client, LocalCluster

        options = dict(models=ROOT / "examples/fashion_cnn/model.onnx", effort=0,
                       vary={"core.count": "4..32:4", "adc.count": "2..16:x2"})
        with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_port=0,
                          dashboard_address=None, local_directory=str(self.folder)) as cluster:
            with Client(cluster) as client:
                victim = min(client.run(os.getpid).values())
                killed_at = []

                def kill_one(activity, fraction):
                    if fraction > 0 and not killed_at:
                        killed_at.append(fraction)
                        os.kill(victim, signal.SIGKILL)

                table = pimcc.sweep(**options, executor=client.get_executor(), progress=kill_one)
        self.assertLess(killed_at[0], 1)
        assert_frame_equal(table, pimcc.sweep(**options))
