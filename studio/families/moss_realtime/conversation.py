"""Speaks several turns in one voice, each while its text arrives, and remembers the latest of them."""

from collections import deque
from collections.abc import Generator, Iterator
from functools import partial

import torch
from torch import Tensor

from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress
from studio.engines.context import DecoderContext
from studio.families.moss_realtime.generation import Utterance, UtteranceDecoder, generate
from studio.families.moss_realtime.options import TEXT_NEEDS_AUDIO, Exchange, SpeakOptions
from studio.families.moss_realtime.prompt import CODEBOOKS, TEXT_LEAD_TOKENS
from studio.families.moss_realtime.shared_parts import SharedParts
from studio.families.moss_realtime.turn_text import StreamedLine, TurnText
from studio.families.moss_realtime.voices import ROWS_PER_PASS
from studio.speech.conversation import TurnChunk

# Rows of earlier lines, at 12.5 a second. Past the first number, the oldest are forgotten down to the second.
MAX_HISTORY_ROWS = 3000
REMEMBERED_ROWS = 750
MIN_OWN_VOICE_FRAMES, MAX_OWN_VOICE_FRAMES = 12, 125  # frames of its own first speech that stand in for a recording

TurnEvents = Generator[Event | None, None, None]  # none: nothing more can be made until there is more text
SPEAKING = Progress("speak", "Speaking")


class ConversationMemory:
    """Holds a conversation's voice and its latest lines, and keeps the backbone's KV cache in step with them."""

    def __init__(self, parts: SharedParts, cloned: Tensor | None) -> None:
        self._parts = parts
        self._cloned = cloned
        self._own_voice = torch.empty(0, CODEBOOKS, dtype=torch.long)
        self.lines = deque[Tensor]()  # the rows of each, from its opening on
        self._context: DecoderContext | None = None
        self._prefix_rows = 0

    @property
    def voice(self) -> Tensor | None:
        if self._cloned is not None:
            return self._cloned
        return self._own_voice if len(self._own_voice) else None

    def keep(self, rows: Tensor, frames: Tensor) -> None:
        """Remember a finished line, whose rows the context has read."""
        self.lines.append(rows)
        self._extend_own_voice(frames)

    def drop(self, frames: Tensor) -> None:
        """Forget an interrupted line, keeping its frames only as a sample of the voice.

        The model has read ahead in the line's text, so it might say the rest later if the line were remembered.
        """
        if self.voice is None and not self.lines and len(frames) < MIN_OWN_VOICE_FRAMES:
            return
        self._extend_own_voice(frames)
        if self._cloned is None and not self.lines:
            self._context = None

    def restore_context(self) -> Generator[Progress, None, DecoderContext]:
        """Return a context that holds the voice and the remembered lines, and nothing else."""
        if self._row_count() > MAX_HISTORY_ROWS:
            self._context = None
            while self._row_count() > REMEMBERED_ROWS:
                self.lines.popleft()
        if self._context is None:
            prefix = self._parts.prompter.prefix(self.voice)
            context = yield from self._parts.voices.open_context(prefix)
            for rows in torch.cat([*self.lines]).split(ROWS_PER_PASS) if self.lines else ():
                yield Progress("speak", "Recalling the latest turns")
                self._parts.model.read(context, rows[None])
            self._context = context
            self._prefix_rows = len(prefix)
        self._context.rewind(self._prefix_rows + self._row_count())
        return self._context

    def _extend_own_voice(self, frames: Tensor) -> None:
        self._own_voice = torch.cat([self._own_voice, frames])[:MAX_OWN_VOICE_FRAMES]

    def _row_count(self) -> int:
        return sum(map(len, self.lines))


class MossConversation:
    """A streaming conversation with MOSS, which takes each turn's text in chunks and yields audio as it can."""

    def __init__(self, parts: SharedParts, options: SpeakOptions, clips: ReferenceClips, whole: bool = False) -> None:
        """With `whole`, each turn is spoken as one line, however long it is."""
        # A waiting turn refers to the speaker and not to us, so dropping a conversation frees its caches at once.
        self._speaker = _TurnSpeaker(parts, options, clips)
        self._new_turn_text = partial(TurnText, parts.prompter, whole)
        self._turn_text = self._new_turn_text()
        self._turn: TurnEvents | None = None

    @property
    def voice(self) -> Tensor | None:
        """Return the codes of the cloned voice, or else of the first speech."""
        return self._speaker.memory.voice if self._speaker.memory else None

    def say(self, chunk: TurnChunk) -> Iterator[Event]:
        if chunk.opens or self._turn is None or self._turn_text.closed:
            if self._turn:
                self._turn.close()
            self._turn_text = self._new_turn_text()
            self._turn = self._speaker.answer(chunk, self._turn_text)
        self._turn_text.add(chunk.text, chunk.closes)
        while (event := next(self._turn, None)) is not None:
            yield event


