"""This module renders passages of speech: it speaks the missing ones, proof-listens, and retries the doubtful ones.

The work goes in rounds over all the passages, so that two models that share a GPU are seldom swapped. Each step is
stored as it ends, and the next step follows from what is stored, so a job that is killed loses nothing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from studio.audio.levels import apply_gain, peak
from studio.audio.pauses import find_sounding_frames
from studio.catalog.cards import transcriber_card
from studio.core.clock import running_clock
from studio.core.errors import InputError, StoppedError, StudioError
from studio.core.events import Audio, Progress, WordTime
from studio.core.options import MAX_SEED
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import BatchRunner, ClipToTranscribe, OnTranscript, PassageBatch
from studio.library.passages import PassageStore
from studio.speech.options import SpeechOptions
from studio.speech.proofing import SILENT_PEAK, SILENT_RESULT, ProofResult, proof_passage, split_for_transcription
from studio.text.passages import Passage

MAX_BATCH_PASSAGES = 12  # a model splits a batch further if its memory needs that
MIN_PASSAGE_S = 0.05
MAX_PEAK = 0.99


@dataclass(frozen=True)
class PassageRequest:
    """A request to speak one passage in one voice with one seed."""

    key: str  # a digest of everything that decides its sound
    resolved: ResolvedRecipe
    passage: Passage
    seed: int

    @property
    def speed(self) -> float:
        assert isinstance(self.resolved.options, SpeechOptions)
        return self.resolved.options.speed

    def name(self, attempt: int) -> str:
        """Return the name under which an attempt's audio is stored."""
        return f"{self.key}-{attempt}"


@dataclass(frozen=True)
class PassageResult:
    """The best attempt at a passage, and any faults that proof-listening found in it."""

    name: str | None  # in the passage store; None if the model refused the passage
    verdict: ProofResult
    is_new: bool  # this job made an attempt, rather than only reusing stored ones


