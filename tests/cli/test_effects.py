"""No setting is ignored in silence: each chip key and each option changes what the user gets, or is spoken of.

The keys come from `pimcc chip` and the options from `--help`, so a new one is tried without being listed here.
"""

import json
import re
import shlex
import shutil
from dataclasses import dataclass

import numpy as np
from decoders import Decoder
from onnx_models import INT64, ModelTest, node, port, reals

# These only repeat a setting, so a change in them is no effect.
ECHOING_KEYS = {"chip", "chips", "timing_rules", "numerics", "goal"}
ECHOING_FILES = re.compile(r"program/(config|calibration|layers)\.json|results/")

DEFAULT = "run mixed.onnx --effort 0 --core-count 16 --input i=index.npy --output-dir out/values"
RUN = "run net.onnx --effort 0 --core-count 4 --output-dir out/values"
TINY = "run net.onnx --effort 0 --core-count 2 --crossbar-count 2"
DEVICE = f"{RUN} --numerics device --atol 1e9"
# Without compensation, drift takes every result to the end of its range, where nothing else shows.
AGED = f"{DEVICE} --set device.drift_time=1d --set device.drift_compensation=true"
SPILLING = "run wide.onnx --effort 0 --core-count 1 --set local_memory.bytes=4096"
KINDS = "run net.onnx --effort 0 --target diana"
STREAMS = ("core.loops", "line_buffer.", "accumulator.", "stages.", "network.multicast")
NEAR_MEMORIES = ("cluster_memory.", "shared_memory.")
# Each command line, and the keys that it is for, by their beginnings.
KEY_SCENARIOS = {
    DEFAULT: "",
    f"{TINY} --set crossbar.rewritable=true": ("crossbar.rewritable", "crossbar.write_", "crossbar.endurance"),
    f"{TINY} --chips 4": "link.",
    f"{RUN} --set crossbar.digital=true": ("dac.", "sample_hold.", "adc.", "adder_tree.", "area."),
    f"{RUN} --numerics ideal": ("device.", "crossbar.signed_cells"),
    f"{RUN} --layer '*' unit=digital": ("precision.", "scaler."),
    f"{DEVICE} --target mesh256": ("device.", "crossbar.signed_cells"),
    "run plain.onnx --effort 0 --core-count 4": ("vector.", "scaler.", "resident.", *NEAR_MEMORIES),
    f"{RUN} --set precision.activation=4 --set adc.count=7": ("rules.packed_elements", "rules.round_up_passes"),
    f"{RUN} --set device.differential=true --set crossbar.cell_bits=1": "device.sign_in_slices",
    f"{RUN} --set adc.cycles=2.5": "rules.fractional_cycles",
    f"{RUN} --timing-rules pimsim": ("core.", "crossbar.static_power", "adc.static_power", "network.hop_energy",
                                     "scaler.", "vector.f", *STREAMS),
    f"{RUN} --set shift_adder.cycles=0": ("shift_adder.", "rules.scalar_load_waits"),
    "chip --peak": ("core.", "adc.", "link.", "vector.", "local_memory.", "area.", *STREAMS, "resident.",
                    "shared_memory."),
    "inspect net.onnx --core-count 1 --crossbar-count 32 --crossbar-size 16":
        ("core.", "adc.", "device.", "crossbar.read_", "crossbar.rows"),
    "sim overwriting.json": "rules.write_after_write",
    f"{RUN} --set dac.bits=4": "dac.pulse_width",
    "generate decoder.onnx --effort 0 --core-count 4 --timing-only --context 8": "precision.cache",
    f"{RUN} --set input_buffer.cycles=1": "input_buffer.",
    f"{RUN} --set adc.bits=6 --set dac.bits=2 --crossbar-size 64 --set local_memory.bytes=65536 --set vector.width=8 "
    "--set technology.voltage=0.7 --set adc.cycles=0.25 --set crossbar.cell_bits=2 --set vector.cycles=2":
        "scaling.",
    f"{RUN} --set scaling.enabled=false": "technology.",
    DEVICE: ("device.", "crossbar.signed_cells"),
    f"{DEVICE} --set device.wire_resistance=2": "device.max_conductance",
    f"{DEVICE} --set device.drift_time=10 --set device.drift_exponent=0.001": "device.drift_",
    f"{AGED} --set device.model=pcm": "device.",
    f"{AGED} --set device.model=pcm_hermes": "device.",
    f"{AGED} --set device.model=reram": "device.",
    f"{AGED} --target table.json": "device.",
    f"{DEVICE} --set crossbar.digital=true": "device.",
    f"{RUN} --target mesh256": (*STREAMS, *NEAR_MEMORIES, "cluster.", "area.", "rules.exact_"),
    f"{RUN} --set core.loops=false": STREAMS,
    f"{RUN} --set accumulator.bytes=0": ("line_buffer.", "accumulator.", "stages."),
    f"{RUN} --set crossbar.bank_rows=16": "area.bank",
    f"{RUN} --target systolic": ("adder_tree.", "crossbar.systolic", "crossbar.second_set"),
    f"{TINY} --set crossbar.rewritable=true --resident-weights": "crossbar.write_",
    SPILLING: "cluster_memory.",
    f"{SPILLING} --set cluster_memory.bytes=0": "shared_memory.",
    f"{KINDS} --layer '*' core=analog": ("kinds.digital.crossbar.read_", "kinds.digital.adc.", "adder_tree."),
    f"{KINDS} --layer '*' core=digital": ("kinds.digital.crossbar.read_", "kinds.digital.adder_tree.", "adc.",
                                          "crossbar.read_"),
}
LABELS = {"name", "format_version"}
# All that these do is to let a model run, so a refusal is their effect.
LIMITS = {"global_memory.bytes", "crossbar.rewritable"}
# These apply to every run, and may find nothing to object to. Each must still have an effect in some scenario.
GUARDS = {"rules.write_after_write", "--rtol", "--atol", "--ignore-attributes"}
# Where twice or half the value is impossible, or too small a change.
KEY_VALUES = {
    "local_memory.bytes": [1 << 16], "global_memory.bytes": [16], "network.global_core": [0],
    "network.rows": [2], "network.columns": [2], "device.model": ["pcm", "reram"], "device.drift_time": ["10y"],
    "device.on_off_ratio": [5], "device.wire_resistance": [20], "device.stuck_off": [0.1], "device.stuck_on": [0.1],
    "device.programming_noise": [0.1], "device.read_noise": [0.1], "device.drift_exponent": [0.2],
    "device.dac_noise": [0.1], "device.adc_noise": [0.1], "device.die_spread": [0.1], "device.row_resistance": [20],
    "device.column_resistance": [20],
    "device.drift_spread": [0.05], "adc.integrated_bits": [4], "scaling.adc_energy_per_bit": [3],
    "cluster_memory.bytes": [1 << 16], "shared_memory.bytes": [1 << 16], "line_buffer.bytes": [1 << 12],
    "accumulator.bytes": [1 << 12], "cluster.cores": [2],
    "scaling.adc_area_per_bit": [3], "vector.format": ["float32", "float16"], "technology.voltage": [0.7],
    "crossbar.phases": [4], "scaling.threshold": [0.3], "crossbar.input_share": [0.25], "crossbar.weight_share": [0.25],
    "dac.data_share": [0.25], "adc.data_share": [0.25], "network.data_share": [0.25],
}

