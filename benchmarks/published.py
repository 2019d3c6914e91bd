"""Whisper, GPT-2 and a Llama with their published weights, run by us or by transformers."""

import csv
import zlib
from collections.abc import Callable
from pathlib import Path

from .workloads import SPEECH, Workload

WHISPER = "openai/whisper-tiny"
WRITERS = {"GPT-2": "distilbert/distilgpt2", "Llama": "HuggingFaceTB/SmolLM2-135M-Instruct"}
PROMPT = "The history of printing begins"


def clips() -> list[dict[str, str]]:
    """The recordings to transcribe, each with its file, its language and what is spoken."""
    with open(SPEECH / "transcripts.tsv", encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["task"] == "transcribe"]


def our_whisper() -> Callable[[Path, str], str]:
    from tinygrad_edu.models.speech import Transcriber

    transcriber = Transcriber.load(WHISPER)
    return lambda file, language: transcriber.transcribe(file, language, timestamps=False).text


def their_whisper() -> Callable[[Path, str], str]:
    import transformers

    from tinygrad_edu.models.speech import read_audio

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    processor = transformers.WhisperProcessor.from_pretrained(WHISPER)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)

    def transcribe(file: Path, language: str) -> str:
        samples = read_audio(file)
        mel = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
        tokens = model.generate(mel, language=language, task="transcribe")
        return processor.decode(tokens[0], skip_special_tokens=True).strip()

    return transcribe


def our_writer(name: str) -> Callable[[int], str]:
    from tinygrad_edu.models.tasks import LanguageModel

    model = LanguageModel.load(name)
    return lambda tokens: "".join(model.generate(PROMPT, tokens, temperature=0))


def their_writer(name: str) -> Callable[[int], str]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")

    def generate(tokens: int) -> str:
        given = tokenizer(PROMPT, return_tensors="pt")
        ids = model.generate(**given, max_new_tokens=tokens, do_sample=False)
        return tokenizer.decode(ids[0, given.input_ids.shape[1] :])

    return generate


def build_published(is_ours: bool, workload: Workload) -> Callable[[], float]:
    """Return a step function. It returns a checksum of its text, on which both must agree."""
    if name := WRITERS.get(workload.model):
        generate = our_writer(name) if is_ours else their_writer(name)
        return lambda: _checksum(generate(workload.sizes["tokens"]))
    transcribe, rows = our_whisper() if is_ours else their_whisper(), clips()
    return lambda: _checksum("".join(transcribe(SPEECH / r["file"], r["language"]) for r in rows))


def _checksum(text: str) -> float:
    return zlib.crc32(text.encode()) % 4999  # small, since losses are compared to 1 in 10,000
