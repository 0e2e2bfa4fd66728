"""Drives the reports in headless Chromium. Anything on its console fails a test."""

import csv
import importlib.util
import io
import json
import os
import shutil
import struct
import time
import unittest

from decoders import Decoder
from harness import DATA, ROOT, CliTest
from small_models import save_dense

HOSTILE = "=</script><b>x,\"y\""
PLOT = "Chart.getChart(arguments[0].querySelector('canvas'))"
COLOURED_PIXELS = f"""const plot = {PLOT}, {{ left, top, width, height }} = plot.chartArea;
const dots = plot.ctx.getImageData(left + 2, top + 2, width - 4, height - 4).data;
const isColoured = (red, at) => at % 4 === 0 && Math.abs(red - dots[at + 1]) + Math.abs(red - dots[at + 2]) > 40;
return dots.filter(isColoured).length"""
CUT_OFF = """return [...document.querySelectorAll("td, th, canvas, .figure, button")].filter((node) => {
  const box = node.getBoundingClientRect(), frame = node.closest(".scroll, main").getBoundingClientRect();
  return box.width > 0 && box.right > Math.min(frame.right, innerWidth) + 1;
}).map((node) => node.textContent)"""


@unittest.skipUnless(shutil.which("chromedriver") and importlib.util.find_spec("selenium"),
                     "needs Debian's chromium-driver and python3-selenium")
