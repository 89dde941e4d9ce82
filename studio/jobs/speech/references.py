"""Getting ready the voice, or the recordings, that a request for speech names."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from studio.audio.decoding import read_audio
from studio.audio.excerpts import Excerpt, ExcerptCutter, to_mono
from studio.core.clips import ENCODINGS_FOLDER, ReferenceClips, cache_encoding
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.jobs.queue import Job
from studio.jobs.speech.transcriber import Transcriber
from studio.jobs.speech.voice_builder import read_recording
from studio.library.voices import VoiceLibrary
from studio.speech.cloning import CloningOptions


@dataclass(frozen=True)
class VoiceReferences:
    options: CloningOptions  # as the pipeline gets them
    clips: ReferenceClips
    warnings: list[str]
    unheard: bool  # `ref_text` is missing, or is of more than the excerpt

    def with_transcript(self, transcriber: Transcriber, job: Job) -> "VoiceReferences":
        """With a `ref_text` that fits the excerpt. It is kept with the encodings, so Whisper hears a clip once."""
        assert self.options.ref_audio
        assert self.clips.encodings
        clip, given = self.clips[self.options.ref_audio], self.options.ref_text or ""
        kept = self.clips.encodings / f"{hashlib.sha256(clip.samples.tobytes() + given.encode()).hexdigest()[:16]}.txt"
        text = ""
        with suppress(OSError, UnicodeError):
            text = kept.read_text(encoding="utf-8")
        if not text:
            text = transcriber.transcribe_excerpt(clip, job, given)
            cache_encoding(kept, text.encode())
        return replace(self, options=self.options.model_copy(update={"ref_text": text or None}), unheard=False)


def references(options: CloningOptions, voices: VoiceLibrary, encodings: Path, raw: bool) -> VoiceReferences:
    """`options` name their files by whole paths. `encodings` is for recordings that are not in the library."""
    audio, warnings, unheard = {}, [], False
    if options.voice and options.ref_audio:
        raise InputError("Both a voice and a recording to clone were given; use one of them.")
    if options.voice:
        voice = voices.require(options.voice)
        transcript = voice.transcript if options.USES_TRANSCRIPT else None
        filled = {"voice": None, "ref_audio": str(voice.path), "ref_text": options.ref_text or transcript or None}
        options = options.model_copy(update=filled)
        audio[str(voice.path)], unheard = voice.audio(), not options.ref_text
    elif options.ref_audio and not raw:
        excerpt, remarks = _excerpt(Path(options.ref_audio))
        audio[options.ref_audio], warnings = excerpt.audio, list(remarks)
        unheard = not (options.ref_text and excerpt.whole)
    for name in options.clip_names():
        if name not in audio:
            audio[name], remarks = _clip(Path(name), raw, options.is_voice_clip(name))
            warnings += (
                [] if voices.contains_file(Path(name)) else remarks
            )  # a saved voice's were given when it was added
    if options.ref_audio:
        options.check_reference(audio[options.ref_audio].seconds)
    saved = {name: Path(name).parent / ENCODINGS_FOLDER for name in audio if voices.contains_file(Path(name))}
    if options.ref_audio in saved:
        encodings = saved.pop(options.ref_audio)
    return VoiceReferences(
        options, ReferenceClips(audio, encodings, saved), warnings, unheard and options.USES_TRANSCRIPT
    )


def _clip(path: Path, raw: bool, of_the_voice: bool) -> tuple[Audio, tuple[str, ...]]:
    """Read a recording as the pipeline gets it, with the warnings about its file."""
    if of_the_voice and not raw:
        excerpt, warnings = _excerpt(path)
        return excerpt.audio, warnings
    sound = read_audio(path, fix_level=not raw)
    return sound.audio if raw else to_mono(sound.audio), sound.warnings


def _excerpt(path: Path) -> tuple[Excerpt, tuple[str, ...]]:
    stat = path.stat()
    return _cut(path, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=8)  # recipes are checked before they run, and many share a recording
def _cut(path: Path, _size: int, _modified: int) -> tuple[Excerpt, tuple[str, ...]]:
    recording, warnings = read_recording(path, path.name)
    excerpt = ExcerptCutter(recording, path.name).cut_best()
    if not excerpt.whole:
        warnings.append(
            f"Of {path.name}, the part from {excerpt.span.start_s:.1f} to {excerpt.span.end_s:.1f} s is used."
        )
    return excerpt, (*warnings, *excerpt.warnings)
