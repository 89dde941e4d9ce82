"""MOSS's pipeline speaks a whole text, or a conversation whose text is still arriving, a frame at a time."""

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
from studio.families.moss_realtime.conversation import SPEAKING, MossConversation
from studio.families.moss_realtime.generation import Utterance, UtteranceDecoder, generate
from studio.families.moss_realtime.options import FRAMES_PER_S, SpeakOptions
from studio.families.moss_realtime.shared_parts import SharedParts
from studio.speech.conversation import TurnChunk
from studio.speech.recitation import PASSAGE_END, join_passage_audio

MAX_BATCH_PASSAGES = 6  # passages that share each reading of the weights
MIN_VOICE_FRAMES = 38  # frames; with no recording, passages follow on from each other until there are so many to go by


class MossRealtime:
    """The loaded MOSS-TTS-Realtime model, which speaks texts, narrates passages and holds conversations."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.parts = SharedParts(folder, engine)

    def converse(self, options: SpeakOptions, clips: ReferenceClips | None = None) -> MossConversation:
        return MossConversation(self.parts, options, clips or ReferenceClips())

    def run(self, options: SpeakOptions, source: ReferenceClips | None = None, raw: bool = False) -> Iterator[Event]:
        options = options.make_repeatable()
        conversation = MossConversation(self.parts, options, source or ReferenceClips(), whole=True)
        events = (
            conversation.say(TurnChunk(options.text, True, True))
            if raw
            else self._speak_passages(conversation, options)
        )
        return _report_progress(events, options.expected_s())

    def recite(self, options: SpeakOptions, clips: ReferenceClips) -> Iterator[Event]:
        """Yield each passage's audio as one piece, for `speech.recitation`.

        Every passage starts afresh from the voice.
        """
        voice = self.parts.voices.load_codes(clips, options.ref_audio) if options.ref_audio else None
        passages = options.reading().passages
        for start in range(0, len(passages), MAX_BATCH_PASSAGES):
            utterances = [
                self._new_utterance(options, passage.spoken, 0)
                for passage in passages[start : start + MAX_BATCH_PASSAGES]
            ]
            yield from join_passage_audio(self._speak_batch(voice, utterances, [0] * len(utterances)))

    def _speak_passages(self, conversation: MossConversation, options: SpeakOptions) -> Iterator[Event]:
        """Speak the first passage alone, to be heard soon.

        Later ones start afresh from the voice, so that it cannot drift.
        """
        passages = options.reading().passages
        pauses_s = [0.0, *(before.pause_s for before, _ in pairwise(passages))]
        waiting = deque(range(len(passages)))
        while waiting and not (waiting[0] and _has_a_voice(conversation, options)):
            index = waiting.popleft()
            if pause_s := pauses_s[index]:
                yield self.parts.codec.silence(pause_s)
            yield from conversation.say(TurnChunk(passages[index].spoken, True, True))
        while waiting:
            batch = [waiting.popleft() for _ in range(min(MAX_BATCH_PASSAGES, len(waiting)))]
            utterances = [self._new_utterance(options, passages[index].spoken, index) for index in batch]
            yield from self._speak_batch(conversation.voice, utterances, [pauses_s[index] for index in batch])
        if passages[-1].has_marked_pause and passages[-1].pause_s:
            yield self.parts.codec.silence(passages[-1].pause_s)

    def _new_utterance(self, options: SpeakOptions, text: str, index: int) -> Utterance:
        """Return an utterance with its own random generator, so that the rest of its batch changes nothing."""
        seed = np.random.SeedSequence([options.seed or 0, index]).generate_state(1).item()
        return Utterance(options, torch.Generator().manual_seed(seed), deque(self.parts.prompter.ids(text)))

    def _speak_batch(
        self, voice: Tensor | None, utterances: Sequence[Utterance], pauses_s: Sequence[float]
    ) -> Iterator[Event]:
        """Yield the utterances' audio in order. Only the earliest is decoded, while the frames of the others wait."""
        prompter = self.parts.prompter
        context = yield from self.parts.voices.open_context(prompter.prefix(voice), len(utterances))
        steps = generate(self.parts.model, context, [prompter.answer(first=True)] * len(utterances), utterances)
        for place, (utterance, pause_s) in enumerate(zip(utterances, pauses_s, strict=True)):
            playback = UtteranceDecoder(self.parts.codec, utterance, pause_s)
            yield from playback.decode_ready()
            while not utterance.over:
                next(steps)
                yield from playback.decode_ready()
                ahead = sum(len(later.frames) for later in utterances[place + 1 :])
                yield _BatchProgress(SPEAKING.phase, SPEAKING.label, seconds=ahead / FRAMES_PER_S)
            yield from playback.warnings()
            yield PASSAGE_END


@dataclass(frozen=True)
class _BatchProgress(Progress):
    """A progress event that also counts the speech that later utterances of the batch have generated."""

    seconds: float = 0  # of speech that is made but not yet heard


def _has_a_voice(conversation: MossConversation, options: SpeakOptions) -> bool:
    return conversation.voice is not None and (bool(options.ref_audio) or len(conversation.voice) >= MIN_VOICE_FRAMES)


def _report_progress(events: Iterator[Event], expected_s: float) -> Iterator[Event]:
    """Pass the events on, with the share that is done filled in and each warning given once."""
    heard_s = 0.0
    told = set[Event]()
    for event in events:
        if event is PASSAGE_END:  # it knows nothing of the speech that is made ahead
            continue
        if isinstance(event, Progress):
            made_s = heard_s + (event.seconds if isinstance(event, _BatchProgress) else 0)
            yield Progress(event.phase, event.label, min(made_s / expected_s, 0.99))
        elif isinstance(event, Audio):
            heard_s += event.seconds
            yield event
        elif event not in told:
            told.add(event)
            yield event


load = MossRealtime
