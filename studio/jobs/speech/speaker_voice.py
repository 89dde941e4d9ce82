"""This module keeps a speaker's voice the same from passage to passage, by giving each the same reference recording.

Narrations use it, and so does a single take of speech with the option `proof`.
"""

import hashlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from studio.audio.excerpts import EXCERPT_LUFS
from studio.audio.levels import fade_edges, normalize_loudness
from studio.core.clips import ReferenceClips
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.formatting import shorten
from studio.core.options import MAX_SEED
from studio.documents.manuscript import NARRATOR
from studio.documents.speakers import speaker_key
from studio.engines.cache import fingerprint
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import BatchRunner
from studio.jobs.speech.passages import PassageRenderer, PassageRequest
from studio.jobs.speech.references import VoiceReferences
from studio.library.narration_records import DEFAULT_RETRIES, MAX_RETRIES, digest
from studio.library.passages import PassageStore
from studio.speech.cloning import CloningOptions
from studio.speech.options import SpeechOptions
from studio.text.passages import Passage, estimate_speech_s

MIN_SAMPLE_S = 4.0
OWN_VOICE = "its own voice"  # the sample's name as a reference clip; stored passage keys depend on it


@dataclass(frozen=True)
class SpeakerVoice:
    """One speaker's model, voice and options. It builds the requests for that speaker's passages, with their keys."""

    resolved: ResolvedRecipe
    plan: Mapping[str, str] = field(default_factory=dict)  # the engine, device and precision that the user named
    model_changes: tuple[object, ...] = ()  # whatever else about the model makes stored passages out of date

    @property
    def needs_reference(self) -> bool:
        """Whether the model clones but has no recording, and so would invent a new voice for each passage."""
        return isinstance(self.resolved.options, CloningOptions) and not self.resolved.options.ref_audio

    def request(self, passage: Passage, redos: int = 0) -> PassageRequest:
        """Return the request for a passage. Neither its key nor its seed depends on the passage's position."""
        seed = ((self.resolved.options.seed or 0) + redos * (MAX_RETRIES + 1)) % (MAX_SEED + 1)
        key = digest(self._identity, passage.spoken, passage.language, seed)
        return PassageRequest(key, self.resolved, passage, seed)

    def sample_request(self, speaker: str, passages: Sequence[Passage]) -> PassageRequest:
        """Return a request for the speaker's first few seconds, which the other passages will clone.

        The key leaves the words out, so that correcting them keeps the voice.
        """
        words = ""
        for passage in passages:
            words = f"{words} {passage.spoken}".strip()
            if estimate_speech_s(words) >= MIN_SAMPLE_S:
                break
        opening = Passage(words, words, passages[0].language, estimate_speech_s(words), 0)
        key = digest(self._identity, OWN_VOICE, speaker_key(speaker), opening.language, self.resolved.options.seed)
        return PassageRequest(key, self.resolved, opening, int(key, 16) % (MAX_SEED + 1))

    def with_cloned_sample(
        self, sample: PassageRequest, renderer: PassageRenderer, encodings: Path | None
    ) -> "SpeakerVoice":
        """Render the sample, and return this voice with that audio as its reference recording."""
        result = renderer.render([sample])[sample.key]
        assert result.name
        if "silent" in result.verdict.faults:
            raise StudioError(f"{self.resolved.card.name} gave only silence; try another seed, or choose a voice.")
        audio = normalize_loudness(fade_edges(renderer.store.audio(result.name)), EXCERPT_LUFS)
        words = renderer.store.words(result.name)
        options = self.resolved.options.model_copy(update={"ref_audio": OWN_VOICE, "ref_text": words})
        assert isinstance(options, CloningOptions)
        references = VoiceReferences(options, ReferenceClips({OWN_VOICE: audio}, encodings), [], needs_transcript=False)
        return replace(self, resolved=replace(self.resolved, options=options, references=references))

    @cached_property
    def _identity(self) -> str:
        """A digest of all that decides the voice. Files count by their content, so renaming one changes nothing."""
        resolved = self.resolved
        clips = resolved.references.clips.audio if resolved.references else {}

        def hash_content(name: str) -> str:
            if name in clips:
                return hashlib.sha256(clips[name].samples.tobytes()).hexdigest()
            return fingerprint([Path(name)])

        # Leaving defaults out keeps the keys when a later release adds an option.
        options = resolved.options.resolve_files(hash_content).model_dump(
            mode="json", exclude={"text", "seed", "proof"}, exclude_defaults=True
        )
        settings = json.dumps(options, sort_keys=True)
        return digest(resolved.card.id, resolved.card.revision, dict(self.plan), settings, *self.model_changes)


def render_proofed_speech(resolved: ResolvedRecipe, runner: BatchRunner, job: Job) -> list[Audio]:
    """Render one take with a narration's checks, and return each passage's best attempt followed by its pause.

    The job is warned of the passages that are still doubtful.
    """
    options = resolved.options
    assert isinstance(options, SpeechOptions)
    passages = options.reading().passages
    voice = SpeakerVoice(resolved)
    pieces = []
    with tempfile.TemporaryDirectory() as folder:
        renderer = PassageRenderer(PassageStore(Path(folder)), runner, job, DEFAULT_RETRIES)
        if voice.needs_reference:
            voice = voice.with_cloned_sample(voice.sample_request(NARRATOR, passages), renderer, encodings=None)
        requests = [voice.request(passage) for passage in passages]
        results = renderer.render(requests)
        for request in requests:
            result = results[request.key]
            if result.verdict.faults:
                job.warn(f"Listen to {shorten(request.passage.written, 60)!r}: {result.verdict}")
            if result.name:
                audio = fade_edges(renderer.store.audio(result.name))
                pause = round(request.passage.pause_s / options.speed * audio.rate)
                pieces.append(Audio(np.pad(audio.samples, ((0, 0), (0, pause))), audio.rate))
    return pieces
