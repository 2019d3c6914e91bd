"""The command `transcribe`."""

import dataclasses
import json
import os
import sys
from pathlib import Path
from typing import Any

import tinygrad_edu as tg

from ..files import replacing
from ..models.speech import Transcriber, Transcript
from ..models.speech.special_tokens import TASKS
from ..models.speech.transcriber import DEFAULT_MODEL
from ..models.speech.transcript import FORMATS
from .parsing import USER_ERRORS, add_command, report


def transcribe(
    audio: list[str],
    model: str,
    format: str,
    out: str | None,
    overwrite: bool,
    language: str | None,
    task: str | None,
    fallback: bool,
) -> None:
    """Transcribe recordings, or translate them into English, with Whisper."""
    if len(audio) == 1:
        os.stat(audio[0])  # a mistyped name should fail before the download, not after it
    targets = {} if out is None else _targets(audio, Path(out), format)
    transcriber, failed = Transcriber.load(model), False
    transcriber.special.language_and_task(language, task)
    for file in audio:
        try:
            if file in targets and targets[file].exists() and not overwrite:
                raise FileExistsError(f"{targets[file]} exists: replace it with --overwrite")
            with tg.seeded(0):  # the fallback samples, and a file should always give the same text
                transcript = transcriber.transcribe(
                    file,
                    language,
                    task,
                    timestamps=format != "txt",
                    fallback=fallback,
                    label=Path(file).name,
                )
            if file in targets:
                with replacing(targets[file]) as new:
                    new.write_text(transcript.format(format), "utf-8")
        except USER_ERRORS as error:
            report(error)
            failed = True
            continue
        if not transcript.segments:
            print(f"{file}: no speech found", file=sys.stderr)
        if file not in targets:
            _show(transcript, format, file if len(audio) > 1 else None)
    if failed:
        raise SystemExit(1)


def _targets(audio: list[str], folder: Path, format: str) -> dict[str, Path]:
    targets = {file: folder / f"{Path(file).stem}.{format}" for file in audio}
    owners: dict[str, str] = {}
    for file, target in targets.items():
        if (owner := owners.setdefault(target.name.casefold(), file)) != file:
            raise ValueError(f"{owner} and {file} would both be written to {target}: rename one")
    folder.mkdir(parents=True, exist_ok=True)
    return targets


def _show(transcript: Transcript, format: str, one_of_several: str | None) -> None:
    if one_of_several is None:
        print(transcript.format(format), end="", flush=True)
    elif format == "json":
        print(json.dumps({"file": one_of_several, **dataclasses.asdict(transcript)}), flush=True)
    else:
        print(f"==> {one_of_several} <==\n{transcript.format(format)}", end="", flush=True)


def add_commands(commands: Any) -> None:
    """Declare the command's flags."""
    add = add_command(commands, transcribe, "talk.mp3 --format srt --out subtitles").add_argument
    add("audio", nargs="+", metavar="AUDIO", help="audio or video files, such as MP3, M4A or MP4")
    add("--model", default=DEFAULT_MODEL, help="a hub name or a folder (default: %(default)s)")
    add("--format", choices=FORMATS, default="txt", help="srt and vtt are subtitles (default: txt)")
    add("--out", metavar="DIR", help="write a file for each recording, instead of printing")
    add("--overwrite", action="store_true", help="replace files that are in DIR already")
    add("--language", type=str.lower, metavar="CODE", help="such as de or zh (default: detected)")
    add("--task", choices=TASKS, help="translate gives English text (default: the model's own)")
    add("--no-fallback", dest="fallback", action="store_false", help="always decode greedily")