SMALL = "--effort 0 --core-count 6 --json"
COMMANDS = {
    "run": f"net.onnx {SMALL} --output-dir out/values",
    "compile": f"net.onnx {SMALL} --output out/program",
    "opt": "net.onnx --core-count 6 --passes {passes}",
    "inspect": "net.onnx --json --core-count 1 --crossbar-count 2 --crossbar-size 16",
    "sim": "program --json --data data",
    "generate": f"decoder.onnx {SMALL} --prompt ids.npy --tokens 2 --output-dir out/values",
    "sweep": f"net.onnx {SMALL} --vary adc.count=16,32 --output out/results",
    "accuracy": f"net.onnx {SMALL} --images images.npy --output out/program",
    "protect": f"net.onnx {SMALL} --images images.npy --limit 6 --max-loss 0.9",
    "advise": f"net.onnx {SMALL}",
    "report": "program --output out/page.html",
    "chip": "--output out/chip.json",
    "disasm": "program",
    "vectors": "reusing --json --data data --output out/vectors",
}
# Results must not depend on the last two.
WITHOUT_EFFECT = {"--help", "--threads", "--memory"}
# A message may name such an option by the key that it sets.
KEYS_OF_OPTIONS = {"--core-count": ["core.count"], "--resident-io": ["resident.io"],
                   "--resident-weights": ["resident.weights"]}
