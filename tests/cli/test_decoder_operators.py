"""The corners of onnxruntime's operators for language models that its own outputs cannot pin."""

import numpy as np
from onnx_models import INT64, ModelTest, node, port, reals

MICROSOFT = {"domain": "com.microsoft"}


class DecoderOperatorTest(ModelTest):
    def grouped(self, tokens, last, total, past=0, **attributes):
        inputs = [port(name, [1, tokens, 8]) for name in "qkv"] + [port("past", [1, 1, past, 8])] * (past > 0)
        attention = node("GroupQueryAttention", f"q k v {'past past' if past else '- -'} last total", num_heads=1,
                         kv_num_heads=1, **attributes, **MICROSOFT)
        return self.model([attention], inputs, last=np.int32([last]), total=np.int32(total))

    def test_the_padding_of_a_prompt_has_zeros_as_keys_and_values(self):
        q, k, v = reals(3, 1, 5, 8)
        is_token = np.arange(5)[:, None] < 3
        weights = np.tril(np.exp(q[0] @ (k[0] * is_token).T / np.sqrt(8)))
        expected = weights / weights.sum(1, keepdims=True) @ (v * is_token)
        self.matches(self.grouped(5, 2, 5), [q, k, v], [expected.astype("f4")])

    def test_caches_that_are_not_whole_are_refused(self):
        self.not_compiled(self.grouped(1, 5, 6, past=3, local_window_size=3), saying="a sliding cache")
        self.not_compiled(self.grouped(3, 1, 5, past=2), saying="only a first prompt may be padded")
        self.not_compiled(self.grouped(2, 1, 2, k_quant_type="PER_TENSOR"), saying="a quantised cache")

    def test_zero_points_that_onnxruntime_misreads_are_refused(self):
        weights = dict(levels=np.zeros((2, 8), "u1"), scales=np.ones((2, 1), "f4"), zeros=np.uint8([[3], [5]]))
        product = node("MatMulNBits", "x levels scales zeros groups", K=16, N=2, block_size=16, **MICROSOFT)
        self.not_compiled(self.model([product], [port("x", [1, 16])], groups=np.zeros(16, "i4"), **weights),
                          saying="packed zero points beside 'g_idx'")
        rows = node("GatherBlockQuantized", "levels x scales zeros", block_size=16, **MICROSOFT)
        self.not_compiled(self.model([rows], [port("x", [3], INT64)], **weights), saying="end within a byte")

    def test_causal_attention_to_other_keys_is_refused(self):
        attention = node("MultiHeadAttention", "q k k", num_heads=1, unidirectional=1, **MICROSOFT)
        self.not_compiled(self.model([attention], [port("q", [1, 2, 8]), port("k", [1, 4, 8])]),
                          saying="a new key for each query")