@dataclass
class PassageRenderer:
    """Renders passages into a passage store, reusing what is there and retrying those that fail proof-listening."""

    store: PassageStore
    runner: BatchRunner
    job: Job
    retries: int | None  # None turns proof-listening off
    _verdicts: dict[str, ProofResult] = field(default_factory=dict)
    _new_names: set[str] = field(default_factory=set)
    _transcriber_failed: bool = False

    def render(self, requests: Sequence[PassageRequest]) -> dict[str, PassageResult]:
        """Render the requests, and return each one's best attempt under the request's key."""
        pending = list({request.key: request for request in requests}.values())
        attempts: dict[str, list[str]] = {request.key: [] for request in pending}
        for attempt in range(1 + (self.retries or 0)):
            self._speak(pending, attempt)
            spoken = {request.name(attempt): request for request in pending if self.store.has(request.name(attempt))}
            for name, request in spoken.items():
                attempts[request.key].append(name)
            if self.retries is None:
                self._mark_silent(spoken)
            else:
                self._proof_listen(spoken)
            pending = [request for name, request in spoken.items() if self._verdict(name).faults]
        if not any(attempts.values()):
            raise InputError(self.job.warnings[-1])
        return {key: self._best_attempt(names) for key, names in attempts.items()}

    def _best_attempt(self, names: list[str]) -> PassageResult:
        best = min(names, key=lambda name: self._verdict(name).doubt, default=None)
        return PassageResult(best, self._verdict(best), is_new=not self._new_names.isdisjoint(names))

    def _verdict(self, name: str | None) -> ProofResult:
        return self._verdicts.get(name, ProofResult()) if name else SILENT_RESULT

    def _mark_silent(self, names: Iterable[str]) -> None:
        """Mark the passages that came out silent as missing, which needs no proof-listening."""
        for name in names:
            self.job.end_if_stopped()
            if not self.store.reaches(name, SILENT_PEAK):
                self._verdicts[name] = SILENT_RESULT

    def _speak(self, requests: list[PassageRequest], attempt: int) -> None:
        """Speak and store this attempt at each request, unless the store has it already."""
        missing = {request.name(attempt) for request in requests if not self.store.has(request.name(attempt))}
        if not missing:
            return
        batches = [batch for batch in _group_into_batches(requests, attempt, missing) if batch.passages]
        batch_of = {name: batch for batch in batches for name in batch.passages}
        count = self._start_count("speak", "Saying doubtful passages again" if attempt else "Speaking", len(missing))

        def on_audio(name: str, audio: Audio, words: tuple[WordTime, ...] = ()) -> None:
            batch = batch_of[name]
            recipe = batch.resolved.recipe
            options = recipe["options"] | {"text": batch.passages[name].spoken, "seed": batch.resolved.options.seed}
            audio, trimmed_s = _prepare_for_store(audio)
            self.store.add(name, audio, recipe | {"options": options})
            if words:
                self.store.add_word_times(name, [word.shifted(-trimmed_s) for word in words], audio.seconds)
            self.runner.stats.note_audio()
            self._new_names.add(name)
            count()

        self.runner.speak(batches, on_audio)

    def _proof_listen(self, requests: dict[str, PassageRequest]) -> None:
        """Judge each attempt that has no stored verdict, by its words where possible and otherwise by its sound."""
        self._verdicts |= {name: verdict for name in requests if (verdict := self.store.verdict(name))}
        unjudged = {name: request for name, request in requests.items() if name not in self._verdicts}
        if not unjudged:
            return
        count = self._start_count("proof", "Proof-listening", len(unjudged))

        def judge(name: str, transcript: str | None, is_final: bool = True) -> None:
            request = unjudged.pop(name)
            self._verdicts[name] = proof_passage(self.store.audio(name), request.passage, request.speed, transcript)
            if is_final:
                self.store.add_verdict(name, self._verdicts[name])
            count()

        known = [name for name in unjudged if _transcriber_knows(requests[name].passage.language)]
        if known and not self._transcriber_failed:
            self._transcribe((self._clip(name, requests[name]) for name in known), judge)
        for name in list(unjudged):
            self.job.end_if_stopped()
            judge(name, None, is_final=name not in known)  # a later job may manage to transcribe the others

    def _transcribe(self, clips: Iterable[ClipToTranscribe], on_transcript: OnTranscript) -> None:
        try:
            self.runner.transcribe(clips, on_transcript)
        except StoppedError:
            raise
        except StudioError as error:
            self._transcriber_failed = True
            self.job.warn(f"Whisper could not listen, so only the sound was checked, not the words. {error.ui_message}")

    def _clip(self, name: str, request: PassageRequest) -> ClipToTranscribe:
        return ClipToTranscribe(
            name,
            split_for_transcription(self.store.audio(name), request.passage, request.speed),
            request.passage.language,
        )

    def _start_count(self, phase: str, label: str, total: int) -> Callable[[], None]:
        """Report that a phase has begun, and return a function that reports one more passage as done."""
        done = 0
        first_done_at = 0.0  # the rate is measured from here, since the first passage had to wait for the model

        def count() -> None:
            nonlocal done, first_done_at
            done += 1
            now = running_clock().now_s()
            first_done_at = first_done_at or now
            remaining_s = (now - first_done_at) / (done - 1) * (total - done) if done > 3 else None
            self.job.report(Progress(phase, label, done / total, f"{done} of {total} passages", remaining_s))

        self.job.report(Progress(phase, label, 0, f"0 of {total} passages"))
        return count


def _group_into_batches(requests: list[PassageRequest], attempt: int, missing: set[str]) -> Iterator[PassageBatch]:
    """Group the requests by model, then by voice and seed.

    The batches are cut before finished passages are left out, so that a resumed job gets the same ones.
    """
    groups: dict[tuple[int, int], list[PassageRequest]] = {}
    for request in sorted(requests, key=lambda request: request.resolved.card.id):
        groups.setdefault((id(request.resolved), request.seed), []).append(request)
    for group in groups.values():
        first = group[0]
        options = first.resolved.options.model_copy(update={"seed": (first.seed + attempt) % (MAX_SEED + 1)})
        resolved = replace(first.resolved, options=options)
        for start in range(0, len(group), MAX_BATCH_PASSAGES):
            passages = {request.name(attempt): request.passage for request in group[start : start + MAX_BATCH_PASSAGES]}
            yield PassageBatch(resolved, {name: passage for name, passage in passages.items() if name in missing})


def _prepare_for_store(audio: Audio) -> tuple[Audio, float]:
    """Trim the model's own silence from both ends, so that pauses are exact, and keep the peak below full scale.

    Also return the seconds that were trimmed from the start.
    """
    sounding = find_sounding_frames(audio)
    audio = Audio(audio.samples[:, sounding], audio.rate)
    padding = max(round(MIN_PASSAGE_S * audio.rate) - audio.samples.shape[1], 0)
    padded = Audio(np.pad(audio.samples, ((0, 0), (0, padding))), audio.rate)
    return apply_gain(padded, MAX_PEAK / max(peak(audio), MAX_PEAK)), sounding.start / audio.rate


def _transcriber_knows(language: str) -> bool:
    card = transcriber_card()
    return card.transcription_options.card_language(language) in card.languages
