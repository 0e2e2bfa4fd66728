"""Several sequences at once, the cache's width and place, stop tokens, and protection on a text."""

import re

import numpy as np
import run_program
from decoders import LAYERS, SIZE, Decoder
from harness import CliTest

PROMPTS = [[3, 41, 7, 7, 19, 0, 33, 12, 5], [4], [8, 2, 30], list(range(20))]
REWRITING = ["--core-count", 2, "--crossbar-count", 2, "--set", "crossbar.rewritable=true"]
CACHED_ROWS = LAYERS * 2 * 2  # a key and a value for each of two heads


class Serving(CliTest):
    searches = False  # it would take too long

    def save(self, decoder=Decoder(), prompts=PROMPTS):
        np.savez(self.folder / "prompts.npz", *prompts)
        np.save(self.folder / "prompt.npy", prompts[0])
        return self.write("model.onnx", decoder.model())

    def timed(self, *options):
        return self.json("generate", self.save(), "--timing-only", "--context", 32, "--tokens", 2, *options)

    def generates(self, decoder, *options, source=None, prompts=PROMPTS):
        model = self.save(decoder, prompts)
        result = self.json("generate", source or model, "--prompt", "prompts.npz", "--tokens", 7, "--output-dir", "out",
                           *options)
        tokens, logits = zip(*(decoder.continuation(prompt, 7) for prompt in prompts))
        self.assertEqual(result["tokens"], list(tokens))
        np.testing.assert_allclose(np.load(self.folder / "out/last_logits.npy"), logits, atol=1e-3)
        return result


