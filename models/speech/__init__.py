"""Speech recognition with Whisper: turn a sound file into text."""

from .audio import read_audio
from .transcriber import Transcriber
from .transcript import Segment, Transcript

__all__ = ["Segment", "Transcriber", "Transcript", "read_audio"]
