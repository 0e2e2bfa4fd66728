"""Mixtures of experts: onnxruntime's operators, and routers as PyTorch exports them."""

import itertools
import random

import numpy as np
import torch
from harness import DATA
from onnx_models import ModelTest, node, port

EXPERTS, WIDTH, INNER, TOKENS, CHOSEN = 4, 32, 32, 3, 2
ARRAY_PARTS = "crossbar", "dac", "adc"
RANDOM = np.random.default_rng(0)


def draw(*shape):
    return (RANDOM.standard_normal(shape) / 4).astype("f4")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def swiglu(gate, linear):
    gate = np.minimum(gate, 1.5)
    return gate * sigmoid(1.7 * gate) * (np.clip(linear, -1.5, 1.5) + 1)


SWIGLU = dict(activation_type="swiglu", activation_alpha=1.7, activation_beta=1.0, swiglu_limit=1.5)
ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "identity": lambda x: x, "silu": lambda x: x * sigmoid(x),
               "gelu": lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x ** 3))) / 2}


def mixture(x, scores, first, bias, second, activate, normalises):
    """What onnxruntime 1.26 gives, where it has the operator's form."""
    gates = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    gates *= gates >= np.sort(gates)[:, -CHOSEN, None]
    gates /= gates.sum(1, keepdims=True) if normalises else 1
    return sum(gates[:, e, None] * (activate(x @ first[e].T + bias[e]) @ second[e].T) for e in range(EXPERTS))


def packed(levels, bits):
    return levels.astype("u1") if bits == 8 else (levels[..., ::2] + 16 * levels[..., 1::2]).astype("u1")


def picked_as_columns(x, up, down):
    inputs = x[:, None].expand(-1, CHOSEN, -1).reshape(-1, WIDTH, 1)
    return torch.bmm(down.flatten(0, 1), torch.bmm(up.flatten(0, 1), inputs).relu()).reshape(TOKENS, CHOSEN, WIDTH)


# The weights are those of each token's chosen experts.
PICKING = {"picked rows": lambda x, up, down: ((x[:, None, None] @ up).relu() @ down)[:, :, 0],
           "picked columns": picked_as_columns,
           "picked by einsum": lambda x, up, down: torch.einsum("tao,taio->tai",
                                                                torch.einsum("ti,taoi->tao", x, up).relu(), down)}


class Router(torch.nn.Module):
    def __init__(self, form):
        super().__init__()
        self.form = form
        self.router = torch.nn.Linear(WIDTH, EXPERTS)
        self.experts = torch.nn.ModuleList(
            torch.nn.Sequential(torch.nn.Linear(WIDTH, INNER), torch.nn.GELU(), torch.nn.Linear(INNER, WIDTH))
            for _ in range(EXPERTS))
        self.up, self.down = (torch.nn.Parameter(torch.randn(EXPERTS, WIDTH, INNER) / 4) for _ in range(2))

    def forward(self, x):
        scores = self.router(x)
        weights, chosen = scores.softmax(-1).topk(CHOSEN)
        gates = torch.zeros_like(scores).scatter(-1, chosen, weights)
        if self.form == "loop":
            return sum(expert(x) * (weights * (chosen == e)).sum(-1, keepdim=True)
                       for e, expert in enumerate(self.experts))
        if self.form in PICKING:
            return (PICKING[self.form](x, self.up[chosen], self.down[chosen]) * weights[..., None]).sum(1)
        if self.form == "batched":
            outputs = torch.bmm(torch.bmm(x.expand(EXPERTS, -1, -1), self.up).relu(), self.down)
            return (outputs * gates.t()[..., None]).sum(0)
        outputs = torch.stack([expert(x) for expert in self.experts], 1)
        if self.form == "product":
            return torch.bmm(gates[:, None], outputs)[:, 0]
        if self.form == "threshold":
            gates = scores * (scores > 0.1)
        mixed = (outputs * gates[..., None]).sum(1)
        return mixed + outputs.mean(1) if self.form == "also ungated" else mixed


