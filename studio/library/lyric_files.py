"""This module exports the times of a take's lyrics or speech, as LRC or as subtitles."""

from studio.core.errors import InputError
from studio.documents.captions import Caption, format_captions, group_into_sentences
from studio.library.take import Take


def encode_timed_lyrics(take: Take, suffix: str) -> bytes:
    """Return the content of an .lrc, .srt or .vtt file of the lines that a take sings or speaks."""
    if not (take.lyric_lines or take.words):
        raise InputError("The times of this take's words are not known, so it has no captions.")
    captions = [Caption(line.text, line.start_s, line.end_s) for line in take.lyric_lines]
    return format_captions(captions or group_into_sentences(take.words), suffix).encode(errors="replace")
