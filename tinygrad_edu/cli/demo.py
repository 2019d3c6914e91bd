"""The command `demo`, which runs three small models and needs no download."""

from pathlib import Path
from typing import Any

import numpy as np

import tinygrad_edu as tg

from ..models.extended_transformer import Transformer, TransformerConfig
from ..models.tasks import counting, grammar
from ..models.tasks.seq2seq import batches_by_length, teacher_forced_loss, translate_ids
from ..models.tasks.training import Recipe, Trainer, in_epochs
from ..models.tokens import END, RESERVED, START
from ..models.worked_example import WorkedRNN
from ..study.walkthrough import translation_page
from .parsing import add_command


def demo(explain: str | None) -> None:
    """Watch three small models learn, in under a minute."""
    _worked_example()
    _counting()
    _translation(explain)


def _worked_example() -> None:
    print('1. A three-unit RNN reads "abba", and one backward pass gives every gradient.\n')
    model = WorkedRNN()
    loss = model("abba", "bbaa")
    print(f"   loss = {loss:.4f}")
    for name, gradient in zip("UWV", tg.autograd.grad(loss, [model.U, model.W, model.V])):
        label = f"   dL/d{name} = "
        print(label + np.array2string(gradient.numpy(), precision=4, prefix=label))


def _counting() -> None:
    print("\n2. An RNN and an LSTM learn a^n b^n (ab, aabb, aaabbb, ...) for n up to 10.")
    print("   A string counts as right if the model predicts every letter after the first b,")
    print("   and the end of the string.\n")
    for cell in ("rnn", "lstm"):
        model = counting.learn_to_count(cell)
        seen, longer = (counting.accuracy(model, range(n, n + 10)) for n in (1, 11))
        print(f"   {cell.upper():4}  accuracy {seen:4.0%} for n = 1 to 10, and", end=" ")
        print(f"{longer:4.0%} for n = 11 to 20, which it never saw", flush=True)
    print("\n   Short strings can be memorized, so only the long ones test counting.")
    print("   The RNN squashes its state at every letter, and soon loses count. The LSTM's cell")
    print("   is a running sum, which can rise with each a and fall with each b.")
    print("   (We chose the training settings by the LSTM's accuracy on long strings.)")


def _translation(page_path: str | None) -> None:
    training, held_out = grammar.split()
    print(f"\n3. A Transformer learns Chinese to English from {len(training)} made-up sentences.\n")
    characters = [*RESERVED, *sorted({c for chinese, _ in training for c in chinese})]
    words = [*RESERVED, *sorted({word for _, english in training for word in english.split()})]
    examples = [
        (list(map(characters.index, chinese)), list(map(words.index, english.split())))
        for chinese, english in training
    ]
    config = TransformerConfig(len(characters), len(words), 64, 2, feedforward=128, dropout=0.0)
    with tg.seeded(0):
        model = Transformer(config)
    batch_at, epoch = in_epochs(lambda random: batches_by_length(examples, 512, random), seed=0)
    recipe = Recipe(steps=15 * epoch, rate=3e-3, warmup=50)
    trainer = Trainer(model, lambda step: teacher_forced_loss(model, batch_at(step)), recipe)
    losses = [measurement.loss for measurement in trainer.train("Transformer")]
    print(f"   The loss fell from {losses[0]:.3f} to {losses[-1]:.3f}. Sentences it never saw:")

    sources = [list(map(characters.index, chinese)) for chinese, _ in held_out]
    found = [" ".join(words[i] for i in ids) for ids in translate_ids(model, sources, beam=1)]
    for (chinese, _), translation in zip(held_out[:4], found):
        print(f"   {chinese} -> {translation}")
    right = sum(translation == english for (_, english), translation in zip(held_out, found))
    print(
        f"\n   held-out accuracy {right / len(found):.0%} ({right} of {len(found)} word for word)"
    )
    if page_path is not None:
        source, target = [*sources[0], END], [START, *map(words.index, found[0].split()), END]
        texts = characters.__getitem__, words.__getitem__
        page = translation_page(model.eval(), held_out[0][0], source, target, *texts)
        Path(page_path).write_text(page, "utf-8")
        print(f"\n   Open {page_path} in a browser to see what happens to {held_out[0][0]}.")


def add_commands(commands: Any) -> None:
    """Declare the command's flag."""
    command = add_command(commands, demo, "--explain demo.html")
    help = "write a page that follows one sentence through the Transformer"
    command.add_argument("--explain", metavar="FILE.html", help=help)
