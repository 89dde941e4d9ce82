"""The speech stream, which turns text deltas into levelled audio, one turn at a time."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain, count

import numpy as np

from studio.audio.levels import db_to_amplitude, master
from studio.audio.live_levels import LiveLoudnessNormalizer
from studio.core.errors import BusyError, InputError, StudioError, to_studio_error
from studio.core.events import Audio, Progress, WarningEvent, WordTime, WordTimesEvent
from studio.core.log import logger
from studio.core.options import Role
from studio.jobs.language_check import LanguageGate, language_warnings
from studio.jobs.postprocess import SPEECH_LUFS, require_finite
from studio.jobs.resolve import ResolvedRecipe
from studio.speech.conversation import TurnChunk
from studio.speech.options import SpeechOptions
from studio.streaming.admission import StreamAdmission, StreamSlot
from studio.streaming.events import (
    AudioChunk,
    EventHandler,
    Failed,
    Interrupted,
    Ready,
    Saved,
    TurnDone,
    TurnStats,
    WordsTimed,
)
from studio.streaming.recorder import SessionRecorder
from studio.streaming.segmenter import TurnPause, TurnSegment, TurnSegmenter
from studio.streaming.synthesizer import GeneratedAudio
from studio.streaming.utterance import Utterance

MAX_BACKLOG_CHARS = 100_000  # a step that has neither text nor audio counts as one character
BACKLOG_CHARS_PER_S = 100  # what a second of the user's audio counts as
MAX_WARNINGS_PER_TURN = 20
# This is below a take's peak ceiling by what a lossy codec adds, since a stream cannot be encoded a second time.
STREAM_CEILING = db_to_amplitude(-2.5)


@dataclass(eq=False)
class Turn:
    """The state of one utterance in a stream, from its first text until it ends, fails or is interrupted."""

    language_gate: LanguageGate
    segmenter: TurnSegmenter
    stats: TurnStats
    started_at: float = field(default_factory=time.perf_counter)
    warnings: set[str] = field(default_factory=set)
    unrecorded_text: str = ""  # the text since its last audio
    pending_pause_s: float = 0  # marked before the stream's first audio, which gives the sample rate
    unaligned: Utterance | None = None  # what is being said, if its words must be timed by listening to it
    is_over: bool = False


@dataclass(frozen=True)
class PendingStep:
    """A piece of work that waits for the stream's thread. It is skipped if its turn is over by then."""

    run: Callable[[], None]
    turn: Turn | None = None
    text: str = ""
    audio_s: float = 0

    @property
    def backlog_chars(self) -> int:
        return len(self.text) or round(self.audio_s * BACKLOG_CHARS_PER_S) or 1


