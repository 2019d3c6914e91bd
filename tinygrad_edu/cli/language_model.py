"""The commands `train-lm` and `generate`."""

import secrets
from collections.abc import Iterator
from typing import Any

import tinygrad_edu as tg

from ..models.tasks.language_model import LanguageModel, LanguageModelSettings, train_language_model
from .parsing import add_command, add_no_compile, add_training_flags
from .walkthroughs import explain_generation


def train_lm(**options: Any) -> None:
    """Train a language model on the characters of a text file, or fine-tune a published one."""
    learner, loss = train_language_model(progress=True, **options)
    print(f"validation loss {loss:.4f}\n")
    tg.manual_seed(learner.settings.seed)
    _show("", learner.generate(tokens=60 if learner.settings.from_ else 300, temperature=0.8))


def generate(
    model: str,
    prompt: str,
    seed: int | None,
    chat: bool,
    explain: str | None,
    compile: bool,
    **options: Any,
) -> None:
    """Continue a prompt with a language model of your own, or with a GPT-2 or a Llama."""
    learner = LanguageModel.load(model)
    pieces = learner.generate(prompt, chat=chat, compile=compile, **options)  # draws nothing yet
    if explain is not None:
        # The page and the text start from one seed, so they get the same tokens.
        seed = secrets.randbits(32) if seed is None else seed
        tg.manual_seed(seed)
        explain_generation(learner, prompt, explain, chat, **options)
    if seed is not None:
        tg.manual_seed(seed)
    _show("" if chat else prompt, pieces)


def _show(prompt: str, pieces: Iterator[str]) -> None:
    print(prompt, end="")
    for piece in pieces:
        print(piece, end="", flush=True)
    print()


def add_commands(commands: Any) -> None:
    """Declare the commands' flags."""
    command = add_command(commands, train_lm, "book.txt --model lstm --out runs/book --steps 2000")
    command.add_argument("file", metavar="FILE", help="its last tenth is held out for validation")
    add_training_flags(command, LanguageModelSettings)

    command = add_command(commands, generate, 'runs/book --prompt "Once upon" --temperature 0.8')
    add = command.add_argument
    add("model", metavar="MODEL", help="a run folder, or a model such as distilbert/distilgpt2")
    add("--prompt", default="", metavar="TEXT", help="the text to continue")
    add("--chat", action="store_true", help="answer the prompt, in the model's chat template")
    add(
        "--tokens",
        type=int,
        default=500,
        metavar="N",
        help="how many tokens to generate (default: 500)",
    )
    add("--temperature", type=float, default=1.0, metavar="T", help="0 is greedy (default: 1)")
    add("--top-k", type=int, metavar="K", help="sample from the K most likely tokens")
    add(
        "--top-p",
        type=float,
        default=1.0,
        metavar="P",
        help="sample from the most likely tokens whose probabilities add up to P",
    )
    add("--seed", type=int, metavar="N", help="makes the sampling repeatable")
    add_no_compile(command)
    add(
        "--explain",
        metavar="FILE.html",
        help="write a page that follows the first tokens, step by step",
    )
