"""A transcript with its timestamps, and the file formats in which it can be written."""

import html
import json
from dataclasses import asdict, dataclass

FORMATS = ("txt", "srt", "vtt", "json")


@dataclass(frozen=True)
class Segment:
    """A phrase, with its times in seconds from the recording's start."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Transcript:
    """A recording's text. `language` is the first one spoken, or None if nobody spoke."""

    text: str
    language: str | None
    segments: list[Segment]

    def format(self, kind: str) -> str:
        """The content of a "txt", "srt", "vtt" or "json" file."""
        if kind == "txt":
            return "".join(f"{segment.text}\n" for segment in self.segments)
        if kind == "srt":
            cues = enumerate(self.segments, 1)
            return "".join(f"{n}\n{_times(cue, ',')}\n{cue.text}\n\n" for n, cue in cues)
        if kind == "vtt":
            return "WEBVTT\n\n" + "".join(
                f"{_times(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n"
                for cue in self.segments
            )
        if kind == "json":
            return json.dumps(asdict(self)) + "\n"
        raise ValueError(f"the format must be one of {', '.join(FORMATS)}, but got {kind!r}")


def _times(segment: Segment, decimal_mark: str) -> str:
    def clock(time: float) -> str:
        seconds, milliseconds = divmod(round(time * 1000), 1000)
        hours, minutes = divmod(seconds // 60, 60)
        return f"{hours:02}:{minutes:02}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"

    return f"{clock(segment.start)} --> {clock(segment.end)}"
