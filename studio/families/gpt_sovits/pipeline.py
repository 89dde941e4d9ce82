"""GPT-SoVITS's pipeline phonemises the text, encodes the reference, and speaks the text in that voice."""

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
from studio.families.gpt_sovits.checkpoint_info import GptInfo, read_gpt_info, read_sovits_info
from studio.families.gpt_sovits.files import WeightsFile
from studio.families.gpt_sovits.gpt import GptEmbeddings
from studio.families.gpt_sovits.languages import SUPPORTED_LANGUAGES
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.phonemes import add_end_mark, split_sentences
from studio.families.gpt_sovits.sampling import GptSampler
from studio.families.gpt_sovits.speech_job import SpeechJob
from studio.families.gpt_sovits.synthesis import Synthesiser
from studio.families.gpt_sovits.text_features import BertFeatures, PhonemeLine
from studio.families.gpt_sovits.voice import MAX_CLIP_S, EncodedVoice, ReferenceEncoder
from studio.families.gpt_sovits.weights import load_network
from studio.nn.single_entry_cache import SingleEntryCache
from studio.speech.conversation import Conversation, PassageByPassage

MAX_PHONEMES_PER_S = 30  # about twice the pace of ordinary speech
LISTENING = Progress("listen", "Listening to the voice")


class GptSovits:
    """The loaded GPT-SoVITS model, which clones a voice from a recording. It keeps the latest weights in memory."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder = folder
        self._engine = engine
        self._features = BertFeatures(folder, engine)
        self._gpt = SingleEntryCache[GptSampler]()
        self._synthesiser = SingleEntryCache[Synthesiser]()

    def run(self, options: SpeakOptions, source: ReferenceClips, raw: bool = False) -> Iterator[Event]:
        job = yield from self._start_job(options, source, raw)
        yield from job.events()

    recite = run  # it gives each passage's sound as one piece, and each starts from the same seed

    def converse(self, options: SpeakOptions, clips: ReferenceClips) -> Conversation:
        return PassageByPassage(self._stream, options, clips)

    def _stream(self, options: SpeakOptions, clips: ReferenceClips) -> Iterator[Event]:
        job = yield from self._start_job(options, clips, raw=False)
        yield from job.streamed_events()

    def _start_job(self, options: SpeakOptions, source: ReferenceClips, raw: bool) -> Generator[Event, None, SpeechJob]:
        gpt = read_gpt_info(options.gpt_file(self._folder))
        sovits = read_sovits_info(options.sovits_file(self._folder))
        lines = yield from _phonemize_lines(options, raw)
        voice = yield from self._encode_voice(options, ReferenceEncoder(self._folder, self._engine, sovits, source))
        yield Progress("load", "Loading the voice's models")
        return SpeechJob(
            self._gpt.get(_file_fingerprint(gpt.file), partial(load_gpt, gpt, self._engine)),
            self._synthesiser.get(_file_fingerprint(sovits.file), partial(Synthesiser, sovits, self._engine)),
            self._features,
            voice,
            options,
            lines,
        )

    def _encode_voice(self, options: SpeakOptions, encoder: ReferenceEncoder) -> Generator[Event, None, EncodedVoice]:
        reference, *others = names = options.clip_names()
        transcript = PhonemeLine.read(add_end_mark(options.ref_text or "", options.ref_language), options.ref_language)
        if len(transcript.phonemes) > MAX_PHONEMES_PER_S * encoder.clips[reference].seconds:
            yield WarningEvent(
                "The transcript says more than the recording can hold, so its words may leak into the speech."
            )
        for name in others:
            if encoder.clips[name].seconds > MAX_CLIP_S:
                yield WarningEvent(f"Only the first {MAX_CLIP_S} s of {Path(name).name} were used.")
        yield LISTENING
        timbre = encoder.timbre(names)
        yield LISTENING
        prompt = encoder.prompt(reference) if transcript.runs else torch.zeros(0, dtype=torch.long)
        yield LISTENING
        return EncodedVoice(timbre, prompt, transcript.phonemes, encoder.features(transcript, self._features))


def load_gpt(gpt: GptInfo, engine: Engine) -> GptSampler:
    return GptSampler(
        load_network(partial(GptEmbeddings, gpt.model), gpt.file).float(), engine.decoder(stages.transformer(gpt))
    )


def _file_fingerprint(file: WeightsFile) -> str:
    return fingerprint([file.path], file.path)


def _phonemize_lines(options: SpeakOptions, raw: bool) -> Generator[Event, None, list[PhonemeLine]]:
    if raw:
        written = [(text, options.language, 0.0) for text in split_sentences(options.text, options.language)]
    else:
        written = [
            (add_end_mark(text, mode), mode, pause_s / options.speed) for text, mode, pause_s in options.passages()
        ]
    lines = []
    for text, mode, pause_s in written:
        yield Progress("listen", "Reading the text")
        lines.append(PhonemeLine.read(text, mode, max(pause_s, options.fragment_interval)))
    if not any(line.runs for line in lines):
        raise InputError(
            f"GPT-SoVITS found nothing it can say in this text; write it in {SUPPORTED_LANGUAGES}, or check `language`."
        )
    return lines


load = GptSovits