class Stream:
    """Speaks text as it arrives, in one model and voice, and reports the audio and other events to `on_event`.

    Its public methods return at once. They queue steps, which a thread of its own carries out in order.
    """

    def __init__(self, slot: StreamSlot, admission: StreamAdmission, on_event: EventHandler) -> None:
        self.expected_rtf = slot.expected_rtf
        self._slot = slot
        self._admission = admission
        self._on_event = on_event
        self._synthesizer = slot.synthesizer
        self._normalizer = _create_normalizer(slot.synthesizer.options)
        self._recorder: SessionRecorder | None = None
        self._reports_words = False
        self._rate: int | None = None

        self._changed = threading.Condition()
        self._steps: deque[PendingStep] = deque()
        self._backlog_chars = 0
        self._closed = False

        self._open_turn: Turn | None = None  # the turn that further text joins
        self._unfinished_turns: list[Turn] = []
        self._turn_numbers = count(1)
        self._has_received_text = False

        slot.close_stream = self.close
        self._enqueue(PendingStep(self._report_recipe_warnings))
        threading.Thread(target=self._run_steps, name="stream", daemon=True).start()

    @property
    def resolved(self) -> ResolvedRecipe:
        return self._synthesizer.resolved

    @property
    def full(self) -> bool:
        """Whether so much text is waiting to be spoken that the caller should send no more."""
        return self._backlog_chars > MAX_BACKLOG_CHARS

    @property
    def closed(self) -> bool:
        return self._closed

    def wait_until_not_full(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self.full)

    def record_to(self, recorder: SessionRecorder) -> None:
        """Record the audio that follows, so that it can be saved as a take."""
        self._recorder = recorder

    def report_word_times(self) -> None:
        """Report `WordsTimed` from now on: before their audio if the model times its words, and otherwise after it."""
        self._reports_words = True

    def warm_up(self) -> None:
        """Load the model if necessary, then report `Ready`."""
        self._enqueue(PendingStep(self._warm_up))

    def reply_to(self, text: str | None, audio: Audio) -> None:
        """Give the turn that is about to begin what the user has just said."""
        if not self.resolved.options.name_of(Role.USER_AUDIO):
            raise InputError(f"{self.resolved.card.name} cannot hear what the user said; leave that out.")
        if self._open_turn:
            raise InputError("What the user said must come before the turn's text; end this turn first.")
        turn = self._current_turn()
        self._enqueue(PendingStep(partial(turn.segmenter.reply_to, text, audio), turn, audio_s=audio.seconds))

    def say(self, delta: str) -> None:
        """Add text to the current turn, or begin a turn with it."""
        if not delta:
            return
        self._synthesizer.mark_active()
        self._enqueue(self._text_step(self._current_turn(), delta))
        if not self._has_received_text:  # real words make the warm-up unnecessary
            self._has_received_text = True
            self._synthesizer.stop_cancelled_jobs()

    def flush(self) -> None:
        """Speak the text that is buffered, as if a sentence ended here."""
        if turn := self._open_turn:
            self._enqueue(PendingStep(partial(self._flush, turn), turn))

    def end_turn(self) -> None:
        """Speak the rest of the turn, then report `TurnDone`."""
        turn = self._current_turn()
        self._enqueue(PendingStep(partial(self._end_turn, turn), turn))
        self._open_turn = None

    def interrupt(self) -> None:
        """Drop every unfinished turn, then report `Interrupted`."""
        self._drop_turns()
        self._synthesizer.stop_cancelled_jobs()
        self._enqueue(PendingStep(partial(self._on_event, Interrupted())))

    def save(self) -> None:
        """Save the recording as a take, then report `Saved`."""
        self._enqueue(PendingStep(self._save))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._drop_turns()
        is_model_in_use = self._admission.release(self._slot)
        self._synthesizer.close(abandon_loading=not is_model_in_use)

    def _current_turn(self) -> Turn:
        """Return the open turn, beginning one if there is none.

        A turn that is refused stays open, so that the rest of its text does not begin another.
        """
        with self._changed:
            if self._open_turn:
                return self._open_turn
            options = self._synthesizer.options
            number = next(self._turn_numbers)
            turn = Turn(LanguageGate(self.resolved.card, options), TurnSegmenter(options), TurnStats(number))
            self._open_turn = turn
            try:
                self._admission.begin_turn(self._slot)
                self._unfinished_turns.append(turn)
            except BusyError as error:
                turn.is_over = True
                self._enqueue(PendingStep(partial(self._on_event, Failed(error, number))))
            return turn

    def _finish_turn(self, turn: Turn) -> None:
        with self._changed:
            if not turn.is_over:
                turn.is_over = True
                self._unfinished_turns.remove(turn)
                self._admission.end_turn(self._slot)

    def _drop_turns(self) -> None:
        with self._changed:
            self._open_turn = None
            for turn in self._unfinished_turns.copy():
                self._finish_turn(turn)

    def _text_step(self, turn: Turn, text: str) -> PendingStep:
        return PendingStep(partial(self._speak_text, turn, text), turn, text)

    def _enqueue(self, step: PendingStep) -> None:
        with self._changed:
            self._backlog_chars += step.backlog_chars
            self._steps.append(step)
            self._changed.notify_all()

    def _next_step(self) -> PendingStep | None:
        """Wait for a step, or return None once the stream is closed. Deltas that have piled up become one step."""
        with self._changed:
            self._changed.wait_for(lambda: self._steps or self._closed)
            if self._closed:
                return None
            step = self._steps.popleft()
            if step.turn and step.text:
                deltas = [step.text]
                while self._steps and self._steps[0].text and self._steps[0].turn is step.turn:
                    deltas.append(self._steps.popleft().text)
                step = self._text_step(step.turn, "".join(deltas))
            self._backlog_chars -= step.backlog_chars
            self._changed.notify_all()
        return step

    # The methods below run on the stream's own thread.

    def _run_steps(self) -> None:
        while step := self._next_step():
            if step.turn and step.turn.is_over:
                continue
            try:
                step.run()
            except Exception as error:  # noqa: BLE001
                logger.opt(exception=not isinstance(error, StudioError)).warning("A stream failed: {}", error)
                if step.turn:
                    self._finish_turn(step.turn)
                self._synthesizer.stop_cancelled_jobs()
                self._on_event(Failed(to_studio_error(error), step.turn.stats.turn if step.turn else None))
        if self._recorder:
            self._recorder.close()

    def _report_recipe_warnings(self) -> None:
        for warning in self.resolved.warnings:
            self._on_event(WarningEvent(warning))

    def _warm_up(self) -> None:
        if not self._synthesizer.is_loaded:
            self._admission.require_short_wait(self._slot)
            loading = self._synthesizer.load(lambda: self._closed)
            warming = self._synthesizer.warm_up(lambda: self._closed or self._has_received_text)
            for event in chain(loading, warming):
                if isinstance(event, Progress | WarningEvent):
                    self._on_event(event)
        self._on_event(Ready())

    def _speak_text(self, turn: Turn, text: str) -> None:
        self._speak_segments(turn, turn.segmenter.feed(turn.language_gate.feed(text)))

    def _flush(self, turn: Turn) -> None:
        self._speak_segments(turn, turn.segmenter.feed(turn.language_gate.flush()))
        self._speak_segments(turn, turn.segmenter.flush())

    def _end_turn(self, turn: Turn) -> None:
        self._flush(turn)
        self._warn(turn, turn.segmenter.warnings())
        if not turn.is_over:
            self._finish_turn(turn)
            self._on_event(TurnDone(turn.stats))

    def _speak_segments(self, turn: Turn, segments: Iterable[TurnSegment | TurnPause]) -> None:
        for segment in segments:
            if turn.is_over:
                return
            if isinstance(segment, TurnPause):
                turn.pending_pause_s += segment.seconds
                self._emit_pending_pause(turn)
            else:
                turn.unrecorded_text += segment.written
                if self._reports_words and not self._synthesizer.options.TIMES_WORDS:
                    self._speak_and_align(turn, segment)
                else:
                    self._speak_chunk(turn, segment.chunk)

    def _speak_and_align(self, turn: Turn, segment: TurnSegment) -> None:
        """Speak a segment. If it ends an utterance, listen to that for the times of its words."""
        chunk = segment.chunk
        utterance = turn.unaligned = turn.unaligned or Utterance(turn.stats.seconds)
        utterance.written += segment.written
        utterance.spoken += chunk.text
        if chunk.passage:
            utterance.language = chunk.passage.language
        self._speak_chunk(turn, chunk)
        if not chunk.closes:
            return
        turn.unaligned = None
        if utterance.pieces and not turn.is_over:
            audio = utterance.audio()
            for event in self._synthesizer.align(audio, utterance.spoken, utterance.language, lambda: turn.is_over):
                if isinstance(event, WordTimesEvent):
                    self._emit_words(turn, utterance.place_words(event.words))

    def _emit_words(self, turn: Turn, words: Iterable[WordTime]) -> None:
        if self._reports_words:
            self._on_event(WordsTimed(turn.stats.turn, tuple(words)))

    def _emit_pending_pause(self, turn: Turn) -> None:
        """Send the silence a second at a time, so that a long one takes little memory and can be interrupted."""
        while self._rate and turn.pending_pause_s > 0 and not turn.is_over:
            seconds = min(turn.pending_pause_s, 1)
            turn.pending_pause_s -= seconds
            if samples := round(seconds * self._rate):
                self._emit_audio(turn, Audio(np.zeros((1, samples), np.float32), self._rate), work_s=0)

    def _speak_chunk(self, turn: Turn, chunk: TurnChunk) -> None:
        if chunk.opens:
            self._normalizer.flush()  # drop what an interrupted turn left behind
        for event in self._synthesizer.say(chunk, lambda: turn.is_over):
            match event:
                case GeneratedAudio():
                    require_finite(event.audio, self.resolved)
                    self._rate = event.audio.rate
                    self._emit_pending_pause(turn)
                    self._emit_audio(turn, self._normalizer.add(event.audio), event.work_s)
                case WordTimesEvent():
                    if not turn.unaligned:
                        start_s = turn.stats.seconds + turn.pending_pause_s
                        self._emit_words(turn, (word.shifted(start_s) for word in event.words))
                case WarningEvent():
                    self._warn(turn, [event.text])
                case _:
                    self._on_event(event)
        if chunk.closes:
            tail = self._normalizer.flush()
            if tail and tail.seconds and not turn.is_over:
                self._emit_audio(turn, tail, work_s=0)
        if chunk.passage:
            options = self._synthesizer.options.with_passages(chunk.passage)
            self._warn(turn, [*language_warnings(self.resolved.card, options), *options.warnings()])

    def _emit_audio(self, turn: Turn, audio: Audio, work_s: float) -> None:
        before = turn.stats
        turn.stats = TurnStats(
            turn=before.turn,
            seconds=before.seconds + audio.seconds,
            work_s=before.work_s + work_s,
            first_audio_s=before.first_audio_s or time.perf_counter() - turn.started_at,
        )
        self._on_event(AudioChunk(audio, turn.stats))
        if turn.unaligned:
            turn.unaligned.pieces.append(audio)
        # Each turn starts a new line in the recording's text.
        text = turn.unrecorded_text if before.first_audio_s else f"\n{turn.unrecorded_text.lstrip()}"
        turn.unrecorded_text = ""
        if self._recorder:
            try:
                self._recorder.record(text, audio, work_s, self.resolved)
            except StudioError as error:  # the speech goes on without the recording
                self._warn(turn, [str(error.with_note("until then, what is said is not kept for saving"))])

    def _warn(self, turn: Turn, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if not turn.is_over and warning not in turn.warnings and len(turn.warnings) < MAX_WARNINGS_PER_TURN:
                turn.warnings.add(warning)
                self._on_event(WarningEvent(warning))

    def _save(self) -> None:
        if not self._recorder:
            raise InputError("This stream keeps no sound; start it with 'keep' to be able to save it.")
        self._on_event(Saved(self._recorder.save()))


class PassageLoudnessNormalizer:
    """Normalizes the loudness of a model that returns whole passages, each of which is measured before it is sent."""

    def add(self, audio: Audio) -> Audio:
        return master(audio, SPEECH_LUFS, STREAM_CEILING)

    def flush(self) -> None:
        """Do nothing, since no audio is buffered."""


def _create_normalizer(options: SpeechOptions) -> PassageLoudnessNormalizer | LiveLoudnessNormalizer:
    # The loudness meter imports SciPy, which takes about a second. Let that pass while the model loads.
    threading.Thread(target=import_module, args=["pyloudnorm"], name="import").start()
    if options.TAKES_DELTAS or options.STREAMS_PIECES:
        return LiveLoudnessNormalizer(SPEECH_LUFS, STREAM_CEILING)
    return PassageLoudnessNormalizer()
