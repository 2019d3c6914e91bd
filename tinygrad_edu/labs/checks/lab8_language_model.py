"""The checks of lab 8. None depends on how a learner turns random numbers into a draw."""

from ..examples import LONG, Check, on, seeded

SPLIT = "training, validation = split(np.array({}), {}); "
TEXT = [5, 3, 8, 1, 9, 0, 7, 2, 6, 4]
BATCH = "ids = np.arange({}) * 10; inputs, targets = random_batch(ids, {}, 3, rng); "
DROPPED = "f = Dropout({}, rng); y = f(Tensor(np.ones((20, 20, 20))), True).data; "
TWICE = "a, b = [{} for rng in map(np.random.default_rng, [1, 1])]; np.array_equal(a, b)"
BLOCK = "block = Block(4, 2, {}, rng); "
MODEL = "model = LanguageModel(5, 4, 2, {}, rng); "
PLAIN, HALF = MODEL.format(0), MODEL.format(0.5)
TRIPLE = "block.dropout = lambda x, training: x * 3 if training else x  # not random; "
TRIPLES = f"{PLAIN}for block in model.blocks: {TRIPLE}"
IDS, TARGETS = "np.array([[2, 4, 1], [0, 3, 3]])", "np.array([[4, 1, 0], [3, 3, 2]])"
VALIDATE = "validation_loss(model, np.array({}), {})"
TOKENS = [2, 4, 1, 0, 3, 3, 1, 2, 0]
LOGITS = "logits = np.log([0.1, 0.7, 0.2]); "
HOW_OFTEN = "np.mean([sample(logits, {}, rng) == 1 for _ in range(1000)])"
TAKES_TENSOR = (
    "Return one id. Your `softmax` takes a Tensor, and not an array. Give the `.data` of its result"
    " to `rng.choice` as `p=`, because the second argument of `rng.choice` is a size."
)
LAYER = "layer, cache = MultiHeadAttention(4, {}, rng), KVCache(4); "
ATTEND = "ys = [cached_attention(layer, x[:, t : t + 1], cache) for t in range(x.shape[1])]; "
CACHED = LAYER + ATTEND
EQUAL_KEYS = "layer.key.weight.data[:] = 0  # all keys are equal, so the query does not matter; "
NO_POSITIONS = "model.embedding.positions.data[:] = 0; "
READ = "caches = [KVCache(4), KVCache(4)]; [next_logits(model, token, caches) for token in {}][-1]"
WRITER = "model = LanguageModel(20, 4, 2, 0, rng); model.output.bias.data[:] = 0; "
WRITER += "for block in model.blocks: block.attend.value.weight.data *= 9  # attention matters; "
FIXED = f"{PLAIN}model.output.weight.data[:] = 0; "
FIXED += "model.output.bias.data[:] = np.log([0.1, 0.7, 0.2, 1e-30, 1e-30]); "
GIVEN_RNG = "Draw with the given `rng`, so that one seed gives one result."


def frequency(code: str, expected: float, hint: str) -> Check:
    """Return a check of a mean of at least 1000 draws, to within four standard deviations."""
    return Check(seeded(code), hint, expected=expected, tolerance=0.06, budget=LONG)


