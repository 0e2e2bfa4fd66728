"""Language models in which something changes with the position: pimcc generate gives their tokens, or refuses."""

import numpy as np
from decoders import POSITIONS, WIDTH, Decoder
from harness import ROOT
from onnx import TensorProto, numpy_helper
from onnx_models import ModelTest, graph, node, reals

PROMPT = [3, 41, 7, 7, 19]
LONG_PROMPT = PROMPT * 3
TOKENS = 14
GAINS = 1 + reals(2, POSITIONS, WIDTH) / 3


def constant(name, value):
    return node("Constant", "", name, value=numpy_helper.from_array(np.asarray(value)))


def as_real(source, result):
    return node("Cast", source, result, to=TensorProto.FLOAT)


def branches(condition, result, then, otherwise):
    """Each branch is a list of nodes, of which the last gives its result."""
    return node("If", condition, result, then_branch=graph(then, (), then[-1].output[0]),
                else_branch=graph(otherwise, (), otherwise[-1].output[0]))


class Altered(Decoder):
    """The tensor `name` is called `unaltered`, and the nodes compute it anew."""

    def __init__(self, name, nodes, **form):
        super().__init__(**form)
        self.name, self.nodes = name, nodes

    def altered(self, nodes):
        for each in nodes:
            each.output[:] = ["unaltered" if output == self.name else output for output in each.output]
        return nodes + self.nodes


class Scaled(Altered):
    """The nodes compute a `gain` for the embeddings. So does `formula`, from the tokens' positions and the lengths of
    the sequences that they come in."""

    def __init__(self, nodes, formula, **form):
        super().__init__("x0", nodes + [node("Mul", "unaltered gain", "x0")], **form)
        self.formula = formula

    def embedded(self, tokens, prompt_length):
        positions = np.arange(len(tokens))[:, None]
        lengths = np.maximum(positions + 1, prompt_length)
        return super().embedded(tokens, prompt_length) * self.formula(positions, lengths)


def pulse(source, at):
    """A gain of -1 where `source` is `at`, and else of 1."""
    return [constant("at", at), constant("up", np.float32(1)), constant("down", np.float32(-1)),
            node("Equal", f"{source} at", "is_there"), node("Where", "is_there down up", "gain")]


def by_position(nodes, at, **form):
    column = node("Unsqueeze", "position last_axis", "column")
    return Scaled(nodes + [column] + pulse("column", at), lambda position, _: np.where(position == at, -1, 1), **form)


def by_length(nodes, at, **form):
    return Scaled(nodes + pulse("length", at), lambda _, length: np.where(length == at, -1, 1), **form)


def two_tables():
    """As in Phi-3, whose second table is the longer one."""
    nodes = [constant("switch", 12), node("Greater", "total switch", "is_long"),
             branches("is_long", "table", [constant("long", GAINS[1])], [constant("short", GAINS[0, :12])]),
             node("Gather", "table position_ids", "gain")]
    return Scaled(nodes, lambda position, length: GAINS[np.int64(length > 12), position][:, 0])


def stretched():
    """As with dynamic NTK scaling, the frequency falls with every token past some length."""
    nodes = [constant("trained", np.float32(8)), as_real("total", "length"), node("Max", "length trained", "period"),
             node("Unsqueeze", "position_ids last_axis", "column"), as_real("column", "place"),
             node("Div", "place period", "angle"), node("Cos", "angle", "gain")]
    return Scaled(nodes, lambda position, length: np.cos(position / np.maximum(length, 8)))