class Batches(Serving):
    def test_each_prompt_gives_the_tokens_that_it_gives_alone(self):
        for decoder in Decoder(), Decoder("genai", window=5, cap=2), Decoder("opset24"), Decoder(alibi=True, window=4):
            with self.subTest(decoder):
                self.assertGreater(self.generates(decoder)["prefill_tokens"], 1)
        small = ["--set", "local_memory.bytes=1024", "--crossbar-size", 16, "--core-count", 2]
        for options in (REWRITING, small, ["--cache", "global"], ["--cache", "shared", "--set", "precision.cache=4"],
                        ["--target", "mesh64", "--timing-rules", "pimsim"],
                        ["--effort", 1, "--objective", "throughput"]):
            with self.subTest(options):
                self.generates(Decoder(), *options)

    def test_a_kept_program_takes_as_many_prompts_or_fewer(self):
        self.generates(Decoder(), "-o", "program")
        self.assertEqual(self.generates(Decoder(), source="program", prompts=PROMPTS[1:])["batch"], 3)
        self.save(prompts=PROMPTS * 2)
        self.refused("generate", "program", "--prompt", "prompts.npz", saying="a batch of 4, and there are 8 prompts")
        self.refused("generate", "model.onnx", "--prompt", "prompt.npy", "--batch", 2, saying="an array for each")

    def test_a_tokenizers_file_is_one_prompt(self):
        np.savez(self.folder / "ids.npz", input_ids=[[3, 4]], attention_mask=[[1, 1]])
        result = self.json("generate", self.save(), "--prompt", "ids.npz", "--tokens", 3)
        self.assertEqual(result["tokens"], Decoder().continuation([3, 4], 3)[0])

    def test_an_interpreter_written_from_the_manual_agrees_bit_for_bit(self):
        prompts = [[3], [9, 1, 4]]
        self.pimcc("generate", self.save(prompts=prompts), "--prompt", "prompts.npz", "--tokens", 1, "--numerics",
                   "device", "--calibrate", "prompt.npy", "--set", "precision.cache=4", "-o", "program", "--output-dir",
                   "out", "--core-count", 4)
        machine = run_program.Machine(self.folder / "program", device=True)
        for position, token in enumerate(prompts[1]):
            logits = machine.run([np.array([[[3]], [[token]]]), np.array([[0], [position]])], 0, position)[0]
        self.assertTrue(run_program.same_bits(logits.ravel(), np.load(self.folder / "out/last_logits.npy").ravel()))

    def test_sequences_follow_each_other_or_share_a_pass_of_the_weights(self):
        for chip in [], REWRITING:
            one, many = self.timed(*chip), self.timed(*chip, "--batch", 8)
            self.assertGreater(many["tokens_per_s"], 2 * one["tokens_per_s"])
            self.assertAlmostEqual(many["tokens_per_s"] * many["token_ns"][0], 8e9, delta=1)
        self.assertLess(many["cell_writes"], one["cell_writes"] / 2)

    def test_a_sweep_over_batches(self):
        rows = self.json("sweep", self.save(), "--vary", "batch=1,4", "--vary", "cache=auto,global", "--context", 32,
                         "--tokens", 2, "-o", "sweep")["rows"]
        alone = self.timed("--batch", 4, "--cache", "global")
        for key in "first_token_ns", "tokens_per_s", "energy_pj_per_token":
            self.assertEqual(rows[3][key], alone[key])
        self.assertEqual(len({row["tokens_per_s"] for row in rows}), 4)

    def test_a_batch_that_fits_nowhere_is_refused_with_the_largest_that_does(self):
        chip = ["--core-count", 2, "--set", "local_memory.bytes=16KiB", "--context", 32, "--timing-only",
                "--no-prefill"]
        tight = ["--set", "cluster_memory.bytes=8KiB", "--set", "shared_memory.bytes=8KiB"]
        for options in ["--cache", "local"], ["--cache", "shared", *tight], ["--set", "global_memory.bytes=64KiB"]:
            with self.subTest(options):
                asking = ["generate", self.save(), *chip, *options, "--batch"]
                refusal = self.pimcc(*asking, 10 ** 9, status=2).stderr
                largest = int(re.search(r"largest batch that fits is (\d+)", refusal)[1])
                self.assertEqual(self.json(*asking, largest)["batch"], largest)
                self.refused(*asking, largest + 1, saying=f"--batch {largest}")

    def test_spare_crossbars_make_the_prefill_quicker(self):
        slow = ["--target", "mesh64", "--set", "crossbar.read_time=3us", "--effort", 1]
        spare, plain = self.timed(*slow), self.timed(*slow, "--disable", "replication")
        self.assertGreater(spare["crossbars_used"], plain["crossbars_used"])
        self.assertLess(spare["first_token_ns"], plain["first_token_ns"] / 1.5)
        self.generates(Decoder(), *slow)


