"""pimcc report. The pages are opened in headless Chromium, where that is installed."""

import html
import json
import os
import re
import shutil
import subprocess
import unittest

from harness import DATA, CliTest
from small_models import save_dense

HOSTILE = "</script><b>x"
PROBE = """<script>
const cells = (column) =>
  [...document.querySelectorAll("section:last-child tbody tr")].map((row) => row.cells[column].textContent);
const found = { sections: [...document.querySelectorAll("h2")].map((title) => title.textContent),
  bold: document.querySelectorAll("b").length, names: cells(0), title: document.querySelector("h1").textContent };
document.querySelector("section:last-child th").click();
found.descending = cells(0);
const plot = Object.values(Chart.instances)[0];
if (plot) {
  found.span = plot.scales.x.max - plot.scales.x.min;
  plot.canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -1, clientX: 400, clientY: 600 }));
  plot.canvas.dispatchEvent(new MouseEvent("mousemove", { clientX: 400, clientY: 600 }));
  found.zoomed = plot.scales.x.max - plot.scales.x.min;
  found.points = plot.data.datasets.filter((set) => set.label).flatMap((set) => set.data).length;
}
document.querySelectorAll("select").forEach((select) => { select.selectedIndex = 1; select.onchange(); });
document.body.replaceChildren(Object.assign(document.createElement("pre"), { textContent: JSON.stringify(found) }));
</script>"""


class Page(CliTest):
    def test_it_is_one_file_without_references(self):
        self.pimcc("report", DATA / "example", "-o", "page.html")
        page = (self.folder / "page.html").read_text()
        self.assertEqual(re.findall(r'(?:src|href)="([^"]*)"', page), ["data:,"])

    def test_wrong_input_is_refused(self):
        self.refused("report", ".", "-o", "page.html", saying="is not a program")
        self.write("results.json", {"sweep_format_version": 2})
        self.refused("report", ".", "-o", "page.html", saying="use a newer pimcc")
        self.refused("report", ".", "-o", "page.html", "--core-count", 2, saying="leave out the chip options")


@unittest.skipUnless(shutil.which("chromium"), "needs Debian's chromium")
class InBrowser(CliTest):
    def opened(self, *arguments):
        """What the page shows after its scripts, a click and a zoom. Anything on the console fails the test."""
        self.pimcc("report", *arguments, "-o", "page.html")
        page = self.write("page.html", (self.folder / "page.html").read_text() + PROBE)
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        done = subprocess.run(["chromium", "--headless", *as_root, "--disable-gpu", "--disable-background-networking",
                               "--enable-logging=stderr", f"--user-data-dir={self.folder}/profile", "--dump-dom",
                               page.as_uri()],
                              capture_output=True, text=True, timeout=120, check=True)
        self.assertEqual([line for line in done.stderr.splitlines() if "CONSOLE" in line], [])
        return json.loads(html.unescape(re.findall(r"<pre>(.*)</pre>", done.stdout)[-1]))

    def test_a_program(self):
        save_dense(self.folder / "model.onnx", name=HOSTILE)
        self.pimcc("compile", "model.onnx", "-o", "program", "--core-count", 4)
        found = self.opened("program", "--title", HOSTILE)
        self.assertEqual(found["sections"], ["Mesh by layer", "Mesh by load", "Timeline", "Critical path",
                                             "Energy by component", "Busiest links", "Local memory", "Lower bounds",
                                             "Layers"])
        self.assertIn(HOSTILE, found["names"])
        self.assertEqual((found["bold"], found["title"]), (0, HOSTILE))
        self.assertAlmostEqual(found["span"], self.json("sim", "program")["latency_ns"])
        self.assertLess(found["zoomed"], found["span"])

    def test_another_compilers_program(self):
        self.assertEqual(self.opened(DATA / "example")["names"], ["(no layer)"])

    def test_a_sweep(self):
        for name in "<b>a", "b":
            save_dense(self.folder / f"{name}.onnx")
        self.pimcc("sweep", "<b>a.onnx", "b.onnx", "--core-count", 1, "--vary", "crossbar-count=1,2,4", "-o", "results")
        found = self.opened("results")
        self.assertEqual((found["bold"], found["points"]), (0, 4))
        self.assertEqual(found["descending"], ["b"] * 3 + ["<b>a"] * 3)