PRINTING_TEXT = {"--json", "--breakdown", "--report", "--explain", "--dump"}
# By option, or by command and option. One of the values must do something; a flag needs no entry.
OPTION_VALUES = {
    "--output": ["out/other"], "--output-dir": ["out/other"], "--seed": ["2"], "--title": ["Other"],
    "--figures": ["out/figures"],
    "--shape": ["x=2x2x6x6"], "generate --shape": ["input_ids=1x1"], "--constant": ["g=g.npy"], "--batch": ["2"],
    "--cut": ["flat"], "--weights": ["v"], "--ignore-attributes": ["foreign"],
    "--target": ["isaac168", "costly.json"], "--core-count": ["8"], "--chips": ["8"], "inspect --chips": ["256"],
    "--crossbar-count": ["4", "256"],
    "--crossbar-size": ["64", "256"], "--timing-rules": ["pimsim"], "--set": ["adc.bits=4", "crossbar.cell_bits=2"],
    "--plan": ["plan.json"], "generate --plan": ["decoder_plan.json"], "--export-plan": ["out/plan.json"],
    "--schedule": ["tasks.json"], "--export-tasks": ["out/tasks.json"], "--scheduler": ["dcp"],
    "opt --scheduler": ["dcp", "peft"],  # the search may choose either
    "--conductances": ["out/cells.npz"], "generate --objective": ["energy", "throughput"],
    "--dcp-window": ["2"], "--objective": ["throughput", "energy"], "--effort": ["1"], "opt --effort": ["0"],
    "--lowering": ["conv=vector"], "generate --lowering": ["{dense}=vector"],
    "--replicas": ["conv=3"], "generate --replicas": ["{dense}=2"], "--explain": ["conv"],
    "generate --explain": ["{dense}"], "--layer": ["'*' weight=16"], "--layers": ["layers.json"],
    "--disable": ["fusion,packing,replication,placement"], "--state": ["g=next"], "--dump-ir": ["out/ir"],
    "--format": ["binary"], "chip --format": ["pimsim"], "--stop-after": ["graph"], "compile --dot": ["out/dot"],
    "--passes": ["''"], "--input": ["x=other.npy"], "--data": ["other_data"], "--rtol": ["1e9", "0"],
    "--atol": ["1e9", "0"], "--samples": ["3"], "sweep --samples": ["1"],
    "--numerics": ["device"], "accuracy --numerics": ["ideal"],
    "vectors --limit": ["1"], "--calibrate": ["other_images.npy"], "generate --calibrate": ["token.npy"],
    "--trace": ["out/trace.json"],
    "--text-trace": ["out/trace.txt"], "--trace-cores": ["0"], "--trace-window": ["0:100"], "--dump": ["global:0:8"],
    "--prompt": ["text.npy"], "--tokens": ["3"], "--context": ["6", "30"], "--prompt-length": ["9"],
    "--stop-token": ["{first_token}"], "--cache": ["global"],
    "--role": ["words_in=tokens"], "--file": ["sweep.json"], "--vary": ["adc.bits=5,6"], "--shard": ["1/2"],
    "--minimize": ["latency_ns"], "--maximize": ["tops"], "--require": ["area_mm2<=0.1"], "--budget": ["1"],
    "--images": ["other_images.npy"], "--labels": ["labels.npy"], "--limit": ["9"], "--seeds": ["2"],
    "sweep --input": ["x=images.npy"], "accuracy --input": ["x=other_images.npy"],
    "protect --input": ["x=other_images.npy"], "--calibration-samples": ["1"], "--text": ["text.npy"],
    "--targets": ["targets.npy"], "--threshold": ["0.5"],
    "--max-loss": ["0"], "--cores": ["0"], "--from": ["2"], "--count": ["2"], "--pimsim": ["out/program.gz"],
}
# The command lines on which an option takes hold, if the usual ones give it nothing to work on.
OPTION_SCENARIOS = {
    "--constant": [f"run ports.onnx {SMALL}"], "--weights": [f"run ports.onnx {SMALL} --timing-only"],
    "--state": [f"run ports.onnx {SMALL}"], "--ignore-attributes": [f"run foreign.onnx {SMALL}"],
    "--role": [f"generate renamed.onnx {SMALL} --prompt ids.npy --tokens 2"],
    "--dcp-window": [f"run net.onnx {SMALL} --scheduler dcp"],
    "--objective": [f"run net.onnx {SMALL} --plan plan.json",
                    "generate decoder.onnx --json --core-count 4 --timing-only --context 8 --effort 1"],
    "--rtol": [f"run net.onnx {SMALL} --atol 0", f"sweep {COMMANDS['sweep']} --check --atol 0"],
    "--atol": [f"run net.onnx {SMALL} --rtol 0", f"sweep {COMMANDS['sweep']} --check --rtol 0"],
    "--calibrate": [f"run {COMMANDS['run']} --numerics device", f"generate {COMMANDS['generate']} --numerics device",
                    f"sweep {COMMANDS['sweep']} --images images.npy"],
    "--trace-cores": ["sim program --trace out/trace.json"], "--trace-window": ["sim program --trace out/trace.json"],
    "--prompt-length": [f"generate decoder.onnx {SMALL} --timing-only --tokens 2"],
    "--no-prefill": [f"generate decoder.onnx {SMALL} --timing-only --tokens 2 --context 8"],
    "--require": [f"sweep {COMMANDS['sweep']} --minimize energy_pj"],
    "--budget": [f"sweep {COMMANDS['sweep']} --minimize energy_pj"],
    "--dot": ["opt net.onnx"], "--peak": ["chip --json"], "--cores": ["disasm plain --pimsim out/program.gz"],
    "--pimsim": ["disasm plain"],
    "--merge": ["sweep shard --json --output out/results"],
    "--input": [f"accuracy net.onnx {SMALL}"], "--text": [f"accuracy decoder.onnx {SMALL}"],
    "--context": [f"accuracy decoder.onnx {SMALL} --text text.npy"],
    "--no-stop": [f"generate stopping/decoder.onnx {SMALL} --prompt ids.npy --tokens 2"],
    "--batch": [f"generate decoder.onnx {SMALL} --timing-only --context 8",
                f"sweep decoder.onnx {SMALL} --context 8 --output out/results"],
}


