"""The pages on programs, in a browser."""

import colorsys
import itertools
import math
import re

from browser import COLOURED_PIXELS, CUT_OFF, HOSTILE, PLOT, InBrowser
from decoders import Decoder
from harness import DATA, ROOT
from small_models import save_chain, save_cnn, save_dense

FASHION = ROOT / "examples/fashion_cnn"
# Of colours, in steps of 255.
LEAST_DISTANCE = 60


class Program(InBrowser):
    def open_large(self, **options):
        self.pimcc("compile", FASHION / "model.onnx", "-o", "program", "--target", "isaac168")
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


class Answers(InBrowser):
    def test_the_page_leads_with_the_answer(self):
        run = self.json("run", FASHION / "model.onnx", "--data", FASHION, "--core-count", 16, "-o", "program")
        self.open("program")
        self.assertEqual(self.texts("h1"), ["fashion_cnn on reference"])
        self.assertEqual(self.texts("header + .answer .figure span:first-child"),
                         ["Fit", "Accuracy on the chip", "Latency", "Energy", "Distance from the bound"])
        cards = self.cards()
        self.assertEqual(cards["Accuracy on the chip"][0], f"{run['chip_signal_to_error_db']:.1f} dB")
        self.assertEqual(cards["Distance from the bound"][0], f"{run['latency_ns'] / run['lower_bound_ns']:.1f}×")
        self.assertIn(run["limit"][1:], self.texts(".answer p")[0])
        by_kind = {row["kind"]: float(row["time (ns)"])
                   for row in self.saved(self.panel("Time by kind of layer"), "CSV")}
        self.assertIn("weights", by_kind)
        self.assertAlmostEqual(sum(by_kind.values()), run["latency_ns"], places=3)

    def test_three_chips_show_their_layers_and_whether_the_link_limits(self):
        save_chain(self.folder / "net.onnx", ["a", "b", "c"], width=128)
        self.pimcc("compile", "net.onnx", "--target", "mesh64", "--core-count", 1, "--crossbar-count", 1, "--chips", 3,
                   "-o", "program")
        for latency, verdict in ("1ns", "chips do not limit the run"), ("1ms", "chips limit the run"):
            self.open("program", "--set", f"link.latency={latency}")
            self.assertIn(verdict, self.texts(".answer p")[0])
        self.assertEqual(self.cards()["Fit"][0], "Fits on 3 chips")
        self.assertEqual([(row["chip"], row["layers"].removeprefix("t0, "))
                          for row in self.saved(self.panel("Chips"), "CSV")],
                         [("0", "a"), ("1", "b"), ("2", "c")])
        self.assertNotRegex(self.texts("main")[0] + " ".join(self.titles("Mesh by layer")),
                            r"\b1 (core|crossbar|chip)s")

    def titles(self, panel):
        return [cell.get_attribute("title") for cell in self.panel(panel).find_elements("css selector", ".mesh div")]

    def test_diana_shows_its_kinds_of_cores(self):
        save_cnn(self.folder / "net.onnx")
        self.pimcc("compile", "net.onnx", "--target", "diana", "--layer", "*", "core=analog", "--layer", "head",
                   "core=digital", "-o", "program")
        self.open("program", width=800)
        kinds = {row["kind"]: row["layers"] for row in self.saved(self.panel("Kinds of cores"), "CSV")}
        self.assertIn("first", kinds["analog"])
        self.assertIn("head", kinds["digital"])
        self.assertIn("kind digital", self.picture_texts(self.panel("Mesh by kind")))
        self.assertEqual(self.script(CUT_OFF), [])
        self.check_exports()

    def test_clusters(self):
        save_cnn(self.folder / "net.onnx")
        run = self.json("run", "net.onnx", "--core-count", 6, "--set", "cluster.cores=4", "--timing-only", "-o",
                        "program")
        self.open("program")
        first, last = self.saved(self.panel("Clusters"), "CSV")
        self.assertEqual((first["cores used"][-4:], last["cores used"][-4:]), ("of 4", "of 2"))
        self.assertAlmostEqual(float(first["energy (pJ)"]),
                               sum(core["energy_pj"] for core in run["cores"] if core["core"] < 4))

    def test_a_generation_shows_the_prefill_attention_and_the_cache(self):
        self.write("decoder.onnx", Decoder().model())
        timing = self.json("generate", "decoder.onnx", "--timing-only", "--context", 20, "--core-count", 8, "-o",
                           "decoder")
        step = self.json("sim", "decoder", "--timing-only")
        self.open("decoder")
        attention = sum(layer["critical_ns"] for layer in step["layers"] if layer["op"] == "attention")
        cards = self.cards()
        self.assertEqual(cards["Attention"][0], f"{attention / step['latency_ns']:.1%}")
        self.assertIn(f"{timing['local_cache_bytes'] / 1024:.3g} KiB local", cards["Cache"][1])
        prefill, empty, full = self.saved(self.panel("Prefill and a token"), "CSV")
        self.assertRegex(prefill["run"], r"prefill of \d+ tokens")
        self.assertLess(float(empty["attention (ns)"]), float(full["attention (ns)"]))

    def test_programs_side_by_side(self):
        save_cnn(self.folder / "net.onnx")
        runs = [self.json("run", "net.onnx", "--target", chip, "-o", folder)
                for chip, folder in (("systolic", "<b>digital"), ("hermes64", "analog"))]
        self.open("<b>digital", "analog", width=800)
        self.assertEqual((self.texts("b"), self.script(CUT_OFF)), ([], []))
        rows = self.saved(self.panel("Side by side"), "CSV")
        self.assertEqual([(row["program"], row["chip"]) for row in rows],
                         [("<b>digital", "systolic"), ("analog", "hermes64")])
        self.assertAlmostEqual(float(rows[1]["energy ratio"]), runs[1]["energy_pj"] / runs[0]["energy_pj"])
        for row, run in zip(self.saved(self.panel("Energy by component"), "CSV"), runs):
            self.assertEqual(float(row["static (pJ)"]), run["energy_by_component_pj"]["static"])
        self.check_exports()