class Experts(ModelTest):
    searches = False

    def check(self, operator, names, expected, x, scores, constants, **attributes):
        nodes = [node(operator, f"x scores {names}", k=CHOSEN, domain="com.microsoft", **attributes)]
        model = self.model(nodes, [port("x", x.shape), port("scores", scores.shape)], **constants)
        return self.matches(model, [x, scores], [expected.astype("f4")], "--core-count", 8)

    def test_onnxruntimes_operator(self):
        x, scores, second = draw(TOKENS, WIDTH), draw(TOKENS, EXPERTS), draw(EXPERTS, WIDTH, INNER)
        forms = [(1, activate, {"activation_type": name}) for name, activate in ACTIVATIONS.items()]
        forms += [(2, lambda a: swiglu(a[:, ::2], a[:, 1::2]), {**SWIGLU, "swiglu_fusion": 1}),
                  (2, lambda a: swiglu(a[:, :INNER], a[:, INNER:]), {**SWIGLU, "swiglu_fusion": 2})]
        for (halves, activate, attributes), normalises in zip(forms, itertools.cycle([0, 1])):
            first, bias = draw(EXPERTS, halves * INNER, WIDTH), draw(EXPERTS, halves * INNER)
            with self.subTest(attributes):
                done = self.check("MoE", "first bias second",
                                  mixture(x, scores, first, bias, second, activate, normalises),
                                  x, scores, dict(first=first, bias=bias, second=second),
                                  normalize_routing_weights=normalises, **attributes)
                self.assertIn("8 matrices are experts", done.stderr)
        third = dict(first=first[:, :INNER], bias=bias[:, :INNER], second=second, third=first[:, INNER:],
                     last=bias[:, INNER:])
        expected = mixture(x, scores, first, bias, second, lambda a: ACTIVATIONS["silu"](a[:, :INNER]) * a[:, INNER:],
                           0)
        self.check("MoE", "first bias second - third last", expected, x, scores, third, activation_type="silu")

    def test_its_quantised_form(self):
        x, scores, bias = draw(TOKENS, WIDTH), draw(TOKENS, EXPERTS), draw(EXPERTS, 2 * INNER)
        for bits, blocks, has_zeros in (8, 1, False), (4, 1, True), (4, 2, True), (8, 2, True), (4, 2, False):
            constants, weights = {"bias": bias}, []
            for name, outputs in ("a", 2 * INNER), ("b", WIDTH):
                shape = (EXPERTS, outputs, blocks)
                levels = RANDOM.integers(0, 2 ** bits, (EXPERTS, outputs, 32))
                zeros = RANDOM.integers(0, 2 ** bits, shape) if has_zeros else np.full(shape, 2 ** (bits - 1))
                scales = abs(draw(*shape)) / 2 ** (bits - 2)
                weights.append((levels - zeros.repeat(32 // blocks, 2)) * scales.repeat(32 // blocks, 2))
                stored = shape if blocks > 1 else shape[:2]
                constants.update({name: packed(levels, bits), f"{name}s": scales.reshape(stored),
                                  f"{name}z": packed(zeros.reshape(stored), bits)})
            expected = mixture(x, scores, weights[0], bias, weights[1], lambda a: swiglu(a[:, ::2], a[:, 1::2]), True)
            with self.subTest(bits=bits, blocks=blocks):
                self.check("QMoE", "a as bias b bs" + " - - - - az bz" * has_zeros, expected, x, scores, constants,
                           expert_weight_bits=bits, swiglu_fusion=1, **SWIGLU)

    def exported(self, form):
        torch.manual_seed(0)
        module, x = Router(form), torch.randn(TOKENS, WIDTH)
        torch.onnx.export(module, x, str(self.folder / "model.onnx"), opset_version=14)
        data = self.data([x.numpy()], [module(x).detach().numpy()])
        result = self.json("run", "model.onnx", "--data", data, "--core-count", 8, "--disable", "replication", "-o",
                           "p")
        self.assertTrue(result["match"])
        return result

    def test_only_the_chosen_spend_energy_however_pytorch_writes_the_router(self):
        dense = self.exported("also ungated")
        router, expert = TOKENS * WIDTH * EXPERTS, TOKENS * 2 * WIDTH * INNER
        self.assertEqual(dense["macs"], router + EXPERTS * expert)
        self.assertEqual(self.exported("threshold")["macs"], dense["macs"])
        for form in "loop", "stack", "batched", "product":
            with self.subTest(form):
                result = self.exported(form)
                self.assertAlmostEqual(result["macs"] / (router + CHOSEN * expert), 1, delta=0.05)
                for part in ARRAY_PARTS:
                    share = result["energy_by_component_pj"][part] / dense["energy_by_component_pj"][part]
                    self.assertTrue(0.5 <= share < 0.57, (part, share))

    def test_matrices_that_a_router_picks_lie_in_crossbars(self):
        gated = self.exported("stack")
        for form in PICKING:
            with self.subTest(form):
                result = self.exported(form)
                self.assertEqual(result["macs"], gated["macs"])
                for part in ARRAY_PARTS:
                    share = result["energy_by_component_pj"][part] / gated["energy_by_component_pj"][part]
                    self.assertAlmostEqual(share, 1, delta=0.05)

    def test_picked_matrices_may_lie_in_any_order_and_count_from_the_end(self):
        dice = random.Random(0)

        def mixed(labels):
            return "".join(dice.sample(labels, len(labels)))

        for _ in range(40):
            size = {"t": dice.randint(1, 3), "a": dice.randint(1, 2), "r": 2, "i": 6, "j": 2, "o": 4}
            own, other = mixed(dice.choice(["io", "ijo"])), mixed(dice.choice(["ti", "tai", "tir", "i"]))
            x, stack = draw(*(size[label] for label in other)), draw(EXPERTS, *(size[label] for label in own))
            scores = draw(size["t"], size["a"], EXPERTS)
            (first, left), (second, right) = dice.sample([("x", other), ("picked", "ta" + own)], 2)
            equation = f"{left},{right}->{mixed(sorted(set(left + right) - {'i'}))}"
            nodes = [node("ArgMax", "scores", "best", axis=2, keepdims=0), node("Sub", "best two", "index"),
                     node("Gather", "stack index", "picked"), node("Einsum", f"{first} {second}", equation=equation)]
            model = self.model(nodes, [port("x", x.shape), port("scores", scores.shape)], stack=stack, two=np.int64(2))
            operands = {"x": x, "picked": stack[scores.argmax(2) - 2]}
            with self.subTest(equation, size=size):
                done = self.matches(model, [x, scores], [np.einsum(equation, operands[first], operands[second])])
                self.assertIn("4 matrices are experts", done.stderr)

    def test_with_values_the_energy_follows_the_routing(self):
        x, first = draw(1, WIDTH), draw(EXPERTS, INNER, WIDTH)
        plain = ["--core-count", 8, *(f"--set={key}_share=0" for key in (
            "crossbar.input", "crossbar.weight", "dac.data", "adc.data", "network.data"))]
        model = self.model([node("MoE", "x scores first - first", k=1, activation_type="identity",
                                 domain="com.microsoft")],
                           [port("x", x.shape), port("scores", [1, EXPERTS])], first=first)
        chosen, idle = (self.json("run", model, "--data", self.data([row, draw(1, EXPERTS)]), *plain)
                        for row in (x, 0 * x))
        self.assertAlmostEqual(chosen["energy_on_data_pj"] / chosen["energy_pj"], 1)
        arrays_pj = sum(idle["energy_by_component_pj"][part] for part in ARRAY_PARTS)
        self.assertGreaterEqual(idle["energy_pj"] - idle["energy_on_data_pj"], arrays_pj)

    def test_a_language_model_gives_its_tokens(self):
        folder = DATA / "decoders" / "experts"
        tokens = np.load(folder / "tokens.npy").tolist()
        np.savez(self.folder / "prompts.npz", np.load(folder / "prompt.npy"), [1])
        asking = ["generate", folder / "model.onnx", "--tokens", len(tokens), "--prompt"]
        self.assertEqual(self.json(*asking, folder / "prompt.npy")["tokens"], tokens)
        self.assertEqual(self.json(*asking, "prompts.npz")["tokens"][0], tokens)
        self.assertIn("even routing is assumed", self.pimcc(*asking, "prompts.npz", "--timing-only").stderr)
