"""This module exports the times of a take's lyrics, as LRC or as subtitles."""

from studio.core.errors import InputError
from studio.documents.captions import Caption, format_captions
from studio.library.take import Take


def encode_timed_lyrics(take: Take, suffix: str) -> bytes:
    """Return the content of an .lrc, .srt or .vtt file of the lines that a take sings."""
    if not take.lyric_lines:
        raise InputError("The times of this take's lyrics are not known, so it has no captions.")
    captions = [Caption(line.text, line.start_s, line.end_s) for line in take.lyric_lines]
    return format_captions(captions, suffix).encode(errors="replace")
