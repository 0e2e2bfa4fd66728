"""pimcc generate, perplexities, and states that stay on the chip."""

import subprocess
import sys

import numpy as np
import run_program
from decoders import HEADS, POSITIONS, SIZE, VOCABULARY, Decoder
from harness import ROOT
from onnx_models import ModelTest, node, port, reals

PROMPT = [3, 41, 7, 7, 19, 0, 33, 12, 5]
FLOAT_BYTES = 2
REWRITABLE = ["--set", "crossbar.rewritable=true", "--set", "crossbar.write_time=2ns"]


class GenerateTest(ModelTest):
    searches = False  # it would take too long

    def save(self, decoder=Decoder(), prompt=PROMPT):
        np.save(self.folder / "prompt.npy", prompt)
        return self.write("model.onnx", decoder.model())

    def generates(self, decoder, *options, source=None, prompt=PROMPT, count=12):
        model = self.save(decoder, prompt)
        result = self.json("generate", source or model, "--prompt", "prompt.npy", "--tokens", count, "--output-dir",
                           "out", *options)
        tokens, logits = decoder.continuation(prompt, count)
        self.assertEqual((result["tokens"], np.load(self.folder / "out/tokens.npy").tolist()), (tokens, tokens))
        np.testing.assert_allclose(np.load(self.folder / "out/last_logits.npy"), logits, atol=1e-3)
        return result

    def test_every_form_of_export_and_kind_of_attention(self):
        for decoder in (Decoder(), Decoder("merged"), Decoder("opset23", cap=2), Decoder("opset24"),
                        Decoder("genai", window=5, cap=2), Decoder(has_positions=False), Decoder(shared_heads=1),
                        Decoder(shared_heads=HEADS, alibi=True), Decoder(window=4, cap=1.5, alibi=True),
                        Decoder(window=20), Decoder("merged", has_positions=False)):
            with self.subTest(decoder):
                self.assertEqual(self.generates(decoder)["prefill_tokens"], len(PROMPT) - 1)

    def test_on_chips_that_cut_spill_and_rewrite(self):
        decoder = Decoder(window=9, alibi=True)
        small = ["--set", "local_memory.bytes=1024", "--crossbar-size", 16]
        self.assertEqual(self.generates(decoder, *small)["spilled_cache_bytes"], 0)
        spilled = self.generates(decoder, *small, "--core-count", 1, "--set", "precision.activation=12", "--set",
                                 "cluster_memory.bytes=0", "--set", "shared_memory.bytes=0")
        self.assertEqual(spilled["local_cache_bytes"] + spilled["spilled_cache_bytes"], 21 * 2 * 2 * 2 * (SIZE + 2))
        self.assertGreater(spilled["spilled_cache_bytes"], 0)
        tiny = ["--core-count", 2, "--crossbar-count", 2]
        self.assertGreater(self.generates(decoder, *tiny, *REWRITABLE)["prefill_tokens"], 1)
        self.assertEqual(self.generates(decoder, *tiny, "--chips", "auto")["chips"], 3)

    def test_a_kept_program_generates_from_other_prompts(self):
        self.generates(Decoder(), "--context", POSITIONS, "-o", "program")
        for prompt in [4], PROMPT[:5], PROMPT * 3:
            self.generates(Decoder(), source="program", prompt=prompt)
        self.refused("generate", "program", "--prompt", "prompt.npy", "--tokens", 30, saying="context of 40")
        self.refused("generate", "program", "--prompt", "prompt.npy", "--effort", 2, saying="compiled already")
        self.assertEqual(self.json("sim", "program")["latency_ns"],
                         self.json("generate", "program", "--timing-only", "--no-prefill", "--prompt-length", 40,
                                   "--tokens", 1)["first_token_ns"])

    def test_an_interpreter_written_from_the_manual_agrees(self):
        decoder = Decoder(window=6, cap=2, alibi=True)
        self.generates(decoder, "-o", "program", "--set", "local_memory.bytes=1024", "--crossbar-size", 16,
                       "--core-count", 1)
        machine = run_program.Machine(self.folder / "program")
        for position, token in enumerate(PROMPT * 2):
            logits = machine.run([np.array([[token]]), np.array([position])], position)[0]
        np.testing.assert_allclose(logits.ravel(), decoder.logits(PROMPT * 2)[-1], atol=1e-3)

    def test_time_follows_the_position_and_the_cache_stays_on_the_chip(self):
        result = self.json("generate", self.save(), "--timing-only", "--prompt-length", 1, "--tokens", POSITIONS)
        self.assertTrue((np.diff(result["token_ns"]) > 0).all())
        self.assertLess(result["global_bytes_per_token"], FLOAT_BYTES * (2 * 32 + VOCABULARY + 32))
        self.assertAlmostEqual(result["tokens_per_s"] * np.mean(result["token_ns"]), 1e9, delta=1)
        whole = self.json("generate", "model.onnx", "--timing-only", "--prompt-length", 33, "--tokens", 1)
        self.assertLess(whole["first_token_ns"], sum(result["token_ns"][:32]) / 2)

    def test_wear_and_energy_by_component_are_those_of_a_token(self):
        chip = ["--core-count", 2, "--crossbar-count", 2, *REWRITABLE]
        result = self.generates(Decoder(), *chip, "-o", "program")
        one_run = self.json("sim", "program")
        self.assertGreater(result["cell_writes"], 0)
        for key in "cell_writes", "lifetime_runs":
            self.assertEqual(result[key], one_run[key])
        self.assertAlmostEqual(sum(result["energy_by_component_pj"].values()) / result["energy_pj_per_token"], 1)
        self.assertIn("the first wears out after", self.pimcc("generate", "program", "--timing-only").stdout)
        stationary = self.generates(Decoder())
        self.assertEqual((stationary["cell_writes"], stationary["lifetime_runs"]), (0, None))

    def test_other_names_take_a_role(self):
        decoder = Decoder(tokens_name="words_in")
        self.refused("generate", self.save(decoder), "--prompt", "prompt.npy", saying="--role words_in=ROLE")
        self.generates(decoder, "--role", "words_in=tokens")

    def test_refusals(self):
        asking = ["generate", self.save(), "--prompt", "prompt.npy"]
        self.refused(*asking, "--context", 8, saying="prompt of 9 tokens is longer than the context of 8")
        self.refused(*asking, "--context", 41, saying="beyond the model's 40 positions")
        self.refused(*asking, "--tokens", 33, saying="beyond the model's 40 positions")
        self.generates(Decoder(), count=32)
        self.save(prompt=[1, VOCABULARY])
        self.refused(*asking, saying="token 1 is 50, outside the model's vocabulary")
        self.model([node("Relu", "x")])
        self.refused(*asking, saying="no key-value cache")

    def test_perplexity_and_the_device(self):
        text = PROMPT * 3
        logits = Decoder().logits(text)[:-1]
        surprise = np.log(np.exp(logits).sum(1)) - logits[range(len(logits)), text[1:]]
        fine = ["--set", "device.lossless_adc=true", "--set", "vector.format=float32",
                *(f"--set=precision.{key}=16" for key in ("weight", "activation", "partial_sum", "cache"))]
        result = self.json("accuracy", self.save(prompt=text), "--text", "prompt.npy", *fine)
        self.assertAlmostEqual(np.log(result["ideal_perplexity"]), surprise.mean(), places=4)
        self.assertAlmostEqual(np.log(result["device_perplexity"]), surprise.mean(), places=2)
        self.assertNotEqual(result["device_perplexity"], result["ideal_perplexity"])
        noisy = self.json("generate", self.save(), "--prompt", "prompt.npy", "--numerics", "device", "--set",
                          "device.programming_noise=0.2")
        self.assertNotEqual(noisy["tokens"], Decoder().continuation(PROMPT, 16)[0])

    def test_a_sweep_over_contexts(self):
        rows = self.json("sweep", self.save(), "--vary", "context=8,32,64", "--tokens", 2, "-o", "sweep")["rows"]
        self.assertEqual([row["status"] for row in rows], ["ok", "ok", "refused"])
        alone = self.json("generate", "model.onnx", "--timing-only", "--context", 32, "--tokens", 2)
        for key in "first_token_ns", "tokens_per_s", "energy_pj_per_token":
            self.assertEqual(rows[1][key], alone[key])

    def test_the_manuals_example(self):
        subprocess.run([sys.executable, ROOT / "examples/language_model/make_model.py"], cwd=self.folder, check=True)
        result = self.json("generate", "echo.onnx", "--prompt", "prompt.npy", "--tokens", 8)
        self.assertEqual(result["tokens"], [3, 1, 4, 1, 3, 1, 4, 1])

    def test_a_step_runs_from_an_empty_cache(self):
        shapes = [f"--shape=past_key_values.{i}.{kind}=1x2x0x8" for i in (0, 1) for kind in ("key", "value")]
        np.save(self.folder / "mask.npy", np.ones((1, 3), "i8"))
        self.assertTrue(self.json("run", self.save(Decoder("genai")), "--shape", "input_ids=1x3", "--input",
                                  "attention_mask=mask.npy", *shapes)["match"])


