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
from studio.jobs.speech.passages import PassageRenderer, Request
from studio.jobs.speech.references import References
from studio.library.narration import MAX_RETRIES, digest
from studio.speech.cloning import CloningOptions
from studio.text.passages import Passage, estimate_speech_s

ENOUGH_VOICE_S = 4.0
OWN_VOICE = "its own voice"  # the clip's name


@dataclass(frozen=True)
class Role:
    order: ResolvedRecipe
    plan: Mapping[str, str] = field(default_factory=dict)  # the engine, device and precision that the user named
    model_changes: tuple[object, ...] = ()

    @property
    def lacks_a_recording(self) -> bool:
        """Such a model would invent another voice for each passage."""
        return isinstance(self.order.options, CloningOptions) and not self.order.options.ref_audio

    def request(self, passage: Passage, redos: int = 0) -> Request:
        """Neither the key nor the seed depends on where the passage stands."""
        seed = ((self.order.options.seed or 0) + redos * (MAX_RETRIES + 1)) % (MAX_SEED + 1)
        return Request(digest(self._identity, passage.spoken, passage.language, seed), self.order, passage, seed)

    def audition(self, speaker: str, passages: Sequence[Passage]) -> Request:
        """The first few seconds of a part. The key leaves the words out, so that fixing them keeps the voice."""
        words = ""
        for passage in passages:
            if estimate_speech_s(words := f"{words} {passage.spoken}".strip()) >= ENOUGH_VOICE_S:
                break
        opening = Passage(words, words, passages[0].language, estimate_speech_s(words), 0)
        key = digest(self._identity, OWN_VOICE, speaker_key(speaker), opening.language, self.order.options.seed)
        return Request(key, self.order, opening, int(key, 16) % (MAX_SEED + 1))

    def cloning(self, audition: Request, reciter: PassageRenderer, encodings: Path | None) -> "Role":
        outcome = reciter.recite([audition])[audition.key]
        assert outcome.name
        if "silent" in outcome.verdict.faults:
            raise StudioError(f"{self.order.card.name} gave only silence; try another seed, or choose a voice.")
        clips = ReferenceClips(
            {OWN_VOICE: normalize_loudness(fade_edges(reciter.store.audio(outcome.name)), EXCERPT_LUFS)}, encodings
        )
        options = self.order.options.model_copy(
            update={"ref_audio": OWN_VOICE, "ref_text": reciter.store.words(outcome.name)}
        )
        assert isinstance(options, CloningOptions)
        references = References(options, clips, [], unheard=False)
        return replace(self, order=replace(self.order, options=options, references=references))

    @cached_property
    def _identity(self) -> str:
        """Recordings count by their sound and weights by their content, so that renaming either changes nothing."""
        order = self.order
        clips = order.references.clips.audio if order.references else {}

        def content(name: str) -> str:
            return (
                hashlib.sha256(clips[name].samples.tobytes()).hexdigest()
                if name in clips
                else fingerprint([Path(name)])
            )

        # Leaving defaults out keeps the keys when a later release adds an option.
        options = order.options.located(content).model_dump(
            mode="json", exclude={"text", "seed", "proof"}, exclude_defaults=True
        )
        settings = json.dumps(options, sort_keys=True)
        return digest(order.card.id, order.card.revision, dict(self.plan), settings, *self.model_changes)