class InBrowser(CliTest):
    searches = False  # it would take too long

    @classmethod
    def setUpClass(cls):
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        for flag in "headless=new", "disable-gpu", "disable-background-networking", "disable-dev-shm-usage":
            options.add_argument("--" + flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.add_experimental_option("prefs", {"profile.default_content_setting_values.automatic_downloads": 1})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])

    def send(self, command, **arguments):
        return self.browser.execute_cdp_cmd(command, arguments)

    def script(self, text, *arguments):
        return self.browser.execute_script(text, *arguments)

    def open(self, *arguments, width=1300):
        self.pimcc("report", *arguments, "-o", "page.html")
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", media="")
        self.send("Page.setDownloadBehavior", behavior="allow", downloadPath=str(self.folder / "saved"))
        self.browser.get((self.folder / "page.html").as_uri())

    def panel(self, title):
        return self.browser.find_element("xpath", f"//section[h2='{title}']")

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)",
                           selector)

    def press(self, panel, label):
        panel.find_element("xpath", f".//button[.='{label}']").click()

    def eventually(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def saved(self, panel, label):
        def files():
            return list((self.folder / "saved").glob("*." + label.lower()))
        self.press(panel, label)
        self.eventually(lambda: files() and files()[0].stat().st_size > 0)
        content = files()[0].read_bytes()
        files()[0].unlink()
        return list(csv.DictReader(io.StringIO(content.decode()))) if label == "CSV" else content

    def check_exports(self):
        for panel in self.browser.find_elements("css selector", "section"):
            if panel.find_elements("css selector", "canvas, .mesh"):
                picture = self.saved(panel, "PNG")
                self.assertEqual(struct.unpack(">I", picture[16:20]), (3200,))
            if panel.find_elements("css selector", "canvas, .mesh, table"):
                self.assertGreater(len(self.saved(panel, "CSV")), 0)


class Program(InBrowser):
    def open_large(self, **options):
        self.pimcc("compile", ROOT / "examples/fashion_cnn/model.onnx", "-o", "program", "--target", "isaac168")
        self.open("program", **options)
        return self.json("sim", "program")

    def mouse(self, panel, kind, across, down, **options):
        """At those shares of the chart's area."""
        x, y = self.script(f"""const plot = {PLOT}, area = plot.chartArea, box = plot.canvas.getBoundingClientRect();
            return [box.left + area.left + arguments[1] * area.width,
                    box.top + area.top + arguments[2] * area.height]""", panel, across, down)
        self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, **options)

    def test_the_timeline_zooms_fully_in_and_leaves_the_wheel_to_the_page(self):
        timing = self.open_large()
        last = timing["cores"][-1]["core"]
        self.assertGreater(last, 100)
        panel = self.panel("Timeline")
        self.script("arguments[0].scrollIntoView()", panel)

        def in_sight(axis):
            return self.script(f"const scale = {PLOT}.scales.{axis}; return [scale.min, scale.max]", panel)
        self.assertEqual(in_sight("x"), [0, timing["latency_ns"]])
        self.mouse(panel, "mouseWheel", 0.5, 0.5, deltaX=0, deltaY=-100, modifiers=2)
        self.eventually(lambda: in_sight("x")[0] > 0)
        self.press(panel, "Reset")
        for _ in range(10):
            self.press(panel, "Cores +")
        panel.find_element("css selector", "canvas").send_keys("\ue015" * 5 * 90)
        self.assertEqual([round(end, 6) for end in in_sight("y")], [last - 0.5, last + 0.5])
        self.assertGreater(self.script(COLOURED_PIXELS, panel), 100)
        self.assertEqual({row["core"] for row in self.saved(panel, "CSV")}, {str(last)})

        self.script("arguments[0].scrollIntoView()", panel)
        self.mouse(panel, "mouseMoved", 0.5, 0.99)
        self.assertIn(f"Core {last} at", panel.text)
        self.mouse(panel, "mouseMoved", -0.02, 1.02)
        self.assertNotIn("Core ", panel.text)
        top = self.script("return scrollY")
        self.mouse(panel, "mouseWheel", 0.5, 0.5, deltaX=0, deltaY=100)
        self.eventually(lambda: self.script("return scrollY") > top)
        self.assertEqual(in_sight("x"), [0, timing["latency_ns"]])

    def test_figures_are_said_of_the_right_thing(self):
        timing = self.open_large()
        busiest = max(timing["cores"], key=lambda core: max(core["matrix"]["busy_ns"], core["vector"]["busy_ns"],
                                                            core["port_busy_ns"], core["switch_busy_ns"]))
        self.assertIn(f"The busiest is core {busiest['core']}:", self.panel("Mesh by load").text)
        layer = max(timing["layers"], key=lambda layer: layer["critical_ns"])
        cause = max(timing["critical_by_cause_ns"], key=timing["critical_by_cause_ns"].get)
        tip = self.script(f"""const plot = {PLOT};
            plot.tooltip.setActiveElements([{{ datasetIndex: 0, index: 0 }}], {{ x: 0, y: 0 }});
            return plot.tooltip.body[0].lines[0]""", self.panel("Critical path"))
        self.assertIn(f"{layer['critical_by_cause_ns'][cause] / layer['critical_ns']:.1%} of this layer's", tip)

    def test_exports_keep_users_text_as_text(self):
        save_dense(self.folder / "model.onnx", name=HOSTILE)
        self.pimcc("compile", "model.onnx", "-o", "program", "--core-count", 4)
        self.open("program", "--title", HOSTILE)
        self.assertEqual((self.texts("b"), self.texts("h1")), ([], [HOSTILE]))
        self.check_exports()
        row, = (row for row in self.saved(self.panel("Layers"), "CSV") if row["lowering"])
        layer, = (layer for layer in self.json("sim", "program")["layers"] if layer["name"] == HOSTILE)
        self.assertEqual((row["layer"], float(row["energy (pJ)"])), ("'" + HOSTILE, layer["energy_pj"]))

    def test_narrow_screens_and_paper_lose_nothing(self):
        self.open_large(width=800)
        self.assertEqual(self.script(CUT_OFF), [])
        self.send("Emulation.setEmulatedMedia", media="print")
        self.script("dispatchEvent(new Event('beforeprint'))")
        self.assertEqual(self.script(CUT_OFF), [])
        self.assertEqual(len(self.texts(".printed canvas")), len(self.texts(".plot, .chips")))
        self.assertTrue(self.script("return [...document.querySelectorAll('.scroll')]"
                                    ".every((node) => node.scrollHeight <= node.clientHeight)"))

    def test_the_dark_theme_reaches_the_charts_but_not_their_pictures(self):
        self.open(DATA / "example")
        self.assertEqual(self.texts("section:last-child td.name"), ["(no layer)"])
        panel = self.panel("Timeline")
        colours = f"return [getComputedStyle(document.body).backgroundColor, {PLOT}.options.scales.x.ticks.color]"
        light, picture = self.script(colours, panel), self.saved(panel, "PNG")
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": "dark"}])
        self.eventually(lambda: not set(light) & set(self.script(colours, panel)))
        self.assertEqual(self.saved(panel, "PNG"), picture)

    def test_writes_chips_and_tokens_are_shown(self):
        save_dense(self.folder / "model.onnx", rows=700)
        self.pimcc("compile", "model.onnx", "-o", "program", "--core-count", 1, "--crossbar-count", 1, "--chips", 2,
                   "--set", "crossbar.rewritable=true")
        self.open("program")
        self.assertLessEqual({"Chips", "Cells written", "Lifetime"}, set(self.texts(".figure span")))
        self.assertEqual(len(self.texts(".mesh")), 4)
        self.write("decoder.onnx", Decoder().model())
        self.pimcc("generate", "decoder.onnx", "--timing-only", "--context", 20, "-o", "decoder")
        self.open("decoder")
        self.assertLessEqual({"First token", "Tokens a second", "Energy a token"}, set(self.texts(".figure span")))


