"""Sweeps whose points other processes measure."""

import importlib.util
import logging
import multiprocessing
import os
import signal
import unittest
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import onnx
import pimcc
from harness import ROOT, CliTest
from onnx_models import reals
from pandas.testing import assert_frame_equal
from small_models import save_dense

GRID = {"core.count": [1, 2, 4], "crossbar.count": [1, 2]}
needs_dask = unittest.skipUnless(importlib.util.find_spec("distributed"), "needs Debian's python3-distributed")


def spoil_points(log, spoiled, fatally):
    """Makes this worker fail at the points whose numbers are `spoiled`, counted from 1 over all workers in `log`."""
    measure = pimcc._executor.call

    def call(*arguments, **keywords):
        with open(log, "ab", buffering=0) as file:
            file.write(b".")
            is_spoiled = file.tell() in spoiled
        if is_spoiled and fatally:
            os.kill(os.getpid(), signal.SIGKILL)
        if is_spoiled:
            raise OSError("spoiled")
        return measure(*arguments, **keywords)

    pimcc._executor.call = call


class Executors(CliTest):
    searches = False  # it would take too long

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

    def dying_pool(self, spoiled):
        return ProcessPoolExecutor(1, multiprocessing.get_context("fork"), spoil_points, ["log", spoiled, True])

    def test_a_process_pool_that_breaks_again_and_again_is_replaced(self):
        search = dict(vary={**GRID, "adc.count": "1..16:x2"}, minimize="energy_pj", budget=8)
        for options in dict(vary=GRID), search:
            with self.subTest(options), self.dying_pool([1, 3, 5, 7]) as pool, self.assertLogs("pimcc") as logged:
                self.write("log", "")
                table = pimcc.sweep("a.onnx", **options, executor=pool, effort=0)
                self.assertEqual(sum("a worker died" in line for line in logged.output), 4)
                assert_frame_equal(table, pimcc.sweep("a.onnx", **options, effort=0))
                assert_frame_equal(table, pimcc.sweep("a.onnx", **options, executor=pool, effort=0))

    def test_a_point_that_kills_every_worker_ends_the_sweep_and_loses_no_row(self):
        with self.dying_pool(range(3, 100)) as pool, self.assertLogs("pimcc"), self.assertRaises(BrokenProcessPool):
            pimcc.sweep("a.onnx", vary=GRID, executor=pool, effort=0, output="kept")
        self.assertEqual(Path("log").read_text(), "." * (2 + 3))
        self.write("log", "")
        with self.dying_pool([]) as pool:
            self.assertEqual(len(pimcc.sweep("a.onnx", vary=GRID, executor=pool, effort=0, output="kept")), 6)
        self.assertEqual(Path("log").read_text(), "." * 4)

    def test_a_cancelled_task_is_sent_again(self):
        class Cancelling(ThreadPoolExecutor):
            def submit(self, *task):
                if next(turns) > 1:
                    return super().submit(*task)
                dropped = Future()
                dropped.cancel()
                return dropped

        turns = iter(range(100))
        with Cancelling(1) as pool:
            self.assertEqual(len(pimcc.sweep("a.onnx", vary=GRID, executor=pool, effort=0)), 6)

    def test_a_worker_with_another_model_is_refused(self):
        with ThreadPoolExecutor(1, initializer=lambda: save_dense("a.onnx", seed=1)) as pool:
            with self.assertRaisesRegex(pimcc.UserError, "reads another model"):
                pimcc.sweep("a.onnx", vary=GRID, executor=pool, effort=0)

    def dask_cluster(self, workers):
        from distributed import LocalCluster

        return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_port=0,
                            dashboard_address=None, local_directory=str(self.folder), silence_logs=logging.CRITICAL)

    @needs_dask
    def test_dask_measures_a_failed_point_anew(self):
        from distributed import Client

        local = pimcc.sweep("a.onnx", vary=GRID, effort=0)
        with self.dask_cluster(1) as cluster, Client(cluster) as client:
            client.run(spoil_points, self.folder / "log", [1, 2], False)
            assert_frame_equal(pimcc.sweep("a.onnx", vary=GRID, executor=client.get_executor(), effort=0), local)
            assert_frame_equal(pimcc.sweep("a.onnx", vary=GRID, executor=client, effort=0), local)
        self.assertEqual(Path("log").read_text(), "." * (2 + 6 + 6))

    @needs_dask
    def test_dask_gives_the_same_table_though_a_worker_is_killed(self):
        from distributed import Client

        options = dict(models=ROOT / "examples/fashion_cnn/model.onnx", effort=0,
                       vary={"core.count": "4..32:4", "adc.count": "2..16:x2"})
        with self.dask_cluster(2) as cluster, Client(cluster) as client:
            victim = min(client.run(os.getpid).values())
            killed_at = []

            def kill_one(activity, fraction):
                if fraction > 0 and not killed_at:
                    killed_at.append(fraction)
                    os.kill(victim, signal.SIGKILL)

            table = pimcc.sweep(**options, executor=client.get_executor(), progress=kill_one)
        self.assertLess(killed_at[0], 1)
        assert_frame_equal(table, pimcc.sweep(**options))
