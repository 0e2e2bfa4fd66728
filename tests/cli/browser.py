"""The base of the tests that drive the reports in headless Chromium. Anything on its console fails a test."""

import codecs
import csv
import importlib.util
import io
import shutil
import struct
import time
import unittest

from chromium import start_chromium
from harness import CliTest

HOSTILE = "=</script><b>x,\"y\""
DOWNLOAD_PAUSE_S = 0.125  # Chromium silently drops all but ten downloads in a second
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
        cls.browser = start_chromium()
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
        self.browser.get("about:blank")  # or it would be a reload, which keeps the controls' values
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
        time.sleep(DOWNLOAD_PAUSE_S)
        self.press(panel, label)
        self.eventually(lambda: files() and files()[0].stat().st_size > 0)
        content = files()[0].read_bytes()
        files()[0].unlink()
        self.assertEqual(content.startswith(codecs.BOM_UTF8), label == "CSV")
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig")))) if label == "CSV" else content

    def cards(self):
        """By label: the value and the remark."""
        parts = self.texts(".figure > *")
        return {label: (value, remark) for label, value, remark in zip(parts[::3], parts[1::3], parts[2::3])}

    def picture_texts(self, panel):
        """All that is written into its saved picture."""
        self.script("""const canvas = CanvasRenderingContext2D.prototype;
            window.fillText ??= canvas.fillText;
            window.written = [];
            canvas.fillText = function (text, ...place) {
              if (!this.canvas.isConnected) written.push(String(text));
              fillText.call(this, text, ...place);
            };""")
        self.saved(panel, "PNG")
        return set(self.script("return written"))

    def check_exports(self):
        for panel in self.browser.find_elements("css selector", "section"):
            if panel.find_elements("css selector", "canvas, .mesh"):
                picture = self.saved(panel, "PNG")
                self.assertEqual(struct.unpack(">I", picture[16:20]), (3200,))
            if panel.find_elements("css selector", "canvas, .mesh, table"):
                self.assertGreater(len(self.saved(panel, "CSV")), 0)