class Sweep(InBrowser):
    def open_sweep(self, *options, **window):
        for name in "<b>a", "b":
            save_dense(self.folder / f"{name}.onnx")
        self.rows = self.json("sweep", "<b>a.onnx", "b.onnx", "--core-count", 1, "--vary", "crossbar-count=1,2,8",
                              "-o", "results", *options)["rows"]
        self.open("results", **window)

    def plotted(self):
        """The models of the points, and of the lines."""
        return self.script(f"""const sets = {PLOT}.data.datasets;
            return [false, true].map((isLine) => sets.filter((set) => Boolean(set.showLine) === isLine)
                .flatMap((set) => set.data.map((point) => point.row.model)))""", self.panel("Pareto plot"))

    def test_filters_reach_the_cards_the_lines_and_the_table(self):
        self.open_sweep()
        self.assertEqual(self.texts("b"), [])
        self.assertLessEqual({"<b>a: quickest", "b: quickest"}, set(self.texts(".figure span")))
        self.assertEqual(self.texts("section:last-child td[data-title=status]").count("refused"), 2)
        self.check_exports()
        self.script(f"const legend = {PLOT}.legend; legend.options.onClick(null, legend.legendItems[0])",
                    self.panel("Pareto plot"))
        self.assertEqual([set(models) for models in self.plotted()], [{"b"}, {"b"}])
        self.assertNotIn("<b>a: quickest", self.texts(".figure span"))
        between = (self.rows[1]["area_mm2"] + self.rows[2]["area_mm2"]) / 2
        self.browser.find_element("name", "area_mm2").send_keys(str(between))
        self.assertEqual([(row["model"], row["crossbar-count"]) for row in self.saved(self.panel("Points"), "CSV")],
                         [("b", "2"), ("b", "1")])

    def test_a_point_whose_outputs_differ_is_no_headline(self):
        self.open_sweep()
        results = json.loads((self.folder / "results/results.json").read_text())
        results["rows"][2].update(status="mismatch", reason="differs", latency_ns=1, pareto=False)
        self.write("results/results.json", results)
        self.open("results")
        self.assertNotIn("1 ns", self.texts(".figure strong"))
        self.assertIn("differs", self.panel("Reasons").text)

    def test_a_search_shows_its_best(self):
        self.open_sweep("--minimize", "latency_ns")
        self.assertIn("b: best of the search", self.texts(".figure span"))

    def test_sorting_by_keyboard_and_copying(self):
        self.open_sweep()
        self.panel("Points").find_element("css selector", "th").send_keys("\n")
        self.assertEqual(self.texts("section:last-child td:first-child"), ["b"] * 3 + ["<b>a"] * 3)
        copied = self.script("getSelection().selectAllChildren(arguments[0].querySelector('table'));"
                             "return String(getSelection())", self.panel("Points"))
        self.assertIn("model\tcrossbar-count\tstatus", copied)

    def test_names_stay_in_sight_and_a_narrow_screen_cuts_nothing_off(self):
        self.open_sweep(width=920)
        moved = self.script("""const frame = arguments[0].querySelector(".scroll");
            const cells = [...frame.querySelector("tbody tr").cells].slice(0, 3);
            const before = cells.map((cell) => cell.getBoundingClientRect().left);
            frame.scrollLeft = 50;
            return cells.map((cell, at) => Math.round(before[at] - cell.getBoundingClientRect().left))""",
                            self.panel("Points"))
        self.assertEqual(moved, [0, 0, 50])
        self.open("results", width=800)
        self.assertEqual(self.script(CUT_OFF), [])
        self.assertGreater(self.browser.find_element("css selector", "td[data-title=reason]").size["width"], 300)
