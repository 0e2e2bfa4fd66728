"""The page on a sweep, in a browser."""

import json

from browser import CUT_OFF, PLOT, InBrowser
from small_models import save_dense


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

    def test_after_back_the_filters_that_are_shown_are_applied(self):
        self.open_sweep()
        # With this listener, the browser loads the page afresh rather than keeping it alive.
        self.script("addEventListener('unload', () => {}); window.isFirstVisit = true")
        between = str((self.rows[1]["area_mm2"] + self.rows[2]["area_mm2"]) / 2)
        self.browser.find_element("name", "area_mm2").send_keys(between)
        self.panel("Filters").find_element("css selector", "[type=checkbox]").click()
        filtered = self.plotted()
        self.assertEqual(filtered, [["b"], ["b"]])
        self.browser.get("about:blank")
        self.browser.back()
        self.assertIsNone(self.script("return window.isFirstVisit"))
        self.assertEqual(self.browser.find_element("name", "area_mm2").get_attribute("value"), between)
        self.assertEqual(self.plotted(), filtered)

    def test_a_latency_budget_keeps_refused_points_and_says_what_it_hides(self):
        self.open_sweep()
        self.browser.find_element("name", "latency_ns").send_keys("0.001")
        self.assertEqual(self.texts("section:last-child td[data-title=status]"), ["refused"] * 2)
        self.assertRegex(self.panel("Filters").text, "hide 4 points.*2 refused points")
        self.assertIn("does not fit", self.panel("Reasons").text)

    def test_stacked_bars_follow_the_filters(self):
        self.open_sweep()
        self.panel("Filters").find_element("css selector", "[type=checkbox]").click()
        panel = self.panel("Energy by component")
        self.assertEqual(self.script(f"return {PLOT}.data.labels", panel),
                         ["b, crossbar-count=2", "b, crossbar-count=8"])
        self.assertEqual([float(row["adc (pJ)"]) for row in self.saved(panel, "CSV")],
                         [row["energy_adc_pj"] for row in self.rows[4:]])

    def test_ten_thousand_points_keep_the_page_small(self):
        self.open_sweep()
        results = json.loads((self.folder / "results/results.json").read_text())
        rows = [{**self.rows[5], "crossbar-count": str(index), "latency_ns": 1 + index} for index in range(10_000)]
        self.write("results/results.json", {**results, "rows": rows, "points": len(rows)})
        self.open("results")
        self.assertEqual(len(self.plotted()[0]), len(rows))
        self.assertEqual(len(self.texts("section:last-child tbody tr")), 200)
        self.assertEqual(self.script(f"return {PLOT}.legend.legendItems.length", self.panel("Pareto plot")), 12)
        self.assertLessEqual(self.script(f"return {PLOT}.data.labels.length", self.panel("Critical path")), 24)