class PositionTest(ModelTest):
    searches = False  # it would take too long

    def asking(self, decoder, prompt, source="model.onnx"):
        np.save(self.folder / "prompt.npy", prompt)
        self.write("model.onnx", decoder.model())
        return ["generate", source, "--prompt", "prompt.npy", "--tokens", TOKENS, "--output-dir", "out", "--no-timing"]

    def generates(self, decoder, prompt, *options, source="model.onnx"):
        result = self.json(*self.asking(decoder, prompt, source), *options)
        tokens, logits = decoder.continuation(prompt, TOKENS)
        self.assertEqual(result["tokens"], tokens)
        np.testing.assert_allclose(np.load(self.folder / "out/last_logits.npy"), logits, atol=1e-3)
        return result

    def test_models_with_onnxruntimes_tokens(self):
        cases = sorted((ROOT / "tests/data/decoders").iterdir())
        self.assertTrue(cases)
        for case in cases:
            with self.subTest(case.name):
                tokens = np.load(case / "tokens.npy").tolist()
                result = self.json("generate", case / "model.onnx", "--prompt", case / "prompt.npy", "--tokens",
                                   len(tokens), "--output-dir", "out", "--no-timing")
                self.assertEqual((result["tokens"], result["prefill_tokens"]), (tokens, 4))
                np.testing.assert_allclose(np.load(self.folder / "out/last_logits.npy"),
                                           np.load(case / "last_logits.npy"), atol=1e-3)

    def test_one_position_differs_by_any_way_of_finding_it(self):
        counted = [node("CumSum", "attention_mask one", "counts"), node("Unsqueeze", "past last_axis", "from"),
                   node("Unsqueeze", "total last_axis", "to"), node("Slice", "counts from to last_axis", "ordinal"),
                   node("Sub", "ordinal one", "position")]
        given = [node("Identity", "position_ids", "position")]
        past = [node("Shape", "past_key_values.1.key", "shape"), constant("two", 2),
                node("Gather", "shape two", "held"), node("Add", "held count", "length")]
        decoders = {"ids": by_position(given, 9), "the first": by_position(given, 0),
                    "in the prompt": by_position(given, 2), "in place": by_position(given, 9, form="opset24"),
                    "range": by_position([node("Identity", "own", "position")], 9, form="merged"),
                    "cumulative sum": by_position(counted, 9), "shape of the past": by_length(past, 9),
                    "sum of the mask": by_length([node("Identity", "seen", "length")], 9, form="genai"),
                    "an input": by_length([node("Identity", "nonpad_kv_seqlen", "length")], 5, form="opset24")}
        for name, decoder in decoders.items():
            with self.subTest(name):
                self.assertEqual(self.generates(decoder, PROMPT)["prefill_tokens"], len(PROMPT) - 1)

    def test_a_prompt_has_one_length_for_all_its_tokens(self):
        for decoder in two_tables(), stretched():
            for prompt in PROMPT, LONG_PROMPT:
                self.generates(decoder, prompt)

    def test_a_kept_program_knows_the_prompts_that_it_suits(self):
        decoder = two_tables()
        self.generates(decoder, PROMPT, "--context", POSITIONS, "-o", "short")
        self.generates(decoder, LONG_PROMPT[:12], source="short")
        self.refused(*self.asking(decoder, LONG_PROMPT[:13], "short"), saying="'gain' follows the length")
        self.generates(decoder, LONG_PROMPT, "-o", "long")
        self.generates(decoder, LONG_PROMPT[::-1], source="long")
        self.refused(*self.asking(decoder, PROMPT, "long"), saying="give a prompt of 15")

    def test_a_gain_by_the_tokens_of_a_step_is_refused(self):
        decoder = Scaled([as_real("count", "gain")], lambda *_: 1)
        self.refused(*self.asking(decoder, PROMPT), saying="'gain' follows the length")
        self.generates(decoder, PROMPT[:1])

    def test_other_work_at_one_position_is_refused(self):
        for position in 0, 9:
            nodes = [constant("at", position), node("Equal", "past at", "is_there"),
                     branches("is_there", "x0", [node("Tanh", "unaltered", "bent")],
                              [node("Identity", "unaltered", "same")])]
            self.refused(*self.asking(Altered("x0", nodes), PROMPT), saying=f"otherwise at position {position}")

    def test_a_mask_that_changes_is_refused(self):
        at_nine = [constant("at", 9), node("Equal", "own_column at", "is_there")]
        blind = [node("Equal", "keys one", "is_second"), node("And", "is_there is_second", "is_blind"),
                 node("Or", "unaltered is_blind", "hidden")]
        steeper = [node("Add", "unaltered unaltered", "twice"), node("Where", "is_there twice unaltered", "slope")]
        for decoder in Altered("hidden", at_nine + blind), Altered("slope", at_nine + steeper, alibi=True):
            self.refused(*self.asking(decoder, PROMPT), saying="its mask is neither causal")

    def test_a_prompt_that_sees_ahead_is_refused(self):
        decoder = Altered("hidden", [node("Identity", "old", "hidden")])
        self.refused(*self.asking(decoder, PROMPT), saying="with several tokens")
        self.generates(decoder, PROMPT[:1])

    def test_a_cache_may_drop_only_what_its_window_hides(self):
        class Dropping(Decoder):
            def altered(self, nodes):
                for each in nodes:
                    for names in each.input, each.output:
                        names[:] = ["whole" if name == "present.0.key" else name for name in names]
                return nodes + [constant("from", [-3]), constant("to", [POSITIONS]),
                                node("Slice", "whole from to sharer_axis", "present.0.key")]
        self.generates(Dropping(window=4), PROMPT)
        self.refused(*self.asking(Dropping(window=5), PROMPT), saying="drops entries of the cache")
