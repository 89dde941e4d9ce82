"""Several turns in one voice, each spoken while its text arrives."""

from collections import deque
from collections.abc import Generator, Iterator
from functools import partial

import torch
from torch import Tensor

from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress
from studio.engines.context import DecoderContext
from studio.families.moss_realtime.generation import Utterance, generate
from studio.families.moss_realtime.memory import Memory
from studio.families.moss_realtime.options import TEXT_NEEDS_AUDIO, Exchange, SpeakOptions
from studio.families.moss_realtime.parts import Parts
from studio.families.moss_realtime.playback import Playback
from studio.families.moss_realtime.prompt import DELAY
from studio.families.moss_realtime.script import Line, Script
from studio.speech.conversation import TurnChunk

Steps = Generator[Event | None, None, None]  # none: nothing more can be made until there is more text
SPEAKING = Progress("speak", "Speaking")


class Conversation:
    def __init__(self, parts: Parts, options: SpeakOptions, clips: ReferenceClips, whole: bool = False) -> None:
        """`whole` says each turn in one go, however long it is."""
        # A waiting turn refers to the speaker and not to us, so dropping a conversation frees its caches at once.
        self._speaker, self._new_script = _Speaker(parts, options, clips), partial(Script, parts.prompter, whole)
        self._script = self._new_script()
        self._turn: Steps | None = None

    @property
    def voice(self) -> Tensor | None:
        """The codes of the cloned voice, or else of the first speech."""
        return self._speaker.memory.voice if self._speaker.memory else None

    def say(self, cue: TurnChunk) -> Iterator[Event]:
        if cue.opens or self._turn is None or self._script.closed:
            if self._turn:
                self._turn.close()
            self._script = self._new_script()
            self._turn = self._speaker.answer(cue, self._script)
        self._script.add(cue.text, cue.closes)
        while (event := next(self._turn, None)) is not None:
            yield event


class _Speaker:
    def __init__(self, parts: Parts, options: SpeakOptions, clips: ReferenceClips) -> None:
        self.memory: Memory | None = None
        self._parts, self._options, self._clips = parts, options, clips
        *history, last = options.exchanges()
        self._history, self._first_exchange = deque(history), last
        self._generator = torch.Generator().manual_seed(options.make_repeatable().seed or 0)

    def answer(self, cue: TurnChunk, script: Script) -> Steps:
        if cue.user_text and not cue.user_audio:
            raise InputError(TEXT_NEEDS_AUDIO)
        memory = yield from self._caught_up()
        user = (cue.user_text, cue.user_audio) if cue.user_audio else self._user_in(self._first_exchange)
        for step in self._lines(memory, script, *user, aloud=True):
            if isinstance(step, Audio):
                self._first_exchange = Exchange.model_construct(text="")
            yield step

    def _caught_up(self) -> Generator[Event | None, None, Memory]:
        """With the voice taken on and the history said, as far as an interrupted turn has not done so."""
        if self.memory is None:
            yield Progress("speak", "Taking on the voice")
            name = self._options.ref_audio
            self.memory = Memory(self._parts, self._parts.voices.enrolled(self._clips, name) if name else None)
        while self._history:
            script = Script(self._parts.prompter, whole=True)
            script.add(self._history[0].text, closes=True)
            yield from self._lines(self.memory, script, *self._user_in(self._history[0]), aloud=False)
            self._history.popleft()
        return self.memory

    def _user_in(self, exchange: Exchange) -> tuple[str | None, Audio | None]:
        return exchange.user_text, self._clips[exchange.user_audio] if exchange.user_audio else None

    def _lines(self, memory: Memory, script: Script, text: str | None, audio: Audio | None, aloud: bool) -> Steps:
        """`text` and `audio` are the user's. All that needs no text of the answer is done before waiting for it."""
        prompter, asked = self._parts.prompter, None
        if audio:
            asked = prompter.user_turn(text or "", (yield from self._parts.voices.heard(audio)))
        while script.lines:
            line, context = script.lines[0], (yield from memory.recalled())
            while not (line.closed or (line.has_words and len(line.ids) >= DELAY)):
                yield None
            if line.has_words:
                opening, asked = prompter.answer(first=not memory.lines) if asked is None else asked, None
                yield from self._line(memory, context, opening, line, aloud)
            script.lines.popleft()

    def _line(self, memory: Memory, context: DecoderContext, opening: Tensor, line: Line, aloud: bool) -> Steps:
        utterance, fed = Utterance(self._options, self._generator, line.ids), list[Tensor]()
        playback, draws = Playback(self._parts.codec, utterance, line.pause_s), self._generator.get_state()
        try:
            for rows in generate(self._parts.model, context, [opening], [utterance]):
                fed.append(rows)
                if aloud:
                    yield from playback.due(now=not line.ids and not line.closed)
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
        yield from playback.warnings() if aloud else ()
