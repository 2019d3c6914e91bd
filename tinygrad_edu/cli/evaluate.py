"""The command `evaluate`."""

from typing import Any

from ..models.tasks.language_model import LanguageModel, is_published, read_corpus
from ..models.tasks.pairs import read_pairs
from ..models.tasks.runs import Run
from ..models.tasks.translator import TASK, Translator
from .parsing import add_command, add_encoding
from .translator import add_search_flags, add_table_flags


def evaluate(folder: str, file: str, beam: int, length_penalty: float, **layout: Any) -> None:
    """Score a translator by BLEU and chrF, or a language model by its loss."""
    if is_published(folder) or (run := Run.open(folder)).description["task"] != TASK:
        loss = LanguageModel.load(folder).loss(read_corpus(file, layout["encoding"]), file)
        print(f"loss {loss:.4f}")
        return
    layout |= run.input(**{name: layout[name] for name in ("source_column", "target_column")})
    translator, pairs = Translator.load(folder), read_pairs(file, **layout)
    print(*translator.score(pairs, beam, length_penalty), sep="\n")


def add_commands(commands: Any) -> None:
    """Declare the command's flags."""
    command = add_command(commands, evaluate, "runs/zh-en cmn-test.txt")
    command.add_argument("folder", metavar="MODEL", help="a run folder, or a GPT-2 or Llama")
    command.add_argument("file", metavar="FILE", help="sentence pairs, or a language model's text")
    add_encoding(command)
    add_table_flags(command, ("as in training", "as in training"))
    add_search_flags(command)