class Cache(Serving):
    def test_its_width_decides_capacity_time_and_error(self):
        fine = ["--numerics=device", "--tokens=1", "--output-dir=out", "--set=device.lossless_adc=true",
                *(f"--set=precision.{key}=16" for key in ("weight", "activation"))]
        times, errors = [], []
        for bits, row_bytes in (16, 2 * SIZE), (8, SIZE + 2), (4, SIZE // 2 + 2):
            width = f"--set=precision.cache={bits}"
            self.assertEqual(self.timed(width)["local_cache_bytes"], 32 * CACHED_ROWS * row_bytes)
            times.append(self.timed(width, "--cache", "global", "--set", "global_memory.width=1")["token_ns"][0])
            self.pimcc("generate", "model.onnx", "--prompt", "prompt.npy", width, *fine)
            errors.append(np.std(np.load(self.folder / "out/last_logits.npy") - Decoder().logits(PROMPTS[0])[-1]))
        self.assertEqual(times, sorted(times, reverse=True))
        self.assertLess(errors[0], errors[1])
        self.assertLess(4 * errors[1], errors[2])

    def test_it_lies_where_it_is_told_to(self):
        keys = {"local": "local_cache_bytes", "shared": "shared_cache_bytes", "global": "spilled_cache_bytes"}
        results = {place: self.timed("--cache", place) for place in keys}
        for place, result in results.items():
            self.assertEqual([key for key in keys.values() if result[key] > 0], [keys[place]])
        self.assertGreater(results["global"]["global_bytes_per_token"], 30 * CACHED_ROWS * SIZE)
        self.assertEqual(results["shared"]["global_bytes_per_token"], results["local"]["global_bytes_per_token"])
        self.refused("generate", "model.onnx", "--timing-only", "--context", 32, "--cache", "shared", "--target",
                     "mesh64", saying="fits no shared memory")

    def test_resident_weights_do_not_make_it_free(self):
        result = self.timed("--cache", "global", "--resident-weights")
        self.assertGreater(result["global_bytes_per_token"], 30 * CACHED_ROWS * SIZE)

    def test_the_breakdown_has_attention_apart(self):
        result = self.timed("--breakdown")
        kinds = result["by_kind"]
        self.assertEqual((kinds["attention"]["layers"], kinds["weights"]["layers"]), (LAYERS, 4 * LAYERS + 1))
        self.assertAlmostEqual(sum(kind["critical_ns"] for kind in kinds.values()), result["token_ns"][-1], places=2)
        text = self.pimcc("generate", "model.onnx", "--timing-only", "--context", 8, "--breakdown").stdout
        self.assertRegex(text, r"\n  attention +2 ")


class Stopping(Serving):
    def tokens(self, source, *options):
        return self.json("generate", source, "--prompt", "prompts.npz", "--tokens", 7, "--output-dir", "out", *options)

    def test_a_stop_token_ends_its_own_sequence_and_is_kept(self):
        whole = [Decoder().continuation(prompt, 7)[0] for prompt in PROMPTS]
        stop = whole[1][1]
        cut = [tokens[:tokens.index(stop) + 1] if stop in tokens else tokens for tokens in whole]
        self.assertNotEqual(len({len(tokens) for tokens in cut}), 1)
        result = self.tokens(self.save(), "--stop-token", stop)
        self.assertEqual(result["tokens"], cut)
        self.assertEqual([row[row >= 0].tolist() for row in np.load(self.folder / "out/tokens.npy")], cut)
        later = sum(map(len, cut)) - len(cut)
        self.assertAlmostEqual(result["tokens_per_s"] * sum(result["token_ns"]) / 1e9, later)

        self.write("generation_config.json", {"eos_token_id": [stop, 1000]})
        self.assertEqual(self.tokens("model.onnx", "-o", "program")["tokens"], cut)
        self.assertEqual(self.tokens("program")["tokens"], cut)
        self.assertEqual(self.tokens("program", "--no-stop")["tokens"], whole)
        self.write("genai_config.json", {"model": {"eos_token_id": whole[0][0]}})
        self.assertEqual(self.tokens("model.onnx")["tokens"][0], whole[0][:1])
        self.write("genai_config.json", {"model": {"eos_token_id": "</s>"}})
        self.refused("generate", "model.onnx", "--prompt", "prompt.npy", saying="genai_config.json")

    def test_the_help_lists_only_what_works(self):
        for option in "--shape", "--cut", "--state":
            self.assertNotIn(option, self.pimcc("generate", "--help").stdout)
        self.refused("generate", self.save(), "--prompt", "prompt.npy", "--cut", "x0", saying="sets the shapes itself")


class ProtectingText(Serving):
    def test_the_loss_is_a_share_of_the_perplexity(self):
        np.save(self.folder / "text.npy", [3] + Decoder().continuation([3], 29)[0])
        chip = ["--core-count", 4, "--set", "precision.weight=2"]
        result = self.json("protect", self.save(), "--text", "text.npy", "--max-loss", 0.1, "-o", "layers.json", *chip)
        self.assertAlmostEqual(result["loss"], result["device_perplexity"] / result["ideal_perplexity"] - 1)
        self.assertGreater(result["start"]["loss"], 0.1)
        self.assertLess(result["steps"][-1]["loss"], 0.1)
        plain, kept = (self.json("accuracy", "model.onnx", "--text", "text.npy", *chip, *layers)["device_perplexity"]
                       for layers in ([], ["--layers", "layers.json"]))
        self.assertLess(kept, plain)
