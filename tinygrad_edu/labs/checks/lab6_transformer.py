"""The checks of lab 6."""

from ..examples import Check, on, seeded, shapes

IDS = [[[2]], [[2, 2]], [[1, 0, 1], [2, 2, 0]]]
HEADS = "layer = MultiHeadAttention(4, {}, rng); layer({})"
DECODER = "block = DecoderBlock(4, 2, rng); block(x, memory)"
MODEL = "model = Transformer(4, 4, 4, 2, rng); "
TRANSLATOR = MODEL + "model.output.bias.data[0] = -99  # never START; "
SOURCE, TARGET = "np.array([[2, 3], [1, 2]])", "np.array([[0, 2, 3, 1], [0, 3, 3, 1]])"
SMALL_VARIANCE = [[0, 0.001, 0.005], [2, 2, 2]]  # here the 1e-5 matters
HUGE = "q = Tensor([[1e20], [1]]); k = Tensor([[-1e20], [1e20]]); "

CHECKS = {
    "6.1": [
        # With queries of zeros, the result does not depend on how the logits are scaled.
        Check(
            [on("attention(q * 0, k, v).data", q=(m, 1), k=(n, 1), v=(n, 2)) for m, n in shapes(2)],
            "Each query's weights are a softmax over the keys, and they multiply the values.",
        ),
        Check(
            [on("attention(q, k, v)", q=(m, d), k=(n, d), v=(n, 4)) for m, n, d in shapes(3)],
            "Before the softmax, divide Q Kᵀ by the square root of d. Here d is the last axis of"
            " the queries and keys. It is not the width of the values, or the number of keys.",
        ),
        Check(
            [
                on("attention(q, k, v)", q=(*b, 1, 2), k=(*b, 3, 2), v=(*b, 3, 1))
                for b in shapes(1, 2)
            ],
            "Count axes from the end, because batch axes may come first.",
        ),
        Check(
            [on("attention(q, k, v, causal=True)", q=s, k=s, v=s) for s in ((2, 1), (2, 3, 2))],
            "Query i sees the keys up to i, itself included. Mask before softmax, not after it.",
        ),
        Check(
            [on("attention(q, k, v, causal=True)", q=(2, 1), k=(3, 1), v=(3, 1))],
            "The causal mask has a row for each query, and a column for each key.",
        ),
        Check(
            [on(f"{HUGE}attention(q, k, v, causal={c}).data", v=(2, 1)) for c in (False, True)],
            "The logits may be huge. Use `softmax` and `masked_softmax` from lab 3, and do not mask"
            " with a finite number such as -1e9.",
        ),
    ],
    "6.2": [
        Check(
            [on(f"split_heads(x, {n})", x=(b, t, n * d)) for b, t, n, d in shapes(4, sides=(1, 2))]
            + [on("merge_heads(x)", x=s) for s in [*shapes(4, sides=(1, 2)), (1, 2, 3, 4)]]
            + [on("split_heads(x, 2)", x=(1, 4, 6))],
            "A reshape alone mixes up positions and heads. To split, reshape and then swap two"
            " axes. To merge, undo these two steps in reverse order.",
        ),
    ],
    "6.3": [
        Check(seeded(HEADS.format(heads, call), x=(2, 2, 4), context=(2, 3, 4)), hint)
        for heads, call, hint in [
            (1, "x, x", "Use each of the four layers once: query, key and value, and then output."),
            (2, "x, x", "Split the queries, keys and values into heads before they attend."),
            (2, "x, context", "In cross-attention, the keys and values both come from `context`."),
            (2, "x, x, causal=True", "Pass `causal` on to `attention`."),
        ]
    ],
    "6.4": [
        Check(
            [on(f"x = Tensor({x}); norm = LayerNorm(3); norm(x)") for x in SMALL_VARIANCE]
            + [
                on(f"norm = LayerNorm({s[-1]}); norm(x)", x=s)
                for s in shapes(1, 2, 3, sides=(3, 4))
            ],
            "Take each row's mean and variance, with `keepdims`. The 1e-5 goes under the root.",
            "The mean and the variance depend on x too. Compute them from the Tensor, not `.data`.",
        ),
        Check(
            [on("f = LayerNorm(3); f.gain, f.bias = g, b; f(x)", x=(3,), g=(3,), b=(3,))],
            "Multiply by the gain, and add the bias last.",
        ),
    ],
    "6.5": [
        Check(
            seeded(*[f"f = Embedding(3, 2, rng, 4); f(np.array({ids}))" for ids in IDS]),
            "Pick the rows of `tokens` by id, and those of `positions` by position along axis 1.",
        ),
    ],
    "6.6": [
        Check(
            seeded("block = EncoderBlock(4, 2, rng); block(x)", x=(1, 2, 4)),
            "Add each sublayer's output to its input, which is the residual connection, and then"
            " apply the layer norm. The encoder has no mask.",
        ),
        Check(
            seeded(DECODER, x=(1, 1, 4), memory=(1, 2, 4)),
            "The decoder has three sublayers, each with a residual connection and a layer norm."
            " The cross-attention, `recall`, sees all of the memory.",
        ),
        Check(
            seeded(DECODER, x=(1, 2, 4), memory=(1, 3, 4)),
            "The decoder must not see words that come later, so its self-attention is causal.",
        ),
    ],
    "6.7": [
        Check(
            seeded(f"{MODEL}model({SOURCE}, {TARGET})"),
            "Each side has its own embedding, and each block takes the previous block's output."
            " Every decoder block gets the encoder's final output. Return logits, with no softmax.",
        ),
    ],
    "6.8": [
        Check(
            seeded(f"{MODEL}translation_loss(model, {SOURCE}, {TARGET})"),
            "In teacher forcing, the decoder reads the target without its last token, and predicts"
            " the target without its first. Give `cross_entropy` one row for each prediction.",
        ),
    ],
    "6.9": [
        Check(
            seeded(TRANSLATOR + "translate(model, [2, 3], limit=1)", seeds=8),
            "Return at most `limit` tokens, with neither START nor END.",
        ),
        Check(
            seeded(TRANSLATOR + "translate(model, [2, 3], limit=4)", seeds=12),
            "Give the model all the tokens so far, and take its logits at the last position.",
        ),
        Check(
            seeded(
                *[
                    f"{TRANSLATOR}model.output.bias.data[END] = {bias}; translate(model, [2], 6)"
                    for bias in (99, -99)
                ]
            ),
            "Stop at END, even as the first token. Without an END, return exactly `limit` tokens.",
        ),
    ],
}
