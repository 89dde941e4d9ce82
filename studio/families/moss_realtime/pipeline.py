"""Text to speech, a frame at a time: a whole text, or a conversation whose text is still arriving."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from studio.core.clips import ReferenceClips
from studio.core.events import Audio, Event, Progress
from studio.engines.base import Engine
from studio.families.moss_realtime.conversation import SPEAKING, Conversation
from studio.families.moss_realtime.generation import Utterance, generate
from studio.families.moss_realtime.options import FRAMES_PER_S, SpeakOptions
from studio.families.moss_realtime.parts import Parts
from studio.families.moss_realtime.playback import Playback
from studio.speech.conversation import TurnChunk
from studio.speech.recitation import PASSAGE_END, join_passage_audio

BATCH = 6  # passages that share each reading of the weights
ENOUGH_VOICE = 38  # frames; with no recording, passages follow on from each other until there are so many to go by


class MossRealtime:
    def __init__(self, folder: Path, engine: Engine) -> None:
        self.parts = Parts(folder, engine)

    def converse(self, options: SpeakOptions, clips: ReferenceClips | None = None) -> Conversation:
        return Conversation(self.parts, options, clips or ReferenceClips())

    def run(self, options: SpeakOptions, source: ReferenceClips | None = None, raw: bool = False) -> Iterator[Event]:
        options = options.make_repeatable()
        conversation = Conversation(self.parts, options, source or ReferenceClips(), whole=True)
        events = conversation.say(TurnChunk(options.text, True, True)) if raw else self._passages(conversation, options)
        return _reported(events, options.expected_s())

    def recite(self, options: SpeakOptions, clips: ReferenceClips) -> Iterator[Event]:
        """As `speech.recitation` asks. Every passage starts afresh from the voice."""
        voice = self.parts.voices.enrolled(clips, options.ref_audio) if options.ref_audio else None
        passages = options.reading().passages
        for start in range(0, len(passages), BATCH):
            utterances = [self._utterance(options, passage.spoken, 0) for passage in passages[start : start + BATCH]]
            yield from join_passage_audio(self._together(voice, utterances, [0] * len(utterances)))

    def _passages(self, conversation: Conversation, options: SpeakOptions) -> Iterator[Event]:
        """The first goes alone, to be heard soon. Later ones start afresh from the voice, so that it cannot drift."""
        passages = options.reading().passages
        pauses_s = [0.0, *(before.pause_s for before, _ in pairwise(passages))]
        waiting = deque(range(len(passages)))
        while waiting and not (waiting[0] and _has_a_voice(conversation, options)):
            if pause_s := pauses_s[index := waiting.popleft()]:
                yield self.parts.codec.silence(pause_s)
            yield from conversation.say(TurnChunk(passages[index].spoken, True, True))
        while waiting:
            batch = [waiting.popleft() for _ in range(min(BATCH, len(waiting)))]
            utterances = [self._utterance(options, passages[index].spoken, index) for index in batch]
            yield from self._together(conversation.voice, utterances, [pauses_s[index] for index in batch])

    def _utterance(self, options: SpeakOptions, text: str, index: int) -> Utterance:
        """With draws of its own, so that the rest of its batch changes nothing."""
        seed = np.random.SeedSequence([options.seed or 0, index]).generate_state(1).item()
        return Utterance(options, torch.Generator().manual_seed(seed), deque(self.parts.prompter.ids(text)))

    def _together(
        self, voice: Tensor | None, utterances: Sequence[Utterance], pauses_s: Sequence[float]
    ) -> Iterator[Event]:
        """Their sound in order. Only the earliest is decoded, while the frames of the others wait."""
        prompter = self.parts.prompter
        context = yield from self.parts.voices.after(prompter.prefix(voice), len(utterances))
        steps = generate(self.parts.model, context, [prompter.answer(first=True)] * len(utterances), utterances)
        for place, (utterance, pause_s) in enumerate(zip(utterances, pauses_s, strict=True)):
            playback = Playback(self.parts.codec, utterance, pause_s)
            yield from playback.due()
            while not utterance.over:
                next(steps)
                yield from playback.due()
                ahead = sum(len(later.frames) for later in utterances[place + 1 :])
                yield _Ahead(SPEAKING.phase, SPEAKING.label, seconds=ahead / FRAMES_PER_S)
            yield from playback.warnings()
            yield PASSAGE_END


@dataclass(frozen=True)
class _Ahead(Progress):
    seconds: float = 0  # of speech that is made but not yet heard


def _has_a_voice(conversation: Conversation, options: SpeakOptions) -> bool:
    return conversation.voice is not None and (bool(options.ref_audio) or len(conversation.voice) >= ENOUGH_VOICE)


def _reported(events: Iterator[Event], expected_s: float) -> Iterator[Event]:
    """With the share that is done, and each warning once."""
    heard_s, told = 0.0, set[Event]()
    for event in events:
        if event is PASSAGE_END:  # it knows nothing of the speech that is made ahead
            continue
        if isinstance(event, Progress):
            made_s = heard_s + (event.seconds if isinstance(event, _Ahead) else 0)
            yield Progress(event.phase, event.label, min(made_s / expected_s, 0.99))
        elif isinstance(event, Audio):
            heard_s += event.seconds
            yield event
        elif event not in told:
            told.add(event)
            yield event


load = MossRealtime