# Compiled programs give an address time to rest before they write it again.
OVERWRITING = {"config": {"core_cnt": 1}, "core0": [
    {"op": "sldi", "rd": 1, "imm": 4096}, {"op": "vrelu", "rd": 0, "rs1": 1, "len": 64},
    {"op": "lldi", "rd": 0, "imm": 0, "len": 64}]}
PASS_TIME = re.compile(r"note: [\w-]+ +[\d.]+ s")
NO_EFFECT = "can have no effect"


@dataclass
class Outcome:
    status: int
    results: tuple
    messages: set


def without_echoes(value):
    if isinstance(value, dict):
        return {key: without_echoes(item) for key, item in value.items() if key not in ECHOING_KEYS}
    return [without_echoes(item) for item in value] if isinstance(value, list) else value


def contents(file):
    if file.name == "compile.json":
        return json.loads(file.read_text()).get("candidates")
    return None if ECHOING_FILES.search(str(file)) else file.read_bytes()


def flattened(tree, prefix=""):
    for name, value in tree.items():
        yield from flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def other_values(key, value):
    if key in KEY_VALUES:
        return [other for other in KEY_VALUES[key] if other != value]
    if isinstance(value, bool):
        return [json.dumps(not value)]
    return [value * 2, value // 2 or 1] if value else [2]


def mentions(messages, names):
    return any(re.search(rf"{re.escape(name)}(?![\w-])", message) for name in names for message in messages)


def without_option(line, option):
    return re.sub(rf" {option}(?= |$)( [^-]\S*)?", "", line)


class Effects(ModelTest):
    searches = False  # it would take too long

    def setUp(self):
        super().setUp()
        self.write("decoder.onnx", Decoder().model())
        self.maxDiff = None
        self.outcomes = {}
        layers = [node("Conv", "x k", "a", name="conv", pads=[1] * 4), node("Relu", "a", "b"),
                  node("Conv", "x j", "c", name="side", pads=[1] * 4), node("Add", "b c", "d"),
                  node("Flatten", "d", "flat"), node("MatMul", "flat w", "scores", name="dense")]
        # These tasks are tied to no crossbar, so the schedulers have a choice.
        layers += [node("Softmax", "scores", "s"), node("LogSoftmax", "scores", "t"), node("ReduceMax", "scores", "m"),
                   node("Sum", "s t m")]
        weights = dict(k=reals(16, 2, 3, 3), j=reals(16, 2, 3, 3)[::-1], w=reals(576, 10) / 100)
        image = port("x", ["N", 2, 6, 6])
        self.model(layers, [image], file="net.onnx", **weights)
        self.model([node("MatMul", "x w")], file="plain.onnx", w=reals(3, 4))
        # Its values outgrow a small local memory.
        self.model([node("Softmax", "x", "a", axis=1), node("Softmax", "a", "b", axis=0), node("Mul", "b c")],
                   [port("x", [48, 64])], file="wide.onnx", c=reals(48, 64))
        # Some rules are for instructions that only a look-up or a reduction has.
        lookup = [node("Gather", "table i", "row"), node("Mul", "row row", "squares"),
                  node("ReduceMean", "squares", "z")]
        self.model(layers + lookup, [image, port("i", [1], INT64)], "y z", file="mixed.onnx", table=reals(8, 200),
                   **weights)

    def outcome(self, line):
        """What the user gets: all that is printed and all that is written, which goes below `out`."""
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        done = self.pimcc(*shlex.split(line), "--threads", 1, status=[0, 1, 2])
        has_figures = "--json" in line and not line.startswith("chip")
        printed = without_echoes(json.loads(done.stdout)) if has_figures else done.stdout
        files = {str(file): contents(file) for file in out.rglob("*") if file.is_file() and file.parent.name != "rows"}
        for stored in self.folder.glob("*/calibration.json"):  # it would reach the commands that follow
            files[str(stored)] = stored.read_bytes()
            stored.unlink()
        lines = done.stderr.splitlines()
        messages = {text for text in lines
                    if text.startswith(("note:", "warning:", "error:")) and not PASS_TIME.fullmatch(text)}
        has_listing = any(text not in messages for text in lines)
        return Outcome(done.returncode, (printed, files, has_listing and done.returncode != 2), messages)

    def usual(self, line):
        if line not in self.outcomes:
            self.outcomes[line] = self.outcome(line)
            self.assertEqual(self.outcome(line).results, self.outcomes[line].results, f"{line} varies by itself")
        return self.outcomes[line]

    def verdict(self, usual, changed_lines, names, is_limit=False):
        """"effect"; or "told", by a refusal or a new message with one of the names; or the fault."""
        verdict = "is ignored"
        for line in changed_lines:
            changed = self.outcome(line)
            messages = changed.messages - usual.messages
            if changed.results != usual.results and (changed.status != 2 or is_limit):
                idle = [message.split(NO_EFFECT)[0] for message in messages if NO_EFFECT in message]
                return "is wrongly said to do nothing" if mentions(idle, names) else "effect"
            if changed.status == 2:
                verdict = "told"
            elif mentions(messages, names):
                return "told"
        return "told" if verdict == "is ignored" and names[0] in GUARDS else verdict

    def test_every_chip_key(self):
        np.save(self.folder / "index.npy", np.array([3]))
        cells = [[{"target": target, "mean": target * kept, "deviation": 0.02} for target in (0, 1)]
                 for kept in (1, 0.5)]
        self.write("table.json", {"cell_table": [{"seconds": 1, "cells": cells[0]},
                                                 {"seconds": 1e9, "cells": cells[1]}]})
        self.write("overwriting.json", OVERWRITING)
        faults = []
        unproven = dict(flattened(self.json("chip"))).keys() - LABELS
        for scenario, beginnings in KEY_SCENARIOS.items():
            line = f"{scenario} --json"
            usual = self.usual(line)
            self.assertEqual(usual.status, 0, usual.messages)
            chip_options = re.findall(r"(--set|--target|--core-count|--crossbar-\w+) (\S+)", line)
            for key, value in flattened(self.json("chip", *sum(chip_options, ()))):
                if key in LABELS or key == "cell_table" or not key.startswith(beginnings):
                    continue
                others = [f"{line} --set {key}={other}" for other in other_values(key, value)]
                verdict = self.verdict(usual, others, [key], is_limit=key in LIMITS)
                if verdict == "effect":
                    unproven.discard(key)
                elif verdict != "told":
                    faults.append(f"{key} {verdict} by: {scenario}")
        faults += [f"{key} never has an effect" for key in sorted(unproven)]
        self.assertFalse(faults, "\n" + "\n".join(faults))

    def test_a_key_is_judged_on_the_kinds_of_cores_that_it_reaches(self):
        def notes(*options):
            done = self.pimcc(*KINDS.split(), *options, status=[0, 1])
            return "\n".join(line for line in done.stderr.splitlines() if "no effect" in line)

        analog, digital = (["--layer", "*", f"core={kind}"] for kind in ("analog", "digital"))
        self.assertIn("drop --set kinds.digital.crossbar.digital=true", notes("--set", "kinds.digital.adc.energy=3"))
        self.assertIn("only digital arrays", notes("--set", "adder_tree.energy=3"))
        self.assertEqual(notes(*digital, "--set", "kinds.digital.adder_tree.energy=3"), "")
        self.assertIn("core=digital", notes(*analog, "--set", "kinds.digital.adder_tree.energy=3"))
        noise = ["--set", "device.read_noise=0.1", "--numerics", "device"]
        self.assertEqual(notes(*analog, *noise), "")
        self.assertIn("core=analog", notes(*digital, *noise))
        # A new kind copies the first one's keys.
        self.assertEqual(notes("--set", "adder_tree.energy=3", "--set", "kinds.new.crossbar.digital=true",
                               "--layer", "*", "core=new"), "")

    def write_what_options_name(self):
        ports = [port("x", [2, 3]), port("v", [3, 4]), port("g", [2, 4])]
        self.model([node("MatMul", "x v", "a"), node("Add", "a g", "next"), node("Relu", "next")], ports, "y next",
                   file="ports.onnx")
        self.model([node("Relu", "x", foreign=1)], file="foreign.onnx")
        self.write("renamed.onnx", Decoder(tokens_name="words_in").model())
        arrays = {"images": reals(12, 2, 6, 6), "other_images": reals(9, 2, 6, 6), "labels": np.arange(12) % 10,
                  "other": reals(1, 2, 6, 6) * 2, "targets": reals(12, 10), "g": reals(2, 4),
                  "ids": np.array([3, 7]), "token": np.array([5]),
                  "text": np.arange(10)}
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        self.write("layers.json", {"format_version": 1, "layers": {"*": {"weight": 16}}})
        self.write("sweep.json", {"set": {"adc.bits": 5}})
        self.write("costly.json", {"core.count": 4, "adc.bits": 10})
        for folder, array in ("data", reals(1, 2, 6, 6)), ("other_data", arrays["other"]):
            (self.folder / folder).mkdir()
            np.save(self.folder / folder / "input_0.npy", array)
        for line in ("run net.onnx --output program --data data --output-dir data",
                     "compile net.onnx --output plain --timing-rules pimsim",
                     "compile net.onnx --output reusing --disable packing,replication",
                     "compile net.onnx --output unused --replicas conv=3 --export-plan plan.json",
                     "compile net.onnx --output unused --scheduler dcp --export-tasks tasks.json",
                     "generate decoder.onnx --prompt ids.npy --tokens 2 --layer * weight=16 "
                     "--export-plan decoder_plan.json", "sweep net.onnx --output shard"):
            self.pimcc(*line.split(), *SMALL.split())

    def options_of(self, command):
        """Each option, whether it takes a value, and its help."""
        text = re.sub(r"\n {20,}", "  ", self.pimcc(command, "--help").stdout)
        for option, placeholder, meaning in re.findall(r"^  (?:-\w,)?(--[\w-]+)( \S+)?.*?  +(.*)", text, re.MULTILINE):
            yield option, bool(placeholder), meaning

    def test_every_option(self):
        self.write_what_options_name()
        commands = re.findall(r"^  (\w+)  +[A-Z]", self.pimcc("--help").stdout, re.MULTILINE)
        self.assertCountEqual(commands, COMMANDS)
        passes = [row.split()[0] for row in self.pimcc("opt", "--list").stdout.splitlines()[1:]]
        dense = json.loads((self.folder / "decoder_plan.json").read_text())["layers"][0]["layer"]
        first_token = Decoder().continuation([3, 7], 1)[0][0]
        self.write("stopping/generation_config.json", {"eos_token_id": first_token})
        self.write("stopping/decoder.onnx", Decoder().model())
        faults = []
        has_effect = {}  # commands share an option if they give the same help for it
        for command in commands:
            ordinary = f"{command} {COMMANDS[command]}".format(passes=",".join(passes))
            self.assertEqual(self.usual(ordinary).status, 0, ordinary)
            self.assertNotIn("no effect", str(self.usual(ordinary).messages))
            for option, takes_value, meaning in self.options_of(command):
                if option in WITHOUT_EFFECT:
                    continue
                values = OPTION_VALUES.get(f"{command} {option}") or OPTION_VALUES[option] if takes_value else [""]
                values = [value.format(dense=dense, first_token=first_token) for value in values]
                scenarios = [ordinary] + [line for line in OPTION_SCENARIOS.get(option, []) if line.startswith(command)]
                for line in scenarios:
                    line = without_option(line, "--json") if option in PRINTING_TEXT else line
                    rest = line if option == "--vary" else without_option(line, option)
                    names = [option, option[2:].replace("-", "_"), *(f"'{value.split('=')[0]}'" for value in values)]
                    names += KEYS_OF_OPTIONS.get(option, [])
                    verdict = self.verdict(self.usual(line), [f"{rest} {option} {value}" for value in values], names)
                    has_effect[option, meaning] = has_effect.get((option, meaning)) or verdict == "effect"
                    if verdict not in ("effect", "told"):
                        faults.append(f"{option} {verdict} by: {line}")
        faults += [f"{option} never has an effect ({meaning})" for (option, meaning), has in has_effect.items()
                   if not has]
        self.assertFalse(faults, "\n" + "\n".join(faults))
