"""The commands `train-translator` and `translate`."""

import os
import re
import sys
from typing import Any

from ..models.tasks import translator
from ..models.tasks.alignment import align
from ..models.tasks.text import read_stream
from ..study import plot_attention
from .parsing import Parser, add_command, add_encoding, add_training_flags
from .walkthroughs import explain_translation


def train_translator(**options: Any) -> None:
    """Train a translator on a file of sentence pairs."""
    _, loss = translator.train_translator(progress=True, **options)
    print(f"best dev loss {loss:.4f}")


def translate(
    folder: str,
    sentences: list[str],
    encoding: str,
    attention: str | None,
    explain: str | None,
    **search: Any,
) -> None:
    """Translate sentences, or else the lines of standard input: one line out for each line in."""
    loaded = translator.Translator.load(folder)
    for name in sentences:
        if os.path.isfile(name) or re.fullmatch(r"\S+\.(txt|csv|tsv)", name):
            raise ValueError(
                f"{name} names a file: to translate its lines, write < {name}. "
                "A sentence that only looks like a file's name can go to standard input too"
            )
    if not sentences and attention is None and explain is None and sys.stdin.isatty():
        for line in sys.stdin:  # someone is typing, and waits for each answer
            print(loaded.translate(line, **search))
        return
    if not sentences and (text := read_stream(sys.stdin.buffer, "standard input", encoding)):
        sentences = text.removesuffix("\n").split("\n")
    if attention is None and explain is None:
        for translation in loaded.translate(sentences, **search):
            print(translation)
        return
    if len(sentences) != 1:
        flag = "--attention" if explain is None else "--explain"
        raise ValueError(f"{flag} shows one sentence, but got {len(sentences)}")
    if attention is not None:
        found = align(loaded, sentences[0], **search)
        plot_attention(found.maps, found.target, found.source, attention)
        translation = found.translation
    if explain is not None:
        translation = explain_translation(loaded, sentences[0], explain, **search)
    print(translation)


def add_table_flags(command: Parser, default_columns: tuple[str, str]) -> None:
    """Add the flags that describe the layout of a file of pairs."""
    add = command.add_argument
    for side, default in zip(("source", "target"), default_columns):
        help = f"the {side} language's column: a number, or a header's name (default: {default})"
        add(f"--{side}-column", metavar="NAME", help=help)
    add("--skip-rows", type=int, metavar="N", help="leave out N lines; 0 says there is no header")
    add(
        "--delimiter",
        type=lambda text: "\t" if text in (r"\t", "tab") else text,  # a tab is hard to type
        choices=[",", ";", "\t"],
        metavar="CHAR",
        help=r"',' or ';' or '\t'",
    )


def add_search_flags(command: Parser) -> None:
    """Add the flags of beam search."""
    add = command.add_argument
    add(
        "--beam",
        type=int,
        default=4,
        metavar="N",
        help="the beam's width; 1 is greedy (default: 4)",
    )
    add(
        "--length-penalty",
        type=float,
        default=1.0,
        metavar="X",
        help="a higher value favours longer translations (default: 1)",
    )


def add_commands(commands: Any) -> None:
    """Declare the commands' flags."""
    example = "cmn.txt --source-column 2 --target-column 1 --out runs/zh-en"
    command = add_command(commands, train_translator, example)
    add = command.add_argument
    add("file", metavar="FILE", help="tab-separated, or a spreadsheet's .csv")
    add("--dev", metavar="FILE", help="pairs to validate on (default: a part of FILE)")
    add("--from", dest="from_", metavar="DIR", help="start from the weights of this run folder")
    add_table_flags(command, ("1", "2"))
    add_training_flags(command, translator.TranslatorSettings)

    command = add_command(commands, translate, "runs/zh-en < sentences.txt")
    add = command.add_argument
    add("folder", metavar="DIR", help="a run folder from train-translator")
    add("sentences", metavar="SENTENCE", nargs="*", default=[], help="in quotes, if it has spaces")
    add("--attention", metavar="FILE.png", help="plot the cross-attention for one sentence")
    add(
        "--explain",
        metavar="FILE.html",
        help="write a page that follows one sentence, step by step",
    )
    add_search_flags(command)
    add_encoding(command)
