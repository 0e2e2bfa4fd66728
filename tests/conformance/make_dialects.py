"""Writes small random models in the operators of onnxruntime, QONNX, FINN and scikit-learn, for run_cases.py.

Needs onnx and onnxruntime. numpy gives the outputs of operators that onnxruntime lacks.
tests/data/dialects.tar.xz is `make_dialects.py DIR --each 20`, packed.
"""

import numpy as np
from make_variants import between, extents, main, pick, reals, sometimes
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper

MICROSOFT, ML = {"domain": "com.microsoft"}, {"domain": "ai.onnx.ml"}
QONNX, FINN = {"domain": "qonnx.custom_op.general"}, {"domain": "finn.custom_op.general"}
ROUNDINGS = {"ROUND": np.round, "floor": np.floor, "CEIL": np.ceil, "DOWN": np.trunc,
             "UP": lambda x: np.sign(x) * np.ceil(abs(x)), "HALF_UP": lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
             "HALF_DOWN": lambda x: np.sign(x) * np.ceil(abs(x) - 0.5)}
FAMILIES = []


def family(function):
    FAMILIES.append(function)
    return function


def levels(kind, *shape):
    """Seven bits, since onnxruntime's products saturate on some processors."""
    return np.asarray(np.random.randint(0, 128, shape) - (64 if kind == np.int8 else 0), kind)


def scales(*shape):
    return np.asarray(np.random.uniform(0.01, 0.03, shape), np.float32)


def grid(m, kind, *shape, factor=1):
    return [m.constant(scales(*shape) * np.float32(factor)), m.constant(levels(kind, *shape))]


def constants(m, *values):
    return [m.constant(np.float32(value)) for value in values]


def expect(m, result, op, *inputs, **attributes):
    domain = pick([QONNX, FINN, {"domain": "onnx.brevitas"}])
    return m.stands_for(m.node("Identity", *constants(m, result)), op, *inputs, **{**domain, **attributes})


@family
def qlinear(m):
    kind, shape = pick([np.int8, np.uint8]), extents(4, 5, 2)
    a, b = ([m.input(levels(kind, *shape)), *grid(m, kind)] for _ in range(2))
    out, last = grid(m, kind), between(0, 1)
    forms = [
        ("Add", a + b + out, {}), ("Mul", a + b + out, {}), ("Sigmoid", a + out, {}),
        ("LeakyRelu", a + out, {"alpha": 0.2}), ("GlobalAveragePool", a + out, {"channels_last": last}),
        ("AveragePool", a + out, {"kernel_shape": [2, 2], "channels_last": last}),
        ("Concat", out + a + b, {"axis": between(-4, 3)}), ("Where", [m.input(reals(*shape) > 0), *a, *b, *out], {}),
        ("Softmax", a + constants(m, pick([1 / 256, 1 / 255])) + [m.constant(kind(np.iinfo(kind).min))],
         {"opset": pick([11, 13]), "axis": between(1, 3)})]
    return [m.node("QLinear" + op, *inputs, **attributes, **MICROSOFT) for op, inputs, attributes in forms]


@family
def quantized_product(m):
    (rows, depth, columns), turned = extents(3, 9, 2), between(0, 1)
    a, (a_scale, a_zero) = levels(np.uint8, rows, depth), grid(m, np.uint8)
    b, (b_scale, b_zero) = levels(np.int8, depth, columns), grid(m, np.int8, *pick([[], [columns]]))
    bias = pick(["", m.constant(reals(columns))])
    return pick([
        lambda: m.node("QGemm", m.input(a), a_scale, a_zero, m.constant(b.T if turned else b), b_scale, b_zero,
                       m.constant(np.int32(reals(columns) * 500)), *pick([[], grid(m, np.uint8, factor=4)]),
                       transB=turned, **sometimes(alpha=0.5), **MICROSOFT),
        lambda: m.node("MatMulIntegerToFloat", m.input(a), m.constant(b), a_scale, b_scale, a_zero, b_zero, bias,
                       **MICROSOFT),
        lambda: m.node("DynamicQuantizeMatMul", m.input(scales(rows, depth) * 99 - 2), m.constant(b), b_scale, b_zero,
                       bias, **MICROSOFT)])()