class Meshes(InBrowser):
    def open_chain(self, names, **options):
        save_chain(self.folder / "net.onnx", names)
        self.pimcc("compile", "net.onnx", "-o", "program", "--target", "mesh64", "--core-count", len(names),
                   "--crossbar-count", 1)
        self.open("program", **options)

    def colours(self, panel):
        found = self.script("return [...arguments[0].querySelectorAll('.mesh div')]"
                            ".map((cell) => getComputedStyle(cell).backgroundColor)", panel)
        return [[int(part) for part in re.findall(r"\d+", colour)] for colour in found]

    def test_readouts_are_whole_on_a_narrow_screen(self):
        self.open_chain([letter * 300 for letter in "abcd"], width=800)
        self.script("""document.querySelectorAll(".mesh div:first-child")
                .forEach((cell) => cell.dispatchEvent(new MouseEvent("mouseover", { bubbles: true })));
            [...document.querySelectorAll(".readout")].at(-1).textContent = "e".repeat(600)""")
        self.assertTrue(all(len(text) > 300 for text in self.texts(".readout")))
        self.assertEqual(self.script("return [...document.querySelectorAll('.readout')].filter((node) =>"
                                     "node.scrollHeight > node.clientHeight || node.scrollWidth > node.clientWidth)"),
                         [])

    def test_neighbours_differ_in_colour_and_a_legend_stays_short(self):
        self.open_chain([f"layer{index}" for index in range(64)])
        panel = self.panel("Mesh by layer")
        colours, layers = self.colours(panel), [row["main layer"] for row in self.saved(panel, "CSV")]
        pairs = [(core, core + step) for core, step in itertools.product(range(64), (1, 8)) if core + step < 64]
        for one, other in pairs:
            if layers[one] != layers[other]:
                self.assertGreater(math.dist(colours[one], colours[other]), LEAST_DISTANCE)
        for title in "Mesh by layer", "Timeline":
            texts = self.picture_texts(self.panel(title))
            self.assertEqual(sum(text.startswith("layer") for text in texts), 12)
            self.assertRegex("\n".join(texts), r"and 5\d more")
        self.assertLessEqual({"energy", "adc"}, self.picture_texts(self.panel("Energy by component")))
        self.assertIn("array", self.picture_texts(self.panel("Critical path")))
        self.assertTrue(any("→" in row["link"] for row in self.saved(self.panel("Busiest links"), "CSV")))

    def test_the_load_names_the_layer_of_the_chosen_resource(self):
        save_cnn(self.folder / "net.onnx")
        self.pimcc("compile", "net.onnx", "-o", "program", "--target", "mesh64", "--core-count", 1, "--layer", "*",
                   "unit=digital", "--layer", "head", "unit=crossbar")
        self.open("program")
        panel = self.panel("Mesh by load")
        for resource, layer in ("arrays", "head"), ("vector", "first"):
            panel.find_element("css selector", f"option[value={resource}]").click()
            self.assertIn(f"mostly for {layer}.", panel.text)

    def test_the_busiest_core_is_marked_and_clickable_and_the_scale_is_true_in_both_themes(self):
        self.pimcc("compile", FASHION / "model.onnx", "-o", "program", "--target", "mesh64", "--core-count", 16)
        self.open("program")
        panel = self.panel("Mesh by load")
        loads = {int(row["core"]): max(float(value) for name, value in row.items() if "busy" in name)
                 for row in self.saved(panel, "CSV")}
        most, least = max(loads, key=loads.get), min(loads, key=loads.get)
        for theme, word, sign in ("light", "Darker", -1), ("dark", "Brighter", 1):
            self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])
            self.eventually(lambda: f"{word} is busier" in panel.text)
            lightness = [colorsys.rgb_to_hls(*colour)[1] for colour in self.colours(panel)]
            self.assertGreater(sign * (lightness[most] - lightness[least]), 0)
            ramp = panel.find_element("css selector", ".scale i").value_of_css_property("background-image")
            self.assertTrue(ramp.endswith(f"rgb{tuple(self.colours(panel)[most])})"), ramp)
        marked, = panel.find_elements("css selector", ".busiest")
        self.assertTrue(marked.get_attribute("title").startswith(f"Core {most}:"))
        marked.click()
        self.assertEqual({row["core"] for row in self.saved(self.panel("Timeline"), "CSV")}, {str(most)})

    def test_a_thousand_layers_come_a_page_at_a_time(self):
        save_chain(self.folder / "net.onnx", [f"layer{index}" for index in range(1000)])
        self.pimcc("compile", "net.onnx", "-o", "program", "--target", "mesh64")
        self.open("program")
        panel = self.panel("Layers")
        names = [layer["name"] for layer in self.json("sim", "program")["layers"]]
        self.press(panel, "›")
        self.assertEqual(self.texts("section:last-child td.name"), names[200:400])
        self.assertEqual([row["layer"] for row in self.saved(panel, "CSV")], names)
        self.script("dispatchEvent(new Event('beforeprint'))")
        self.assertEqual(self.texts("section:last-child td.name"), names)