class _TurnSpeaker:
    """Generates the answer of each turn, pausing whenever it needs more text."""

    def __init__(self, parts: SharedParts, options: SpeakOptions, clips: ReferenceClips) -> None:
        self.memory: ConversationMemory | None = None
        self._parts = parts
        self._options = options
        self._clips = clips
        *history, last = options.exchanges()
        self._history = deque(history)
        self._first_exchange = last
        self._generator = torch.Generator().manual_seed(options.make_repeatable().seed or 0)

    def answer(self, chunk: TurnChunk, turn_text: TurnText) -> TurnEvents:
        if chunk.user_text and not chunk.user_audio:
            raise InputError(TEXT_NEEDS_AUDIO)
        memory = yield from self._prepare_memory()
        user = (chunk.user_text, chunk.user_audio) if chunk.user_audio else self._user_input(self._first_exchange)
        for step in self._speak_lines(memory, turn_text, *user, aloud=True):
            if isinstance(step, Audio):
                self._first_exchange = Exchange.model_construct(text="")
            yield step

    def _prepare_memory(self) -> Generator[Event | None, None, ConversationMemory]:
        """Encode the voice and replay the history, as far as an interrupted turn has not done so."""
        if self.memory is None:
            yield Progress("speak", "Taking on the voice")
            name = self._options.ref_audio
            self.memory = ConversationMemory(
                self._parts, self._parts.voices.load_codes(self._clips, name) if name else None
            )
        while self._history:
            turn_text = TurnText(self._parts.prompter, whole=True)
            turn_text.add(self._history[0].text, closes=True)
            yield from self._speak_lines(self.memory, turn_text, *self._user_input(self._history[0]), aloud=False)
            self._history.popleft()
        return self.memory

    def _user_input(self, exchange: Exchange) -> tuple[str | None, Audio | None]:
        return exchange.user_text, self._clips[exchange.user_audio] if exchange.user_audio else None

    def _speak_lines(
        self, memory: ConversationMemory, turn_text: TurnText, text: str | None, audio: Audio | None, aloud: bool
    ) -> TurnEvents:
        """Speak the answer to the user's `text` and `audio`. Work that needs none of the answer's text comes first."""
        prompter = self._parts.prompter
        asked = None
        if audio:
            user_frames = yield from self._parts.voices.encode_audio(audio)
            asked = prompter.user_turn(text or "", user_frames)
        while turn_text.lines:
            line = turn_text.lines[0]
            context = yield from memory.restore_context()
            while not (line.closed or (line.has_words and len(line.ids) >= TEXT_LEAD_TOKENS)):
                yield None
            if line.has_words:
                opening = prompter.answer(first=not memory.lines) if asked is None else asked
                asked = None
                yield from self._speak_line(memory, context, opening, line, aloud)
            turn_text.lines.popleft()

    def _speak_line(
        self, memory: ConversationMemory, context: DecoderContext, opening: Tensor, line: StreamedLine, aloud: bool
    ) -> TurnEvents:
        utterance = Utterance(self._options, self._generator, line.ids)
        fed = list[Tensor]()
        playback = UtteranceDecoder(self._parts.codec, utterance, line.pause_s)
        draws = self._generator.get_state()
        try:
            for rows in generate(self._parts.model, context, [opening], [utterance]):
                fed.append(rows)
                if aloud:
                    yield from playback.decode_ready(now=not line.ids and not line.closed)
                yield SPEAKING
                while not line.ids and not line.closed and not utterance.over:
                    yield None
        except BaseException:
            memory.drop(utterance.frames)
            self._generator.set_state(draws)
            raise
        memory.keep(torch.cat(fed, 1)[0], utterance.frames)
        while not line.closed:
            yield None
        if aloud:
            yield from playback.warnings()
