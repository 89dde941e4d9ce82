"""Text and a reference to speech: read the text, listen to the voice, and perform the one in the other."""

from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path

import torch

from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import Event, Progress, WarningEvent
from studio.engines.base import Engine
from studio.engines.cache import fingerprint
from studio.families.gpt_sovits import stages
from studio.families.gpt_sovits.files import WeightsFile
from studio.families.gpt_sovits.gpt import Embeddings
from studio.families.gpt_sovits.languages import SPOKEN
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.outlines import GptOutline, gpt_outline, sovits_outline
from studio.families.gpt_sovits.performance import Performance
from studio.families.gpt_sovits.phonemes import closed, sentences
from studio.families.gpt_sovits.sampling import Gpt
from studio.families.gpt_sovits.script import Features, Line
from studio.families.gpt_sovits.synthesis import Synthesiser
from studio.families.gpt_sovits.voice import MAX_CLIP_S, Listener, Voice
from studio.families.gpt_sovits.weights import load_network
from studio.nn.single_entry_cache import SingleEntryCache

FASTEST_PHONEMES_PER_S = 30  # about twice the pace of ordinary speech
LISTENING = Progress("listen", "Listening to the voice")


class GptSovits:
    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder, self._engine, self._features = folder, engine, Features(folder, engine)
        self._gpt, self._synthesiser = SingleEntryCache[Gpt](), SingleEntryCache[Synthesiser]()

    def run(self, options: SpeakOptions, source: ReferenceClips, raw: bool = False) -> Iterator[Event]:
        gpt, sovits = gpt_outline(options.gpt_file(self._folder)), sovits_outline(options.sovits_file(self._folder))
        lines = yield from _lines(options, raw)
        voice = yield from self._voice(options, Listener(self._folder, self._engine, sovits, source))
        yield Progress("load", "Loading the voice's models")
        performance = Performance(
            self._gpt.get(_identity(gpt.file), partial(load_gpt, gpt, self._engine)),
            self._synthesiser.get(_identity(sovits.file), partial(Synthesiser, sovits, self._engine)),
            self._features,
            voice,
            options,
            lines,
        )
        yield from performance.events()

    recite = run  # it gives each passage's sound as one piece, and each starts from the same seed

    def _voice(self, options: SpeakOptions, listener: Listener) -> Generator[Event, None, Voice]:
        reference, *others = names = options.clip_names()
        transcript = Line.read(closed(options.ref_text or "", options.ref_language), options.ref_language)
        if len(transcript.phonemes) > FASTEST_PHONEMES_PER_S * listener.clips[reference].seconds:
            yield WarningEvent(
                "The transcript says more than the recording can hold, so its words may leak into the speech."
            )
        for name in others:
            if listener.clips[name].seconds > MAX_CLIP_S:
                yield WarningEvent(f"Only the first {MAX_CLIP_S} s of {Path(name).name} were used.")
        yield LISTENING
        timbre = listener.timbre(names)
        yield LISTENING
        prompt = listener.prompt(reference) if transcript.runs else torch.zeros(0, dtype=torch.long)
        yield LISTENING
        return Voice(timbre, prompt, transcript.phonemes, listener.features(transcript, self._features))


def load_gpt(gpt: GptOutline, engine: Engine) -> Gpt:
    return Gpt(load_network(partial(Embeddings, gpt.model), gpt.file).float(), engine.decoder(stages.transformer(gpt)))


def _identity(file: WeightsFile) -> str:
    return fingerprint([file.path], file.path)


def _lines(options: SpeakOptions, raw: bool) -> Generator[Event, None, list[Line]]:
    if raw:
        written = [(text, options.language, 0.0) for text in sentences(options.text, options.language)]
    else:
        written = [(closed(text, mode), mode, pause_s / options.speed) for text, mode, pause_s in options.passages()]
    lines = []
    for text, mode, pause_s in written:
        yield Progress("listen", "Reading the text")
        lines.append(Line.read(text, mode, max(pause_s, options.fragment_interval)))
    if not any(line.runs for line in lines):
        raise InputError(
            f"GPT-SoVITS found nothing it can say in this text; write it in {SPOKEN}, or check `language`."
        )
    return lines


load = GptSovits