@family
def weights_in_blocks(m):
    depth, columns, bits = between(10, 70), between(1, 5), pick([4, 8])
    blocks = -(-depth // 16)
    zeros = np.random.randint(0, 256, columns * -(-blocks * bits // 8), np.uint8)
    return m.node("MatMulNBits", m.input(reals(2, depth)),
                  m.constant(np.random.randint(0, 256, (columns, blocks, 2 * bits), np.uint8)),
                  m.constant(scales(columns * blocks)), pick(["", m.constant(zeros)]), K=depth, N=columns, bits=bits,
                  block_size=16, **MICROSOFT)


@family
def rounded_or_regrouped_inputs(m):
    block, columns, bits = pick([16, 32]), between(1, 5), pick([2, 4, 8])
    depth = pick([2 * block, between(10, 70)])
    blocks = -(-depth // block)
    zeros = pick([np.random.randint(0, 256, columns * -(-blocks * bits // 8), np.uint8), reals(columns * blocks) + 2])
    groups = pick([np.random.permutation(depth) // block, np.random.randint(0, blocks, depth)])
    zeros = pick([None, zeros])
    regroups = bits == 4 and (zeros is None or zeros.dtype == np.float32) and pick([True, False])
    x = np.float32(np.random.standard_normal((2, depth))) * (np.arange(depth) >= pick([0, block]))
    return m.node("MatMulNBits", m.input(x),
                  m.constant(np.random.randint(0, 256, (columns, blocks, block * bits // 8), np.uint8)),
                  m.constant(scales(columns * blocks)), "" if zeros is None else m.constant(zeros),
                  m.constant(np.int32(groups)) if regroups else "", pick(["", m.constant(reals(columns))]), K=depth,
                  N=columns, bits=bits, block_size=block, accuracy_level=pick([1, 4, 4]), **MICROSOFT)


@family
def packed_embedding(m):
    rows, blocks, bits = between(2, 9), between(1, 3), pick([4, 8])
    indices = m.input(np.random.randint(-rows, rows, extents(between(1, 2))))
    if pick([True, False]):
        table = m.constant(np.random.randint(0, 256, (rows, blocks * 2 * bits), np.uint8))
        zeros = "" if blocks * bits % 8 else m.constant(np.random.randint(0, 256, (rows, blocks * bits // 8), np.uint8))
        return m.node("GatherBlockQuantized", table, indices, m.constant(scales(rows, blocks)), pick(["", zeros]),
                      bits=bits, block_size=16, **MICROSOFT)
    kind, least = pick([(TensorProto.INT4, -8), (TensorProto.UINT4, 0)])
    turned = between(0, 1)

    def oriented(array):
        return array.T if turned else array

    def nibbles(width):
        codes = oriented(np.random.randint(least, least + 16, (rows, width)))
        return m.constant(codes.astype(helper.tensor_dtype_to_np_dtype(kind)))
    return m.node("GatherBlockQuantized", nibbles(16 * blocks - between(0, 5)), indices,
                  m.constant(oriented(scales(rows, blocks))), pick(["", nibbles(blocks)]), block_size=16,
                  gather_axis=turned, quantize_axis=1 - turned, **MICROSOFT)


@family
def quantized_lstm(m):
    (steps, batch, size, hidden), sides = extents(4, 4), between(1, 2)
    shape = pick([[sides], [sides, 4 * hidden]])
    grids = [name for _ in "WR" for name in (m.constant(scales(*shape)), m.constant(np.zeros(shape, np.int8)))]
    return m.node("DynamicQuantizeLSTM", m.input(scales(steps, batch, size) * 99 - 2),
                  *(m.constant(levels(np.int8, sides, n, 4 * hidden)) for n in (size, hidden)),
                  m.constant(reals(sides, 8 * hidden)), "", "", "", "", *grids, outputs=3, hidden_size=hidden,
                  direction="bidirectional" if sides == 2 else pick(["forward", "reverse"]), **MICROSOFT)


@family
def fused_product(m):
    name, numbers = pick([("Relu", []), ("Tanh", []), ("LeakyRelu", [0.3]), ("HardSigmoid", [0.3, 0.4])])
    clip = {"activation": "Clip", "activation_params": [-0.5, 1.0]}
    listed = {"activation": name, **({"activation_params": numbers} if numbers else {})}
    return pick([
        lambda: m.node("FusedConv", m.input(reals(1, 3, 5, 4)), *constants(m, reals(2, 3, 3, 3), reals(2)),
                       pick(["", m.input(reals(1, 2, 3, 2))]), **pick([clip, listed]), **MICROSOFT),
        lambda: m.node("FusedGemm", m.input(reals(2, 5)), *constants(m, reals(3, 5), reals(3)), transB=1, alpha=0.5,
                       activation=name, **dict(zip(["activation_alpha", "activation_beta"], numbers)), **MICROSOFT),
        lambda: m.node("FusedMatMul", m.input(reals(3, 3, 3)), m.either(reals(3, 3, 3)), **MICROSOFT,
                       **sometimes(alpha=0.3, transA=1, transB=1, transBatchA=1, transBatchB=1))])()


@family
def transformer_parts(m):
    batch, length, size = extents(3, 5, 2)
    x, rows = m.input(reals(batch, length, size)), constants(m, *reals(3, size))

    def skip(op, count):
        return m.node(op, x, m.either(reals(batch, length, size)), *rows[:count], outputs=4, **MICROSOFT)[::3]

    def embed():
        tokens, segments = (m.input(np.random.randint(0, n, (batch, length), np.int32)) for n in (7, 2))
        return m.node("EmbedLayerNormalization", tokens, segments, *constants(m, *(reals(n, size) for n in (7, 6, 2))),
                      *rows[:2], m.input(np.tri(batch, length, dtype=np.int32)), outputs=2, **MICROSOFT)
    return pick([lambda: skip("SkipLayerNormalization", between(2, 3)), embed,
                 lambda: skip("SkipSimplifiedLayerNormalization", between(1, 2)),
                 lambda: m.node("SimplifiedLayerNormalization", x, rows[0]), lambda: m.node("Gelu", x, **MICROSOFT)])()


@family
def projected_attention(m):
    batch, length, heads, size = extents(4, 4, 2)
    mask = pick([np.tri(batch, length, dtype=np.int32), np.random.randint(1, length + 1, batch, np.int32)])
    mask, width = pick(["", m.input(mask)]), heads * size
    attributes = {"num_heads": heads, **sometimes(unidirectional=1, scale=0.3), **MICROSOFT}
    if pick([True, False]):
        return m.node("Attention", m.input(reals(batch, length, width)),
                      *constants(m, reals(width, 3 * width) / 2, reals(3 * width)), mask, **attributes)
    (x_scale, x_zero), (w_scale, w_zero) = grid(m, np.uint8), grid(m, np.int8, factor=0.3)
    return m.node("QAttention", m.input(levels(np.uint8, batch, length, width)),
                  m.constant(levels(np.int8, width, 3 * width)), m.constant(reals(3 * width)), x_scale, w_scale, mask,
                  x_zero, w_zero, **attributes)


def key_mask(m, batch, queries, keys):
    """Negative entries hide a key, as zeros do. The first key is seen."""
    by_key = np.random.randint(-2, 3, pick([(batch, keys), (batch, queries, keys)]), np.int32)
    by_key[..., 0] = 1
    return m.input(pick([by_key, by_key, np.random.randint(1, keys + 1, batch, np.int32)]))


@family
def masked_attention(m):
    batch, length, heads, size = extents(4, 4, 2)
    width = heads * size
    return m.node("Attention", m.input(reals(batch, length, width)),
                  *constants(m, reals(width, 3 * width) / 2, reals(3 * width)), key_mask(m, batch, length, length),
                  num_heads=heads, **sometimes(unidirectional=1, mask_filter_value=-3.0), **MICROSOFT)


@family
def multi_head_attention(m):
    (batch, queries, heads, size), past, causal = extents(4, 4), pick([0, between(1, 4)]), between(0, 1)
    keys, value_size = queries if causal else between(1, 5), size if past else between(1, 4)
    in_heads = not past and not causal and pick([True, False])
    fresh = [m.input(reals(batch, heads, keys, size) if in_heads else reals(batch, keys, heads * each))
             for each in (size, value_size)]
    bias = m.constant(reals(heads * (2 * size + (size if in_heads else value_size))))
    score_bias = reals(pick([1, batch]), pick([1, heads]), queries, past + keys)
    pasts = [m.input(reals(batch, heads, past, size)) for _ in "kv" if past]
    return m.node("MultiHeadAttention", m.input(reals(batch, queries, heads * size)), *fresh, pick(["", bias]),
                  pick(["", key_mask(m, batch, queries, past + keys)]), pick(["", m.either(score_bias)]), *pasts,
                  outputs=3 if past else 1, num_heads=heads, unidirectional=causal, **sometimes(scale=0.3), **MICROSOFT)


@family
def rotation(m):
    batch, length, heads = extents(3, 3)
    turning = pick([0, 4, 8])
    tables = constants(m, *reals(2, 12, pick([4, turning // 2 or 4])))
    x = m.input(pick([reals(batch, length, heads * 8), reals(batch, heads, length, 8)]))
    positions = m.either(np.random.randint(0, 9, pick([(1,), (batch, length)])))
    return m.node("RotaryEmbedding", x, positions, *tables, num_heads=heads, rotary_embedding_dim=turning,
                  interleaved=between(0, 1), **MICROSOFT)


@family
def group_query_attention(m):
    shared, sharers, tokens = extents(3, 3)
    past, size, rotates = pick([0, between(1, 4)]), 16, between(0, 1)
    batch = 1 if past and tokens > 1 else between(1, 2)
    total = past + tokens
    ends = np.append(total, np.random.randint(tokens if past else 1, total + 1, batch - 1))
    room = past + pick([0, tokens + 2])
    pasts = [m.input(reals(batch, shared, room, size)) if room else "" for _ in "kv"]
    tables = constants(m, *reals(2, 16, 8)) if rotates else ["", ""]
    positions = pick(["", m.either(np.random.randint(0, 9, (batch, tokens)))]) if rotates else ""
    parts = [m.input(reals(batch, tokens, heads * size)) for heads in (shared * sharers, shared, shared)]
    result, *caches = m.node(
        "GroupQueryAttention", *parts, *pasts, m.either(np.int32(ends - 1)), m.constant(np.int32(total)), *tables,
        positions, outputs=3, num_heads=shared * sharers, kv_num_heads=shared, do_rotary=rotates, **MICROSOFT,
        **sometimes(local_window_size=between(0, 3), softcap=2.0, scale=0.2, rotary_interleaved=1, qk_output=0,
                    smooth_softmax=-1))
    # onnxruntime's rows for the padding depend on what its scratch memory held.
    is_token = np.arange(tokens)[:, None] < ends[:, None, None]
    return [m.node("Where", m.constant(is_token), result, *constants(m, 0)), *caches]


@family
def scikit_learn(m):
    rows, features, classes = extents(3, 6, 2)
    offset, scale = reals(2, features).tolist()
    x = m.node("Scaler", m.input(reals(rows, features)), offset=offset, scale=scale, **ML)
    linear = {"coefficients": reals(classes * features).tolist(), "intercepts": reals(classes).tolist(), **ML}
    labels = np.random.permutation(9)[:classes].tolist()
    return [*m.node("LinearClassifier", x, outputs=2, classlabels_ints=labels,
                    post_transform=pick(["NONE", "SOFTMAX", "LOGISTIC"]), **linear),
            m.node("LinearRegressor", x, targets=classes, **linear),
            m.node("Normalizer", x, norm=pick(["MAX", "L1", "L2"]), **ML),
            m.node("ArrayFeatureExtractor", x, m.either(np.int64([1, 0, 1])), **ML),
            m.node("Imputer", m.node("Binarizer", x, threshold=0.1, **ML), imputed_value_floats=[7.0],
                   replaced_value_float=0.0, **ML)]


@family
def retired(m):
    m.opset, x = 8, m.input(reals(2, 3, 7, 8))
    return [m.node("ImageScaler", x, scale=0.3, bias=reals(3).tolist()),
            m.node("Crop", x, border=extents(4, 3, 0), **sometimes(scale=extents(2, 4))),
            *(m.node(op, x, alpha=0.7, beta=1.5) for op in ("Affine", "ScaledTanh", "ParametricSoftplus"))]


@family
def fourier(m):
    parts, length = between(1, 2), between(3, 12)
    x, onesided = m.input(reals(2, between(12, 30), parts)), between(0, 2 - parts)
    frames = m.node("STFT", m.input(reals(2, 30, 1)), m.integers(between(1, 7)), pick(["", m.either(reals(length))]),
                    m.integers(length), onesided=onesided)
    return [frames, m.node("DFT", x, pick(["", m.integers(between(4, 40))]),
                           **pick([{"onesided": onesided}, {"inverse": 1}]))]


@family
def quant(m):
    x, (mode, rounding) = reals(2, 3, 5), pick(list(ROUNDINGS.items()))
    scale, zero = np.float32(pick([0.125, scales(3, 1) * 9])), pick([0, 0, 1])
    bits, signed, narrow = between(1, 6), between(0, 1), between(0, 1)
    bounds = (narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1) if signed else (0, 2 ** bits - 1 - narrow)
    steps = x / scale + np.float32(zero)
    steps = np.where(steps >= 0, 1, -1) if signed and bits == 1 else rounding(np.clip(steps, *bounds))
    return [expect(m, (steps - zero) * scale, pick(["Quant", "IntQuant"]), m.input(x), *constants(m, scale, zero, bits),
                   signed=signed, narrow=narrow, rounding_mode=mode),
            expect(m, np.where(x >= 0, scale, -scale), "BipolarQuant", m.input(x), *constants(m, scale))]


@family
def fewer_bits(m):
    x, (mode, rounding), dropped = reals(4, 9), pick(list(ROUNDINGS.items())), between(1, 4)
    kept, mantissa = rounding(x * 64 / 2 ** dropped), between(1, 3)
    step = 2 ** (np.maximum(np.floor(np.log2(abs(x * 8) + 1e-9)), 0) - mantissa)
    return [expect(m, kept / 64, "Trunc", m.input(x), *constants(m, 1 / 64, 0, 8, 8 - dropped), rounding_mode=mode),
            expect(m, np.clip(kept, -8, 7) * 2 ** dropped / 64, "Trunc", m.input(x),
                   *constants(m, 1 / 64, 0, 8, 2 ** dropped / 64, 4), rounding_mode=mode),
            expect(m, np.clip(rounding(x * 8 / step) * step, -6, 6) / 8, "FloatQuant", m.input(x),
                   *constants(m, 1 / 8, 2, mantissa, 1, 6), rounding_mode=mode)]


@family
def finn(m):
    x, (layout, axis) = reals(2, 5, 6, 3), pick([("NCHW", 1), ("NHWC", 3)])
    thresholds = np.sort(reals(pick([1, x.shape[axis]]), pick([1, 3, 15])))
    reached = np.moveaxis((np.moveaxis(x, axis, -1)[..., None] >= thresholds).sum(-1), -1, axis)
    a, b, stride = np.float32(reals(2, 7) > 0), np.float32(reals(7, 3) > 0), between(1, 2)
    codes = np.float32(np.random.randint(0, 16, x.shape))

    def windows(image):
        return sliding_window_view(image, (2, 2), (1, 2))[:, ::stride, ::stride]
    columns = np.moveaxis(windows(np.pad(x, [(0, 0), (1, 0), (0, 1), (0, 0)])), 3, -1)
    kernel = reals(4, 2, 2, 3)
    return [expect(m, reached * 0.5 - 2, "MultiThreshold", m.input(x), m.constant(thresholds), data_layout=layout,
                   out_scale=0.5, out_bias=-2.0, out_dtype="INT4"),
            expect(m, (a[:, :, None] == b).sum(1), "XnorPopcountMatMul", m.input(a), m.constant(b)),
            expect(m, columns.reshape(*columns.shape[:3], -1), "Im2Col", m.input(x), kernel_size=[2, 2],
                   stride=[stride] * 2, pad_amount=[1, 0, 0, 1], input_shape=str(x.shape)),
            expect(m, windows(x).max((4, 5)), "MaxPoolNHWC", m.input(x), kernel_shape=[2, 2], strides=[stride] * 2),
            expect(m, windows(codes).sum((4, 5)) // 8, "QuantAvgPool2d", m.input(codes), kernel=2, stride=stride,
                   ibits=4, obits=3, signed=0, data_layout="NHWC"),
            expect(m, np.einsum("nhwcij,mijc->nhwm", windows(x), kernel), "Conv", m.input(x), m.constant(kernel),
                   strides=[stride] * 2, domain="qonnx.custom_op.channels_last")]


if __name__ == "__main__":
    main(FAMILIES, __doc__)