class StateTest(ModelTest):
    def test_a_recurrent_state_stays_on_the_chip(self):
        nodes = [node("MatMul", "h w", "mixed"), node("Add", "mixed x", "sum"), node("Tanh", "sum", "next"),
                 node("ReduceSum", "next")]
        model = self.model(nodes, [port("h", [1, 300]), port("x", [1, 300])], "next y", w=reals(300, 300) / 20)
        for options in [], ["--objective", "throughput"]:
            result = self.json("run", model, "--state", "h=next", "--samples", 5, *options)
            self.assertEqual((result["match"], result["traffic"]["store_bytes"]), (True, 5 * FLOAT_BYTES))
        for memory in 400, 800, 1400:
            spilled = self.json("run", model, "--state", "h=next", "--samples", 5, "--target", "mesh256",
                                "--core-count", 1, "--crossbar-size", 32, "--set", f"local_memory.bytes={memory}")
            self.assertTrue(spilled["match"])
        self.refused("run", model, "--state", "h=y", saying="a state keeps its shape")
        self.refused("run", model, "--state", "hh=next", saying="did you mean 'h'")


class AttentionTest(ModelTest):
    def attention(self):
        nodes = [node("MatMul", "q k", "scores"), node("Softmax", "scores", "weights"), node("MatMul", "weights v")]
        return self.model(nodes, [port("q", [2, 150, 64]), port("k", [2, 64, 150]), port("v", [2, 150, 64])])

    def test_no_score_has_an_instruction(self):
        by_rows = self.json("run", self.attention(), "--core-count", 4)
        one_by_one = self.json("run", "model.onnx", "--core-count", 4, "--disable", "row-products")
        self.assertTrue(by_rows["match"] and one_by_one["match"])
        self.assertLess(by_rows["instructions"], one_by_one["instructions"] / 5)

    def test_crossbars_are_written_only_where_that_pays(self):
        for setting, pays in ("vector.width=4", True), ("crossbar.read_time=3us", False):
            kept = self.json("run", self.attention(), "--core-count", 4, "--set", setting)
            written = self.json("run", "model.onnx", "--core-count", 4, "--set", setting, *REWRITABLE)
            self.assertEqual((written["match"], written["cell_writes"] > 0), (True, pays))
            self.assertEqual(np.sign(kept["latency_ns"] - written["latency_ns"]), pays)

    def test_the_search_does_not_crowd_out_keys_and_values(self):
        nodes = [*(node("MatMul", "x w" + name, name) for name in "qkv"), node("Transpose", "k", "t", perm=[0, 2, 1]),
                 node("MatMul", "q t", "scores"), node("Softmax", "scores", "weights"), node("MatMul", "weights v")]
        weights = reals(3, 64, 64) / 8
        model = self.model(nodes, [port("x", [2, 150, 64])], wq=weights[0], wk=weights[1], wv=weights[2])
        chip = ["--core-count", 4, "--crossbar-count", 8, "--set", "vector.width=4", *REWRITABLE]
        first, searched = (self.json("run", model, *chip, "--effort", effort) for effort in (0, 1))
        self.assertTrue(searched["match"])
        self.assertLessEqual(searched["latency_ns"], first["latency_ns"])
