"""A stream's sound at the loudness of a take of speech."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain, count

from studio.audio.levels import db_to_amplitude, master
from studio.audio.live_levels import LiveLoudnessNormalizer
from studio.core.errors import BusyError, InputError, StudioError, to_studio_error
from studio.core.events import Audio, WarningEvent
from studio.core.log import logger
from studio.jobs.language_check import LanguageGate, language_warnings
from studio.jobs.postprocess import SPEECH_LUFS, require_finite
from studio.jobs.resolve import ResolvedRecipe
from studio.speech.options import SpeechOptions
from studio.streaming.admission import StreamSlot
from studio.streaming.events import AudioChunk, EventHandler, Failed, Interrupted, Ready, Saved, TurnDone, TurnStats
from studio.streaming.recorder import SessionRecorder
from studio.streaming.segmenter import Segment, TurnSegmenter
from studio.streaming.synthesizer import GeneratedAudio, StreamSynthesizer

# It is under a take's ceiling by what a lossy codec adds, since a stream cannot be encoded a second time.
STREAM_CEILING = db_to_amplitude(-2.5)


class PassageLeveller:
    """Levels a model that gives a whole clause or sentence at a time, which can be measured before it is sent."""

    def add(self, audio: Audio) -> Audio:
        return master(audio, SPEECH_LUFS, STREAM_CEILING)

    def flush(self) -> None:
        """Nothing is held back."""


def make_leveller(options: SpeechOptions) -> PassageLeveller | LiveLoudnessNormalizer:
    # SciPy takes about a second to import, which passes while the model loads.
    threading.Thread(target=import_module, args=["pyloudnorm"], name="import").start()
    return LiveLoudnessNormalizer(SPEECH_LUFS, STREAM_CEILING) if options.TAKES_DELTAS else PassageLeveller()


MAX_WAITING = 100_000  # characters; any other request counts as one
CHARACTERS_PER_S = 100  # what the user's audio counts as
MAX_WARNINGS = 20  # a turn


@dataclass(eq=False)
class Turn:
    gate: LanguageGate
    script: TurnSegmenter
    stats: TurnStats
    began: float = field(default_factory=time.perf_counter)
    warnings: set[str] = field(default_factory=set)
    unrecorded: str = ""  # its text since its last sound
    over: bool = False


@dataclass
class Step:
    do: Callable[..., None]
    turn: Turn | None = None
    text: str | None = None
    held_s: float = 0  # of audio

    @property
    def size(self) -> int:
        return len(self.text or "") or round(self.held_s * CHARACTERS_PER_S) or 1


class Stream:
    def __init__(self, speaker: StreamSynthesizer, connection: StreamSlot, on_event: EventHandler) -> None:
        self.expected_rtf = connection.expected_rtf
        self._speaker, self._connection, self._on_event = speaker, connection, on_event
        self._tape: SessionRecorder | None = None
        self._leveller = make_leveller(speaker.options)
        self._steps: deque[Step] = deque()
        self._changed, self._waiting, self._closed = threading.Condition(), 0, False
        self._open: Turn | None = None  # the one that more text joins
        self._unfinished: list[Turn] = []
        self._numbers, self._spoken_to = count(1), False
        connection.hang_up = self.close
        self._add(Step(self._warning_about_the_order))
        threading.Thread(target=self._work, name="stream", daemon=True).start()

    @property
    def resolved(self) -> ResolvedRecipe:
        return self._speaker.resolved

    @property
    def full(self) -> bool:
        return self._waiting > MAX_WAITING

    @property
    def closed(self) -> bool:
        return self._closed

    def wait_until_not_full(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self.full)

    def record_to(self, tape: SessionRecorder) -> None:
        """Keep what is said from now on, so that it can be saved."""
        self._tape = tape

    def warm_up(self) -> None:
        self._add(Step(self._warm))

    def answer(self, text: str | None, audio: Audio) -> None:
        """Give the turn that is about to begin what the user has just said."""
        if not self.resolved.card.accepts("speak", ["user_audio"]):
            raise InputError(f"{self.resolved.card.name} cannot hear what the user said; leave that out.")
        if self._open:
            raise InputError("What the user said must come before the turn's text; end this turn first.")
        self._add(Step(lambda turn: turn.script.answer(text, audio), self._turn(), held_s=audio.seconds))

    def say(self, delta: str) -> None:
        if not delta:
            return
        self._speaker.touch()
        self._add(Step(self._say, self._turn(), delta))
        if not self._spoken_to:  # real words take the place of a rehearsal
            self._spoken_to = True
            self._speaker.hush()

    def flush(self) -> None:
        """Say what is held back, as if a sentence ended here."""
        if self._open:
            self._add(Step(self._flush, self._open))

    def end_turn(self) -> None:
        self._add(Step(self._end, self._turn()))
        self._open = None

    def interrupt(self) -> None:
        self._drop_turns()
        self._speaker.hush()
        self._add(Step(partial(self._on_event, Interrupted())))

    def save(self) -> None:
        self._add(Step(self._save))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._drop_turns()
        self._speaker.close(abandon_loading=not self._connection.admission.disconnect(self._connection))

    def _turn(self) -> Turn:
        """A turn that is refused stays open, so that the rest of its text does not begin another."""
        with self._changed:
            if not self._open:
                options = self._speaker.options
                self._open = Turn(
                    LanguageGate(self.resolved.card, options), TurnSegmenter(options), TurnStats(next(self._numbers))
                )
                try:
                    self._connection.admission.begin_turn(self._connection)
                    self._unfinished.append(self._open)
                except BusyError as error:
                    self._open.over = True
                    self._add(Step(partial(self._on_event, Failed(error, self._open.stats.turn))))
            return self._open

    def _finish(self, turn: Turn) -> None:
        with self._changed:
            if not turn.over:
                turn.over = True
                self._unfinished.remove(turn)
                self._connection.admission.end_turn(self._connection)

    def _drop_turns(self) -> None:
        with self._changed:
            self._open = None
            for turn in self._unfinished.copy():
                self._finish(turn)

    def _add(self, step: Step) -> None:
        with self._changed:
            self._waiting += step.size
            self._steps.append(step)
            self._changed.notify_all()

    def _next(self) -> Step | None:
        """Deltas that have piled up are taken as one."""
        with self._changed:
            self._changed.wait_for(lambda: self._steps or self._closed)
            if self._closed:
                return None
            steps = [self._steps.popleft()]
            while steps[0].text and self._steps and self._steps[0].text and self._steps[0].turn is steps[0].turn:
                steps.append(self._steps.popleft())
            self._waiting -= sum(step.size for step in steps)
            self._changed.notify_all()
        return Step(steps[0].do, steps[0].turn, "".join(step.text or "" for step in steps)) if steps[1:] else steps[0]

    def _work(self) -> None:
        while step := self._next():
            try:
                if not (step.turn and step.turn.over):
                    step.do(*(given for given in (step.turn, step.text) if given is not None))
            except Exception as error:  # noqa: BLE001
                logger.opt(exception=not isinstance(error, StudioError)).warning("A stream failed: {}", error)
                if step.turn:
                    self._finish(step.turn)
                self._speaker.hush()
                self._on_event(Failed(to_studio_error(error), step.turn.stats.turn if step.turn else None))
        if self._tape:
            self._tape.close()

    def _warning_about_the_order(self) -> None:
        for warning in self.resolved.warnings:
            self._on_event(WarningEvent(warning))

    def _warm(self) -> None:
        if not self._speaker.loaded:
            self._connection.admission.require_no_long_wait(self._connection)
            loading = self._speaker.load(lambda: self._closed)
            for said in chain(loading, self._speaker.rehearse(lambda: self._closed or self._spoken_to)):
                if not isinstance(said, GeneratedAudio):
                    self._on_event(said)
        self._on_event(Ready())

    def _say(self, turn: Turn, delta: str) -> None:
        self._perform(turn, turn.script.feed(turn.gate.feed(delta)))

    def _flush(self, turn: Turn) -> None:
        self._perform(turn, turn.script.feed(turn.gate.flush()))
        self._perform(turn, turn.script.flush())

    def _end(self, turn: Turn) -> None:
        self._flush(turn)
        self._warning(turn, turn.script.warnings())
        if not turn.over:
            self._finish(turn)
            self._on_event(TurnDone(turn.stats))

    def _perform(self, turn: Turn, lines: Iterable[Segment]) -> None:
        for line in lines:
            if turn.over:
                return
            turn.unrecorded += line.written
            if line.cue.opens:
                self._leveller.flush()  # what an interrupted turn left is dropped
            for said in self._speaker.say(line.cue, lambda: turn.over):
                if isinstance(said, GeneratedAudio):
                    require_finite(said.audio, self.resolved)
                    self._play(turn, self._leveller.add(said.audio), said.work_s)
                elif isinstance(said, WarningEvent):
                    self._warning(turn, [said.text])
                else:
                    self._on_event(said)
            if line.cue.closes and (rest := self._leveller.flush()) and rest.seconds and not turn.over:
                self._play(turn, rest, 0)
            if line.cue.passage:
                options = self._speaker.options.with_passages(line.cue.passage)
                self._warning(turn, [*language_warnings(self.resolved.card, options), *options.warnings()])

    def _play(self, turn: Turn, audio: Audio, work_s: float) -> None:
        so_far = turn.stats
        first_audio = so_far.first_audio_s or time.perf_counter() - turn.began
        turn.stats = TurnStats(so_far.turn, so_far.seconds + audio.seconds, so_far.work_s + work_s, first_audio)
        self._on_event(AudioChunk(audio, turn.stats))
        text, turn.unrecorded = turn.unrecorded if so_far.first_audio_s else f"\n{turn.unrecorded.lstrip()}", ""
        if self._tape:
            try:
                self._tape.record(text, audio, work_s, self.resolved)
            except StudioError as error:  # the speech goes on
                self._warning(turn, [str(error.with_note("until then, what is said is not kept for saving"))])

    def _warning(self, turn: Turn, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if not turn.over and warning not in turn.warnings and len(turn.warnings) < MAX_WARNINGS:
                turn.warnings.add(warning)
                self._on_event(WarningEvent(warning))

    def _save(self) -> None:
        if not self._tape:
            raise InputError("This stream keeps no sound; start it with 'keep' to be able to save it.")
        self._on_event(Saved(self._tape.save()))
