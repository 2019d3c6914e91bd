"""The checks of lab 5."""

from ..examples import LONG, Check, seeded

WORD = "rnn = TinyRNN()\nword_loss(rnn, {!r}, {!r})"
MODEL = "model = NameModel(2, rng); "
CERTAIN = MODEL + "model.recur.weight.data *= 4; "
CERTAIN += "model.output.weight.data *= 1e6  # one letter gets all the probability; "
A_OR_B = MODEL + "model.output.weight.data[:] = 0; model.output.bias.data[:] = -99; "
A_OR_B += "model.output.bias.data[1:3] = np.log([7, 3])  # 70% a and 30% b; "
THROUGH_TIME = (
    "The gradient does not flow back through time. Pass the hidden state on as a Tensor, and do"
    " not make a new one from its `.data`."
)

CHECKS = {
    "5.1": [
        Check(
            [WORD.format(word, target) for word in "ab" for target in "ab"],
            "Check U x and the tanh. The logits must be one row of two entries.",
        ),
        Check(
            [WORD.format("ab", "bb"), WORD.format("abba", "bbaa"), WORD.format("baabb", "ababa")],
            "Carry the hidden state from letter to letter, as W h, and take the sum of the losses.",
            THROUGH_TIME,
        ),
    ],
    "5.2": [
        Check(
            seeded(*[MODEL + f"model({c!r}, h)[{i}]" for c in "c.z" for i in (1, 0)], h=(1, 2)),
            "Return the logits and then the new hidden state. The logits come from the new hidden"
            " state, after its tanh. A letter's row is its index in `LETTERS`.",
        ),
    ],
    "5.3": [
        Check(
            seeded(*[MODEL + f"name_loss(model, {name!r})" for name in ("a", "eve", "ada", "leo")]),
            "Each letter predicts the next, with a dot at both ends. Carry the hidden state along,"
            " and divide by the number of predictions, which is one more than the letters.",
            THROUGH_TIME,
        ),
        Check(
            seeded("model = NameModel(3, rng); name_loss(model, 'a')"),
            "The first hidden state has the shape (1, model.width).",
        ),
    ],
    "5.4": [
        Check(
            seeded(CERTAIN + "make_up_name(model, rng, limit=1)", seeds=3),
            "Start from the dot and a hidden state of zeros, and write at most `limit` letters. The"
            " logits have the shape (1, 27), but `rng.choice` needs a flat array.",
        ),
        Check(
            seeded(CERTAIN + "make_up_name(model, rng, limit=6)", seeds=40),
            "Feed each drawn letter and the new hidden state back in. Stop at the dot, and leave it"
            " out.",
        ),
        Check(
            seeded(A_OR_B + "np.mean([make_up_name(model, rng, 1) == 'a' for _ in range(1000)])"),
            "Draw from the softmax of the logits as they are. The likeliest letter must not win"
            " more often than its probability says.",
            expected=0.7,
            tolerance=0.06,  # four standard deviations of this mean
            budget=LONG,
        ),
        Check(
            seeded(
                A_OR_B
                + "x, y = [make_up_name(model, np.random.default_rng(1), 40) for _ in 'xy']; "
                "len(x), x == y"
            ),
            "Draw with the given `rng`, so that one seed gives one name. Stop only at the dot or at"
            " `limit`.",
        ),
    ],
}
