"""This module reads the saved voice, or the recordings, that a request for cloned speech names."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from studio.audio.decoding import read_audio
from studio.audio.excerpts import MIN_SPEECH_S, Excerpt, ExcerptCutter, to_mono
from studio.core.clips import ENCODINGS_FOLDER, ReferenceClips, cache_encoding
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.jobs.queue import Job
from studio.library.voices import VoiceLibrary
from studio.speech.cloning import CloningOptions


class ExcerptTranscriber(Protocol):
    """What a reference recording needs of the `Transcriber`."""

    def transcribe_excerpt(self, excerpt: Audio, job: Job, full_text: str = "") -> str: ...


@dataclass(frozen=True)
class VoiceReferences:
    """The reference recordings of a request for cloned speech, with the options that point to them."""

    options: CloningOptions  # as the pipeline gets them
    clips: ReferenceClips
    warnings: list[str]
    needs_transcript: bool  # `ref_text` is missing, or covers more than the excerpt

    def with_transcript(self, transcriber: ExcerptTranscriber, job: Job) -> "VoiceReferences":
        """Return a copy whose `ref_text` fits the excerpt. The text is cached, so that a clip is transcribed once."""
        assert self.options.ref_audio
        assert self.clips.encodings
        clip = self.clips[self.options.ref_audio]
        given = self.options.ref_text or ""
        key = hashlib.sha256(clip.samples.tobytes() + given.encode()).hexdigest()[:16]
        cache_file = self.clips.encodings / f"{key}.txt"
        text = ""
        with suppress(OSError, UnicodeError):
            text = cache_file.read_text(encoding="utf-8")
        if not text:
            text = transcriber.transcribe_excerpt(clip, job, given)
            cache_encoding(cache_file, text.encode())
        options = self.options.model_copy(update={"ref_text": text or None})
        return replace(self, options=options, needs_transcript=False)


def read_recording(file: Path, name: str) -> tuple[Audio, list[str]]:
    """Return a recording of a voice in mono, with the warnings about its file."""
    decoded = read_audio(file, name, min_s=MIN_SPEECH_S)
    return to_mono(decoded.audio), list(decoded.warnings)


def read_references(options: CloningOptions, voices: VoiceLibrary, encodings: Path, raw: bool) -> VoiceReferences:
    """Read every recording that the options name, by its absolute path or as a saved voice.

    `encodings` is the folder that caches the encodings of recordings from outside the library.
    """
    if options.voice and options.ref_audio:
        raise InputError("Both a voice and a recording to clone were given; use one of them.")
    audio: dict[str, Audio] = {}
    warnings: list[str] = []
    needs_transcript = False
    if options.voice:
        voice = voices.require(options.voice)
        ref_text = options.ref_text or (voice.transcript if options.USES_TRANSCRIPT else None) or None
        options = options.model_copy(update={"voice": None, "ref_audio": str(voice.path), "ref_text": ref_text})
        audio[str(voice.path)] = voice.audio()
        needs_transcript = not ref_text
    elif options.ref_audio and not raw:
        excerpt, clip_warnings = _cut_excerpt(Path(options.ref_audio))
        audio[options.ref_audio] = excerpt.audio
        warnings += clip_warnings
        needs_transcript = not (options.ref_text and excerpt.whole)

    for name in options.clip_names():
        if name not in audio:
            audio[name], clip_warnings = _read_clip(Path(name), raw, options.is_voice_clip(name))
            if not voices.contains_file(Path(name)):  # a saved voice's warnings were shown when it was added
                warnings += clip_warnings
    if options.ref_audio:
        options.check_reference(audio[options.ref_audio].seconds)

    # A saved voice keeps its encodings in its own folder, so that they are deleted with it.
    own_folders = {name: Path(name).parent / ENCODINGS_FOLDER for name in audio if voices.contains_file(Path(name))}
    if options.ref_audio in own_folders:
        encodings = own_folders.pop(options.ref_audio)
    clips = ReferenceClips(audio, encodings, own_folders)
    return VoiceReferences(options, clips, warnings, needs_transcript and options.USES_TRANSCRIPT)


def _read_clip(path: Path, raw: bool, is_voice_clip: bool) -> tuple[Audio, tuple[str, ...]]:
    """Read a recording as the pipeline gets it, with the warnings about its file."""
    if is_voice_clip and not raw:
        excerpt, warnings = _cut_excerpt(path)
        return excerpt.audio, warnings
    decoded = read_audio(path, fix_level=not raw)
    return decoded.audio if raw else to_mono(decoded.audio), decoded.warnings


def _cut_excerpt(path: Path) -> tuple[Excerpt, tuple[str, ...]]:
    stat = path.stat()
    return _cut_excerpt_cached(path, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=8)  # recipes are checked before they run, and many share a recording
def _cut_excerpt_cached(path: Path, _size: int, _modified: int) -> tuple[Excerpt, tuple[str, ...]]:
    recording, warnings = read_recording(path, path.name)
    excerpt = ExcerptCutter(recording, path.name).cut_best()
    if not excerpt.whole:
        warnings.append(
            f"Of {path.name}, the part from {excerpt.span.start_s:.1f} to {excerpt.span.end_s:.1f} s is used."
        )
    return excerpt, (*warnings, *excerpt.warnings)