CHECKS = {
    "8.1": [
        Check(
            [on(SPLIT.format(TEXT, 0.5) + "sorted([*training, *validation])")],
            "Each token belongs to exactly one of the two sets. If they overlap, the validation"
            " loss is measured on text that the model has trained on.",
        ),
        Check(
            [on(SPLIT.format(TEXT, f) + "training, validation") for f in (0.5, 0.2, 0.28)],
            "Return two arrays, the training set first. The validation set is the end of the text,"
            " and `fraction` gives its size, rounded down. Do not shuffle the tokens.",
        ),
        Check(
            [on(SPLIT.format(TEXT, f) + "training, validation") for f in (0, 0.05)],
            "The validation set may be empty. Note that `ids[-0:]` is the whole array.",
        ),
    ],
    "8.2": [
        Check(
            seeded(BATCH.format(10_000, 2) + "inputs.shape, targets.shape"),
            "The inputs and the targets are both arrays of shape (size, length).",
        ),
        Check(
            seeded(BATCH.format(10_000, 2) + "inputs[:, 1:] - inputs[:, :-1]"),
            "A row holds consecutive tokens of `ids`, and not their indices. Draw only its start.",
        ),
        Check(
            seeded(BATCH.format(10_000, 2) + "targets - inputs"),
            "Return the inputs first. A token's target is the token one place later in `ids`.",
        ),
        Check(
            seeded(BATCH.format(10_000, 20) + "len(np.unique(inputs[:, 0])) > 10"),
            "Draw a separate start for each row.",
        ),
        Check(
            seeded(*[BATCH.format(n, 200) + "np.unique(targets[:, -1])" for n in (6, 4)]),
            "The starts go from 0 to len(ids) - length - 1, so that the last token of `ids` can be"
            " a target. `rng.integers(n)` draws from 0 to n - 1, and a start may repeat.",
        ),
        Check([on(TWICE.format("random_batch(np.arange(99), 9, 3, rng)"))], GIVEN_RNG),
        Check(
            seeded("np.array_equal(*[random_batch(np.arange(99), 9, 3, rng) for _ in 'ab'])"),
            "Each call draws a new batch from the given `rng`. Make no generator of your own.",
        ),
    ],
    "8.3": [
        Check(
            seeded("Dropout(0.2, rng)(x, False)", x=(3, 4)),
            "In evaluation, dropout does nothing. It drops no entry, and it scales none.",
        ),
        Check(
            seeded(DROPPED.format(0.5) + "[np.diff(y, axis=axis).any() for axis in range(3)]"),
            "In training, draw one random number for each entry, in the whole shape of `x`.",
        ),
        Check(
            seeded(*[DROPPED.format(p) + "np.unique(y)" for p in (0.2, 0.5)]),
            "In training, each entry either becomes 0 or is divided by 1 - p. Without that"
            " division, the values would be smaller in training than in evaluation.",
        ),
        frequency(
            DROPPED.format(0.2) + "np.mean(y == 0)",
            0.2,
            "p is the probability that an entry is dropped, and not that it is kept. Compare p with"
            " uniform numbers from `self.rng.random`.",
        ),
        Check(
            seeded(
                "f = Dropout(0.5, rng); np.array_equal(f(x, True).data, f(x, True).data)", x=(40,)
            ),
            "Draw anew in each call, from `self.rng`. Keep no mask, and make no generator.",
        ),
        Check([on(TWICE.format("Dropout(0.5, rng)(x, True).data"), x=(40,))], GIVEN_RNG),
        Check(
            [
                on(
                    "f, g = [Dropout(0.5, np.random.default_rng(1)) for _ in 'fg']; "
                    "mask = g(Tensor(np.ones(6)), True).data; f(x, True) + x * (3 - mask)",
                    x=(6,),
                ),
                *seeded("Dropout(0, rng)(x, True)", x=(3,)),
            ],
            "Multiply the Tensor `x` by the mask and the scale, and do not write into `x.data`.",
            "Multiply the Tensor `x` by the mask and the scale, and not `x.data`. Then the gradient"
            " is dropped and scaled in the same way.",
        ),
    ],
    "8.4": [
        Check(
            seeded(BLOCK.format(0) + "block(x, False)", x=(2, 1, 4)),
            "Add each sublayer's output to its input, which is the residual connection, and then"
            " apply that sublayer's layer norm.",
        ),
        Check(
            seeded(BLOCK.format(0) + "block(x, False)", x=(1, 3, 4)),
            "A token must not see the tokens that it should predict, so the attention is causal.",
        ),
        Check(
            seeded(
                *[f"{BLOCK.format(0)}{TRIPLE}block(x, {t})" for t in (False, True)], x=(1, 2, 4)
            ),
            "Apply `self.dropout` to the output of both sublayers, before the residual connection"
            " adds `x`. Pass `training` on to it.",
        ),
        Check(
            seeded(f"{PLAIN}model({IDS}, False)"),
            "Each block takes the previous block's output. Return logits, with no softmax.",
        ),
        Check(
            seeded(*[f"{TRIPLES}model({IDS}, {t})" for t in (False, True)]),
            "Pass `training` on to every block, and apply no other dropout.",
        ),
    ],
    "8.5": [
        Check(
            seeded(f"{PLAIN}batch_loss(model, {IDS}, {TARGETS}, False)"),
            "Give `cross_entropy` one row for each prediction. The targets are already shifted, so"
            " use all of the inputs and all of the targets.",
        ),
        Check(
            seeded(*[f"{TRIPLES}batch_loss(model, {IDS}, {TARGETS}, {t})" for t in (False, True)]),
            "Pass `training` on to the model.",
        ),
        Check(
            seeded(f"{PLAIN}isinstance({VALIDATE.format(TOKENS[:8], 3)}, float)"),
            "Make a batch of shape (rows, length), and leave out the tokens that fill no whole row."
            " Return the loss as a float: `loss.data.item()` gives one.",
        ),
        Check(
            # These rows are equal, so a wrong number of rows is left to the next check.
            seeded(PLAIN + VALIDATE.format([2, 4, 1, 2, 4, 1, 2, 4], 3)),
            "The rows follow each other and do not overlap. Each target is the token one place"
            " later in `ids`. Return the mean, and not the sum.",
        ),
        Check(
            seeded(*[PLAIN + VALIDATE.format(TOKENS[:n], 3) for n in (4, 7, 8)]),
            "Start at the first token, and keep the last whole row too: there are"
            " (len(ids) - 1) // length rows. Return the mean over all rows.",
        ),
        Check(
            seeded(*[PLAIN + VALIDATE.format(TOKENS[:n], k) for n, k in ((6, 3), (9, 3), (9, 2))]),
            "The last token has no target, so there are (len(ids) - 1) // length rows.",
        ),
        Check(
            seeded(HALF + VALIDATE.format(TOKENS[:7], 3)),
            "Dropout must be off when you measure the validation loss.",
        ),
    ],
    "8.6": [
        Check(
            seeded("sample(np.array([-50.0, 50, 0]), 1, rng)"),
            TAKES_TENSOR,
            wrong_type=TAKES_TENSOR,
        ),
        frequency(
            LOGITS + HOW_OFTEN.format(1),
            0.7,
            "Draw from the softmax of the logits. The likeliest token must not win more often than"
            " its probability says, so do not take the argmax.",
        ),
        *[
            frequency(
                LOGITS + HOW_OFTEN.format(temperature),
                expected,
                "Divide the logits by the temperature, before the softmax. Do not change the array"
                " that you were given.",
            )
            for temperature, expected in [(0.5, 0.907), (2, 0.523)]
        ],
        Check(
            seeded("sample(np.array([1000.0, 2000, -1000]), 0.01, rng)"),
            "exp overflows for these logits. Use your stable `softmax` from lab 3.",
        ),
        Check(
            seeded("[sample(np.array([0, 1e-12, -1]), 0, rng) for _ in range(20)]"),
            "The temperature 0 is a case of its own. Return the argmax, and do not divide.",
        ),
        Check([on(TWICE.format("[sample(np.zeros(9), 1, rng) for _ in range(9)]"))], GIVEN_RNG),
    ],
    "8.7": [
        Check(
            seeded(*[CACHED.format(n) + "cache.keys, cache.values" for n in (1, 2)], x=(1, 3, 4)),
            "Store NumPy arrays in `cache.keys` and `cache.values`. Append the `.data` of"
            " `layer.key(x)` and of `layer.value(x)` at the end of axis 1, before splitting heads.",
        ),
        Check(
            seeded(CACHED.format(1) + "ys[0].data + 0", x=(1, 1, 4)),
            "Append to the cache first, because the token also attends to itself. Return the Tensor"
            " that `layer.output` gives.",
        ),
        Check(
            seeded(LAYER.format(1) + EQUAL_KEYS + ATTEND + "ys[-1].data", x=(1, 3, 4)),
            "The query attends to the whole cache, with no mask. A causal mask would take it for"
            " position 0, and allow only the first key.",
        ),
        Check(
            seeded(CACHED.format(1) + "ys[-1].data", x=(1, 3, 4)),
            "The query is `layer.query(x)`, and the keys are those in `cache.keys`.",
        ),
        Check(
            seeded(CACHED.format(2) + "ys[-1].data", x=(1, 3, 4)),
            "Split the query, the keys and the values into `layer.heads` heads before they attend.",
        ),
        Check(
            seeded(PLAIN + NO_POSITIONS + READ.format([2])),
            "Give the token's vector the shape (1, 1, width). Compute each block as in step 8.4,"
            " but with `cached_attention` on its own cache. Return the logits as a flat NumPy"
            " array.",
        ),
        Check(
            seeded(PLAIN + NO_POSITIONS + READ.format([2, 4, 1])),
            "Each block reads and extends its own cache, in `cached_attention`.",
        ),
        Check(
            seeded(*[PLAIN + READ.format([2, 4, 1][:n]) for n in (1, 2, 3)]),
            "Add the row of `model.embedding.positions` for this token's position, which is the"
            " length of axis 1 of a cache before the call. `model.embedding(ids)` would always"
            " start at position 0.",
        ),
        Check(
            seeded(PLAIN + "model.blocks[0].mlp_norm.gain.data *= 2; " + READ.format([2])),
            "Each sublayer has its own layer norm: first `attend_norm`, and then `mlp_norm`.",
        ),
        Check(seeded(HALF + READ.format([2, 4])), "Dropout must be off when the model writes."),
    ],
    "8.8": [
        Check(
            seeded(*[WRITER + f"len(write(model, [2], {n}, 0, rng))" for n in (1, 3, 0)]),
            "Return exactly `count` tokens, without the prompt. Make one `KVCache(model.width)` for"
            " each block.",
        ),
        Check(
            seeded(
                f"{PLAIN}model.output.bias.data[0] = 99  # the new token is 0; {NO_POSITIONS}"
                "model.embedding.tokens.data[:, 0] = range(5)  # a vector starts with its id; "
                "layer, read = model.blocks[0].attend, []; key = layer.key; "
                "layer.key = lambda x: read.append(x.data[0, -1, 0]) or key(x); "
                "write(model, [2, 4, 3], 1, 0, rng); "
                "[token for token in read if token != 0]  # what the model read of the prompt"
            ),
            "Give every token of the prompt to `next_logits` exactly once, in order. Keep the"
            " logits of the last one, so that you need not read it again.",
        ),
        Check(
            seeded(WRITER + "write(model, [2], 1, 0, rng)", seeds=8),
            "Pass the logits and the temperature to `sample`. Each block needs a new cache of its"
            " own, and `[KVCache(width)] * 2` is one cache twice.",
        ),
        Check(
            seeded(WRITER + "write(model, [2, 7, 4], 1, 0, rng)", seeds=8),
            "Read the whole prompt with the same caches. The first new token comes from the logits"
            " of the prompt's last token.",
        ),
        Check(
            seeded(WRITER + "write(model, [2, 7], 5, 0, rng)", seeds=8),
            "Give each new token to `next_logits`, with the same caches, and sample from the new"
            " logits.",
        ),
        Check(
            seeded(WRITER + "prompt = [2, 7]; write(model, prompt, 2, 0, rng); prompt"),
            "Collect the new tokens in a list of their own, and do not change `prompt`.",
        ),
        Check(
            seeded(
                f"{WRITER}layer, lengths = model.blocks[0].attend, []; key = layer.key; "
                "layer.key = lambda x: lengths.append(x.shape[1]) or key(x); "
                "write(model, [2, 7], 4, 0, rng); sum(lengths) <= 6"
            ),
            "The keys of a token are computed more than once. Keep the caches from token to token,"
            " and do not run the whole sequence through the model again.",
        ),
        Check(
            seeded(FIXED + "[len(set(write(model, [2], 30, t, rng))) for t in (0.01, 3)]"),
            "Choose each token with `sample`, and pass `temperature` and `rng` on to it.",
        ),
        Check(
            [
                on(
                    PLAIN.replace("rng", "np.random.default_rng(0)")
                    + TWICE.format("write(model, [2], 9, 3, rng)")
                )
            ],
            GIVEN_RNG,
        ),
    ],
}
