"""The section on how quickly a report answers, which needs Chromium and Selenium."""

import importlib
import json
import sys
import time
from typing import Any

from .base import ROOT, Benchmark, row, table

LAYERS = 1000
POINTS = 10_000
# Until the browser has drawn the next frame.
TIMED_CLICK = """const [control, done] = arguments, start = performance.now();
if (control.tagName === "SELECT") control.selectedIndex = (control.selectedIndex + 1) % control.length;
if (control.type === "number") control.value = 1e9;
const send = (kind) => control.dispatchEvent(new Event(kind));
if (control.matches("select, [type=number]")) ["input", "change"].forEach(send);
else control.click();
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""
CONTROLS = "button:not([title^=Save]), select, input, th, .busiest"


class Pages(Benchmark):
    def pages(self) -> None:
        sys.path.insert(0, str(ROOT / "tests/cli"))
        browser = importlib.import_module("chromium").start_chromium()
        table("Reports in a browser", "page", "size", "opening", "controls", "slowest click")
        try:
            self.click_all(browser, f"{LAYERS:,} layers", self.long_program())
            self.click_all(browser, f"{POINTS:,} points", self.large_sweep())
        finally:
            browser.quit()

    def chain(self, layers: int) -> Any:
        file = self.scratch / "chain.onnx"
        importlib.import_module("small_models").save_chain(file, [f"/block{index}/MatMul" for index in range(layers)])
        return file

    def long_program(self) -> Any:
        self.pimcc("compile", self.chain(LAYERS), "-o", self.program, "--effort", 0, "--target", "mesh256")
        return self.program

    def large_sweep(self) -> Any:
        folder = self.scratch / "results"
        self.pimcc("sweep", self.chain(1), "-o", folder, "--effort", 0, "--samples", 1, "--target", "mesh64",
                   "--core-count", 1, "--vary", "adc.count=1..100", "--vary", f"crossbar-count=1..{POINTS // 100}")
        assert len(json.loads((folder / "results.json").read_text())["rows"]) == POINTS
        return folder

    def click_all(self, browser: Any, name: str, folder: Any) -> None:
        page = self.scratch / "page.html"
        self.pimcc("report", folder, "-o", page)
        start = time.perf_counter()
        browser.get(page.as_uri())
        opening = time.perf_counter() - start
        count = len(browser.find_elements("css selector", CONTROLS))
        times = [browser.execute_async_script(TIMED_CLICK, browser.find_elements("css selector", CONTROLS)[index])
                 for index in range(count)]
        row(name, f"{page.stat().st_size / 1e6:.1f} MB", f"{opening:.1f} s", count, f"{max(times) / 1e3:.2f} s")
