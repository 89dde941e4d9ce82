"""A role is one voice for a whole narration: every passage is conditioned on the same recording."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from studio.audio.excerpts import EXCERPT_LUFS
from studio.audio.levels import fade_edges, normalize_loudness
from studio.core.clips import ReferenceClips
from studio.core.errors import StudioError
from studio.core.options import MAX_SEED
from studio.documents.speakers import speaker_key
from studio.engines.cache import fingerprint
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.passages import PassageRenderer, PassageRequest
from studio.jobs.speech.references import VoiceReferences
from studio.library.narration_records import MAX_RETRIES, digest
from studio.speech.cloning import CloningOptions
from studio.text.passages import Passage, estimate_speech_s

ENOUGH_VOICE_S = 4.0
OWN_VOICE = "its own voice"  # the clip's name


@dataclass(frozen=True)
class SpeakerVoice:
    resolved: ResolvedRecipe
    plan: Mapping[str, str] = field(default_factory=dict)  # the engine, device and precision that the user named
    model_changes: tuple[object, ...] = ()

    @property
    def needs_reference(self) -> bool:
        """Such a model would invent another voice for each passage."""
        return isinstance(self.resolved.options, CloningOptions) and not self.resolved.options.ref_audio

    def request(self, passage: Passage, redos: int = 0) -> PassageRequest:
        """Neither the key nor the seed depends on where the passage stands."""
        seed = ((self.resolved.options.seed or 0) + redos * (MAX_RETRIES + 1)) % (MAX_SEED + 1)
        return PassageRequest(
            digest(self._identity, passage.spoken, passage.language, seed), self.resolved, passage, seed
        )

    def sample_request(self, speaker: str, passages: Sequence[Passage]) -> PassageRequest:
        """The first few seconds of a part. The key leaves the words out, so that fixing them keeps the voice."""
        words = ""
        for passage in passages:
            if estimate_speech_s(words := f"{words} {passage.spoken}".strip()) >= ENOUGH_VOICE_S:
                break
        opening = Passage(words, words, passages[0].language, estimate_speech_s(words), 0)
        key = digest(self._identity, OWN_VOICE, speaker_key(speaker), opening.language, self.resolved.options.seed)
        return PassageRequest(key, self.resolved, opening, int(key, 16) % (MAX_SEED + 1))

    def with_cloned_sample(
        self, audition: PassageRequest, renderer: PassageRenderer, encodings: Path | None
    ) -> "SpeakerVoice":
        outcome = renderer.render([audition])[audition.key]
        assert outcome.name
        if "silent" in outcome.verdict.faults:
            raise StudioError(f"{self.resolved.card.name} gave only silence; try another seed, or choose a voice.")
        clips = ReferenceClips(
            {OWN_VOICE: normalize_loudness(fade_edges(renderer.store.audio(outcome.name)), EXCERPT_LUFS)}, encodings
        )
        options = self.resolved.options.model_copy(
            update={"ref_audio": OWN_VOICE, "ref_text": renderer.store.words(outcome.name)}
        )
        assert isinstance(options, CloningOptions)
        references = VoiceReferences(options, clips, [], unheard=False)
        return replace(self, resolved=replace(self.resolved, options=options, references=references))

    @cached_property
    def _identity(self) -> str:
        """Recordings count by their sound and weights by their content, so that renaming either changes nothing."""
        resolved = self.resolved
        clips = resolved.references.clips.audio if resolved.references else {}

        def content(name: str) -> str:
            return (
                hashlib.sha256(clips[name].samples.tobytes()).hexdigest()
                if name in clips
                else fingerprint([Path(name)])
            )

        # Leaving defaults out keeps the keys when a later release adds an option.
        options = resolved.options.resolve_files(content).model_dump(
            mode="json", exclude={"text", "seed", "proof"}, exclude_defaults=True
        )
        settings = json.dumps(options, sort_keys=True)
        return digest(resolved.card.id, resolved.card.revision, dict(self.plan), settings, *self.model_changes)
