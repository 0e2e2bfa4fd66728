"""A small language model in the forms that exporters write, and the same model in numpy."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper
from onnx_models import INT64, graph, node, port

VOCABULARY, WIDTH, HEADS, SIZE, LAYERS, POSITIONS = 50, 32, 4, 8, 2, 40


@dataclass
class Decoder:
    form: str = "plain"  # or "merged", "opset23", "opset24" or "genai"
    shared_heads: int = 2
    window: int = 0
    cap: float = 0
    alibi: bool = False
    has_positions: bool = True
    tokens_name: str = "input_ids"

    def __post_init__(self):
        random = np.random.default_rng(1)
        shapes = {"embedding": (VOCABULARY, WIDTH), "places": (POSITIONS, WIDTH), "head": (WIDTH, VOCABULARY)}
        for layer in range(LAYERS):
            shapes.update({f"{name}{layer}": (WIDTH, heads * SIZE) for name, heads in self.projections()})
            shapes[f"o{layer}"] = (HEADS * SIZE, WIDTH)
        self.weights = {name: (random.standard_normal(shape) * 0.3).astype("f4") for name, shape in shapes.items()}
        self.slopes = (2.0 ** -np.arange(1, HEADS + 1)).astype("f4").reshape(HEADS, 1, 1)

    def projections(self):
        return ("q", HEADS), ("k", self.shared_heads), ("v", self.shared_heads)

    def embedded(self, tokens, prompt_length):
        return self.weights["embedding"][tokens].astype("f8") + self.weights["places"][:len(tokens)]

    def logits(self, tokens, prompt_length=1):
        """After each of the tokens, without any cache."""
        x = self.embedded(tokens, prompt_length)
        age = np.arange(len(tokens))[:, None] - np.arange(len(tokens))
        for layer in range(LAYERS):
            q, k, v = ((x @ self.weights[f"{name}{layer}"]).reshape(-1, heads, SIZE).swapaxes(0, 1)
                       .repeat(HEADS // heads, 0) for name, heads in self.projections())
            scores = q @ k.swapaxes(1, 2) / np.sqrt(SIZE)
            scores = (self.cap * np.tanh(scores / self.cap) if self.cap else scores) - self.alibi * self.slopes * age
            weights = np.exp(np.where((age >= 0) & (age < (self.window or POSITIONS)), scores, -np.inf))
            mixed = weights / weights.sum(-1, keepdims=True) @ v
            x = x + mixed.swapaxes(0, 1).reshape(len(tokens), -1) @ self.weights[f"o{layer}"]
        return x @ self.weights["head"]

    def continuation(self, prompt, count):
        tokens = list(prompt)
        for _ in range(count):
            last = self.logits(tokens, len(prompt))[-1]
            tokens.append(int(last.argmax()))
        return tokens[len(prompt):], last

    def position_nodes(self):
        """`total` keys, and the places of the queries, from the shapes alone."""
        return [node("Shape", "attention_mask", "mask_shape"), node("Gather", "mask_shape one", "total"),
                node("Shape", self.tokens_name, "ids_shape"), node("Gather", "ids_shape one", "count"),
                node("Sub", "total count", "past"), node("Range", "past total one", "own"),
                node("Range", "zero total one", "keys"), node("Unsqueeze", "own last_axis", "own_column"),
                node("Sub", "own_column keys", "age"), node("Less", "age zero", "future"),
                node("GreaterOrEqual", "age window", "old"), node("Or", "future old", "hidden"),
                node("Cast", "keys", "real_keys", to=TensorProto.FLOAT), node("Mul", "real_keys slopes", "slope"),
                node("Where", "hidden lowest slope", "bias")]

    def plain_attention(self, i):
        nodes = []
        for name, _ in self.projections():
            nodes += [node("Reshape", f"{name}{i}_flat in_heads", f"{name}{i}_heads"),
                      node("Transpose", f"{name}{i}_heads", f"{name}{i}_new", perm=[0, 2, 1, 3])]
        for name, kind in ("k", "key"), ("v", "value"):
            nodes += [node("Concat", f"past_key_values.{i}.{kind} {name}{i}_new", f"present.{i}.{kind}", axis=2),
                      node("Unsqueeze", f"present.{i}.{kind} sharer_axis", f"{name}{i}_one"),
                      node("Expand", f"{name}{i}_one sharers", f"{name}{i}_many"),
                      node("Reshape", f"{name}{i}_many all_heads", f"{name}{i}_all")]
        nodes += [node("Transpose", f"k{i}_all", f"k{i}_turned", perm=[0, 1, 3, 2]),
                  node("MatMul", f"q{i}_new k{i}_turned", f"dots{i}"), node("Div", f"dots{i} root", f"scores{i}")]
        if self.cap:
            nodes += [node("Div", f"scores{i} cap", f"small{i}"), node("Tanh", f"small{i}", f"bent{i}"),
                      node("Mul", f"bent{i} cap", f"capped{i}")]
        return nodes + [node("Add", f"{'capped' if self.cap else 'scores'}{i} bias", f"masked{i}"),
                        node("Softmax", f"masked{i}", f"weights{i}", axis=-1),
                        node("MatMul", f"weights{i} v{i}_all", f"mixed{i}"),
                        node("Transpose", f"mixed{i}", f"merged{i}", perm=[0, 2, 1, 3]),
                        node("Reshape", f"merged{i} flat", f"attended{i}")]

    def attention(self, i):
        fresh, past = f"q{i}_flat k{i}_flat v{i}_flat", f"past_key_values.{i}.key past_key_values.{i}.value"
        outputs = f"attended{i} present.{i}.key present.{i}.value"
        heads = dict(kv_num_heads=self.shared_heads, softcap=float(self.cap))
        if self.form == "opset23":
            return [node("Attention", f"{fresh} - {past}", outputs, is_causal=1, q_num_heads=HEADS, **heads)]
        if self.form == "genai":
            return [node("GroupQueryAttention", f"{fresh} {past} last_key total", outputs, domain="com.microsoft",
                         num_heads=HEADS, local_window_size=self.window or -1, **heads)]
        nodes = self.plain_attention(i)
        if self.form != "opset24":
            return nodes
        writes = [node("TensorScatter", f"past_key_values.{i}.{kind} {kind[0]}{i}_new write_indices",
                       f"present.{i}.{kind}") for kind in ("key", "value")]
        attend = node("Attention", f"q{i}_new present.{i}.key present.{i}.value - - - nonpad_kv_seqlen", f"mixed{i}",
                      is_causal=1, softcap=float(self.cap))
        return nodes[:6] + writes + [attend] + nodes[-2:]

    def altered(self, nodes):
        """What a subclass makes of the model's nodes."""
        return nodes

    def model(self):
        inputs = [port(self.tokens_name, ["batch", "tokens"], INT64)]
        nodes = []
        if self.form == "opset24":
            inputs += [port(name, ["batch"], INT64) for name in ("write_indices", "nonpad_kv_seqlen")]
        elif self.form != "opset23":
            inputs.append(port("attention_mask", ["batch", "total"], INT64))
            nodes = self.position_nodes() + [node("ReduceSum", "attention_mask last_axis", "seen", keepdims=0),
                                             node("Sub", "seen one", "last_key")]
        if self.has_positions:
            inputs.append(port("position_ids", ["batch", "tokens"], INT64))
        shape = ["batch", self.shared_heads, POSITIONS if self.form == "opset24" else "past",
                 "size" if self.form == "genai" else SIZE]
        caches = [f"{i}.{kind}" for i in range(LAYERS) for kind in ("key", "value")]
        inputs += [port(f"past_key_values.{cache}", shape) for cache in caches]
        nodes += [node("Gather", f"embedding {self.tokens_name}", "words"),
                  node("Gather", f"places {'position_ids' if self.has_positions else 'own'}", "placed"),
                  node("Add", "words placed", "x0")]
        for i in range(LAYERS):
            nodes += [node("MatMul", f"x{i} {name}{i}", f"{name}{i}_flat") for name, _ in self.projections()]
            nodes += self.attention(i) + [node("MatMul", f"attended{i} o{i}", f"change{i}"),
                                          node("Add", f"x{i} change{i}", f"x{i + 1}")]
        nodes.append(node("MatMul", f"x{LAYERS} head", "logits"))
        nodes = self.altered(nodes)
        outputs = " ".join(["logits", *(f"present.{cache}" for cache in caches)])
        if self.form == "merged":
            inputs.append(port("use_cache_branch", [1], TensorProto.BOOL))
            nodes = [node("If", "use_cache_branch", outputs, then_branch=graph(nodes, (), outputs),
                          else_branch=graph([node("Unsupported", "", outputs)], (), outputs))]
        constants = dict(zero=0, one=1, last_axis=[-1], sharer_axis=[2], window=self.window or 1000, flat=[0, 0, -1],
                         in_heads=[0, 0, -1, SIZE], sharers=[1, 1, HEADS // self.shared_heads, 1, 1],
                         all_heads=[1, HEADS, -1, SIZE], root=np.float32(np.sqrt(SIZE)), cap=np.float32(self.cap),
                         lowest=np.finfo("f4").min, slopes=self.slopes if self.alibi else np.float32(0))
        opset = {"opset23": 23, "opset24": 24}.get(self.form, 17)
        return helper.make_model(graph(nodes, inputs, outputs, **constants, **self.weights),
                                 opset_imports=[helper.make_opsetid("", opset)]).SerializeToString()
