"""`python -m benchmarks.speech [MODEL ...]`: Whisper's error rates, cold start and peak memory."""

import os
import re
import statistics
import subprocess
import sys
import time

import numpy as np

from tinygrad_edu.models.speech import Transcriber, read_audio

from .published import WHISPER, clips
from .workloads import SPEECH

CLIP = str(SPEECH / "LJ001-0001.wav")
COLD_STARTS = {
    "tinygrad-edu": ["-m", "tinygrad_edu", "transcribe", CLIP, "--model", WHISPER, "--language=en"],
    "transformers": [
        "-c",
        f"from benchmarks.published import their_whisper; print(their_whisper()({CLIP!r}, 'en'))",
    ],
}


def units(text: str, language: str) -> list[str]:
    """Words, or for Mandarin characters, without case and punctuation. "15th" is an error."""
    return re.findall(r"\w" if language == "zh" else r"[\w']+", text.lower())


def edits(spoken: list[str], written: list[str]) -> int:
    """The fewest insertions, deletions and substitutions that turn one into the other."""
    costs = list(range(len(written) + 1))
    for i, said in enumerate(spoken, 1):
        above, costs = costs, [i]
        for j, unit in enumerate(written):
            costs.append(min(above[j] + (said != unit), above[j + 1] + 1, costs[j] + 1))
    return costs[-1]


def error_rates(model: str) -> list[str]:
    """Return the error rates for English, German, Mandarin, and the LJ clips joined together."""
    transcriber = Transcriber.load(model)
    rows = [(read_audio(SPEECH / row["file"]), row) for row in clips()]
    groups = [
        [(samples, row["spoken"], code) for samples, row in rows if row["language"] == code]
        for code in ("en", "de", "zh")
    ]
    parts, texts = zip(*[(x, row["spoken"]) for x, row in rows if row["file"].startswith("LJ")])
    rates = []
    for group in [*groups, [(np.concatenate(parts), " ".join(texts), "en")]]:
        wrong = total = 0
        for samples, spoken, code in group:
            written = transcriber.transcribe(samples, code, timestamps=False).text
            wrong += edits(units(spoken, code), units(written, code))
            total += len(units(spoken, code))
        rates.append(f"{wrong / total:.1%} ({wrong} of {total})")
    return rates


def cold_start(arguments: list[str]) -> tuple[float, float, float]:
    """A new process that transcribes one clip: its seconds, its CPU seconds, its peak MB."""
    start, offline = time.perf_counter(), {**os.environ, "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen([sys.executable, *arguments], env=offline, stdout=subprocess.PIPE) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    """Print two tables, in Markdown."""
    subprocess.run([sys.executable, *COLD_STARTS["tinygrad-edu"]], check=True, capture_output=True)
    print("| cold start, median of 3 | seconds | CPU seconds | peak MB |\n|" + " --- |" * 4)
    rounds = [{name: cold_start(run) for name, run in COLD_STARTS.items()} for _ in range(3)]
    for name in COLD_STARTS:
        seconds, cpu, megabytes = map(statistics.median, zip(*(found[name] for found in rounds)))
        print(f"| {name} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} |", flush=True)
    print("\n| errors | English words | German words | Mandarin characters | LJ joined, words |")
    print("|" + " --- |" * 5)
    for model in sys.argv[1:] or [WHISPER]:
        print("|", " | ".join([model, *error_rates(model)]), "|", flush=True)


if __name__ == "__main__":
    main()
