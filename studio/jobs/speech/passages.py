"""Getting each passage spoken well: say what is missing, listen, and say the doubtful ones again.

The work goes in rounds over all the passages, so that two models that share a graphics card seldom change places.
Every step is kept as it ends, and what comes next follows from what is kept, so a job that is killed loses nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from studio.audio.levels import apply_gain, peak
from studio.audio.pauses import trim_silence
from studio.catalog.cards import card_named
from studio.core.clock import running_clock
from studio.core.errors import InputError, StoppedError, StudioError
from studio.core.events import Audio, Progress
from studio.core.options import MAX_SEED
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.batches import BatchRunner, ClipToTranscribe, PassageBatch, warn
from studio.library.passages import PassageStore
from studio.speech.options import SpeechOptions
from studio.speech.proofing import SILENT_PEAK, SILENT_RESULT, ProofResult, proof_passage, split_for_transcription
from studio.text.passages import Passage

BATCH = 12  # passages; a model splits them further as its memory needs
MIN_S = 0.05  # of a file
WHISPER_NAMES = {"jv": "jw", "fil": "tl"}


@dataclass(frozen=True)
class PassageRequest:
    key: str  # of everything that decides its sound
    resolved: ResolvedRecipe
    passage: Passage
    seed: int

    @property
    def speed(self) -> float:
        assert isinstance(self.resolved.options, SpeechOptions)
        return self.resolved.options.speed

    def name(self, attempt: int) -> str:
        return f"{self.key}-{attempt}"


@dataclass(frozen=True)
class PassageResult:
    name: str | None  # of the best attempt, if the model made any
    verdict: ProofResult
    is_new: bool


@dataclass
class PassageRenderer:
    store: PassageStore
    runner: BatchRunner
    job: Job
    retries: int | None  # none for no proof-listening
    _verdicts: dict[str, ProofResult] = field(default_factory=dict)
    _new: set[str] = field(default_factory=set)
    _is_deaf: bool = False

    def render(self, requests: Sequence[PassageRequest]) -> dict[str, PassageResult]:
        """By key."""
        wanted = list({request.key: request for request in requests}.values())
        tried: dict[str, list[str]] = {request.key: [] for request in wanted}
        for attempt in range(1 + (self.retries or 0)):
            self._speak(wanted, attempt)
            wanted = [request for request in wanted if self.store.has(request.name(attempt))]
            for request in wanted:
                tried[request.key].append(request.name(attempt))
            if self.retries is not None:
                self._listen({request.name(attempt): request for request in wanted})
            else:
                self._note_silences(wanted)
            wanted = [request for request in wanted if self._verdict(request.name(attempt)).faults]
        if not any(tried.values()):
            raise InputError(self.job.warnings[-1])
        best = {
            key: min(names, key=lambda name: self._verdict(name).doubt, default=None) for key, names in tried.items()
        }
        return {
            key: PassageResult(name, self._verdict(name), bool(self._new.intersection(tried[key])))
            for key, name in best.items()
        }

    def _verdict(self, name: str | None) -> ProofResult:
        return self._verdicts.get(name, ProofResult()) if name else SILENT_RESULT

    def _note_silences(self, requests: list[PassageRequest]) -> None:
        """Even with no proof-listening, a passage that came out silent is missing."""
        for request in requests:
            self.job.end_if_stopped()
            if peak(self.store.audio(request.name(0))) < SILENT_PEAK:
                self._verdicts[request.name(0)] = SILENT_RESULT

    def _speak(self, requests: list[PassageRequest], attempt: int) -> None:
        missing = {name: request for request in requests if not self.store.has(name := request.name(attempt))}
        if not missing:
            return
        batches = [batch for batch in _batches(requests, attempt, missing.__contains__) if batch.passages]
        orders = {name: batch.resolved for batch in batches for name in batch.passages}
        step = self._counter("speak", "Saying doubtful passages again" if attempt else "Speaking", len(missing))

        def keep(name: str, audio: Audio) -> None:
            recipe, own = orders[name].recipe, {"text": missing[name].passage.spoken, "seed": orders[name].options.seed}
            self.store.add(name, _storable(audio), recipe | {"options": recipe["options"] | own})
            self.runner.stats.note_audio()
            self._new.add(name)
            step()

        self.runner.speak(batches, keep)

    def _listen(self, requests: dict[str, PassageRequest]) -> None:
        self._verdicts |= {name: verdict for name in requests if (verdict := self.store.verdict(name))}
        if not (unjudged := {name: request for name, request in requests.items() if name not in self._verdicts}):
            return
        step = self._counter("proof", "Proof-listening", len(unjudged))

        def judge(name: str, heard: str | None, lasting: bool = True) -> None:
            request = unjudged.pop(name)
            self._verdicts[name] = proof_passage(self.store.audio(name), request.passage, request.speed, heard)
            if lasting:
                self.store.add_verdict(name, self._verdicts[name])
            step()

        languages = {
            name: code for name, request in unjudged.items() if (code := _in_whisper(request.passage.language))
        }
        try:
            if languages and not self._is_deaf:
                self.runner.transcribe(
                    (self._clip(name, requests[name], code) for name, code in languages.items()), judge
                )
        except StoppedError:
            raise
        except StudioError as error:
            self._is_deaf = True
            warn(
                self.job, f"Whisper could not listen, so only the sound was checked, not the words. {error.ui_message}"
            )
        for name in list(unjudged):
            self.job.end_if_stopped()
            judge(name, None, lasting=name not in languages)

    def _clip(self, name: str, request: PassageRequest, language: str) -> ClipToTranscribe:
        return name, split_for_transcription(self.store.audio(name), request.passage, request.speed), language

    def _counter(self, phase: str, label: str, total: int) -> Callable[[], None]:
        """Reports now, and at each call. The pace is taken after the first, which had to wait for the model."""
        done, first_at = 0, 0.0

        def step() -> None:
            nonlocal done, first_at
            done, first_at = done + 1, first_at or running_clock().now_s()
            remaining_s = (running_clock().now_s() - first_at) / (done - 1) * (total - done) if done > 3 else None
            self.job.report(Progress(phase, label, done / total, f"{done} of {total} passages", remaining_s))

        self.job.report(Progress(phase, label, 0, f"0 of {total} passages"))
        return step


def _batches(requests: list[PassageRequest], attempt: int, is_missing: Callable[[str], bool]) -> Iterator[PassageBatch]:
    """By model, then by voice. They are cut before finished passages are left out, so a resumed job has the same."""
    groups: dict[tuple[int, int], list[PassageRequest]] = {}
    for request in sorted(requests, key=lambda request: request.resolved.card.id):
        groups.setdefault((id(request.resolved), request.seed), []).append(request)
    for group in groups.values():
        resolved, seed = group[0].resolved, (group[0].seed + attempt) % (MAX_SEED + 1)
        resolved = replace(resolved, options=resolved.options.model_copy(update={"seed": seed}))
        for start in range(0, len(group), BATCH):
            named = {request.name(attempt): request.passage for request in group[start : start + BATCH]}
            yield PassageBatch(resolved, {name: passage for name, passage in named.items() if is_missing(name)})


def _storable(audio: Audio) -> Audio:
    """Without the model's own silences at its ends, so that pauses are exact."""
    audio = trim_silence(audio)
    lacking = max(round(MIN_S * audio.rate) - audio.samples.shape[1], 0)
    return apply_gain(Audio(np.pad(audio.samples, ((0, 0), (0, lacking))), audio.rate), 0.99 / max(peak(audio), 0.99))


def _in_whisper(language: str) -> str | None:
    code = WHISPER_NAMES.get(language, language)
    return code if code in card_named("whisper").languages else None
