"""A narration's lines: each passage with its speaker, its place in the text and the silence before it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from studio.core.errors import InputError
from studio.documents.manuscript import CueTiming, TextBlock
from studio.documents.pauses import split_at_pauses
from studio.library.narration_records import digest
from studio.speech.options import NOTHING_TO_SAY, SpeechOptions
from studio.text.passages import CLAUSE_S, PARAGRAPH_S, Passage, PassageRules
from studio.text.pronunciations import Pronunciations
from studio.text.reading import PassageSplitter, split_passages

TURN_S, CHAPTER_S, ENDING_S = 0.5, 2.0, 0.5
MAX_S = 20.0  # of a passage, so that Whisper hears it at once
FRAGMENT_S = 1.0  # the models that prefer several sentences at once garble one as short as this
SAMPLE = 2000  # characters that settle the language before a short heading has to be read


@dataclass(frozen=True)
class ScriptLine:
    passage: Passage
    speaker: str
    gap_s: float  # of silence before it; for the first of a cue, from the cue's start
    block: str
    offset: int
    chapter: str = ""  # that it opens
    timing: CueTiming | None = None
    is_marked: bool = False  # its gap is the writer's own

    def preview_labels(self) -> list[str]:
        """What a preview shows beside its words."""
        cue = self.timing and f"cue {self.timing.number}: {self.timing.start_s:.3f} to {self.timing.end_s:.3f} s"
        marks = (
            self.chapter and f"chapter: {self.chapter}",
            cue,
            self.is_marked and f"pause {self.gap_s:g} s",
            self.speaker,
        )
        return [mark for mark in marks if mark]

    @property
    def redo_key(self) -> str:
        return digest(self.speaker, self.passage.spoken)


@dataclass(frozen=True)
class NarrationScript:
    lines: tuple[ScriptLine, ...]
    ending_s: float
    warnings: tuple[str, ...]
    title: str = ""

    def passages_of(self, speaker: str) -> list[Passage]:
        return [line.passage for line in self.lines if line.speaker == speaker]


def build_script(
    blocks: Mapping[str, TextBlock], options: Mapping[str, SpeechOptions], pronunciations: str
) -> NarrationScript:
    """`options` are each speaker's."""
    writer = _Writer(Pronunciations(pronunciations), "\n\n".join(block.text[:SAMPLE] for block in blocks.values()))
    for key, block in blocks.items():
        writer.add(key, block, options[block.speaker])
    if not writer.lines:
        raise InputError(NOTHING_TO_SAY)
    return NarrationScript(
        tuple(writer.lines), ENDING_S if writer.marked_s is None else writer.marked_s, writer.warnings()
    )


def _on_one_line(text: str) -> str:
    return text.replace("\n", " ")


class _Writer:
    def __init__(self, pronunciations: Pronunciations, whole: str) -> None:
        self.lines: list[ScriptLine] = []
        self.marked_s: float | None = None  # the pauses that were marked since the last line
        self._pronunciations, self._chapter = pronunciations, ""
        self._sample = " ".join(stretch for _, stretch, _ in split_at_pauses(whole[:SAMPLE]))
        self._narrators: dict[tuple[str | None, PassageRules, bool], PassageSplitter] = {}

    def add(self, key: str, block: TextBlock, options: SpeechOptions) -> None:
        self._chapter = block.chapter or self._chapter
        if block.timing and not (self.lines and self.lines[-1].timing == block.timing):
            self.marked_s = None
        text = _on_one_line(block.text) if block.timing else block.text
        for start, stretch, pause_s in split_at_pauses(text):
            for passage in self._passages(stretch, options):
                gap_s = self._usual_gap_s(key, block, options.speed) if self.marked_s is None else self.marked_s
                is_marked = self.marked_s is not None
                self.lines.append(
                    ScriptLine(passage, block.speaker, gap_s, key, start, self._chapter, block.timing, is_marked)
                )
                start, self.marked_s, self._chapter = start + len(passage.written), None, ""
            if pause_s is not None:
                self.marked_s = (self.marked_s or 0) + pause_s

    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(warning for narrator in self._narrators.values() for warning in narrator.warnings()))

    def _usual_gap_s(self, key: str, block: TextBlock, speed: float) -> float:
        if not self.lines or (last := self.lines[-1]).timing != block.timing:
            return 0
        if block.timing:
            return min(last.passage.pause_s, CLAUSE_S)
        if last.block == key:
            return last.passage.pause_s / speed
        is_an_answer = last.speaker and block.speaker and last.speaker != block.speaker
        return (CHAPTER_S if self._chapter else TURN_S if is_an_answer else PARAGRAPH_S) / speed

    def _passages(self, text: str, options: SpeechOptions) -> Iterator[Passage]:
        """A passage is one sentence, even where the model would take more, so that a fix disturbs no other."""
        own = options.reader()
        min_s = FRAGMENT_S if own.joins_sentences else 0
        reader = replace(own, max_s=min(own.max_s, MAX_S), joins_sentences=False, min_s=min_s)
        if (settings := (options.text_language(), reader, options.rewrite)) not in self._narrators:
            narrator = self._narrators[settings] = PassageSplitter(*settings, wait_for_language=True)
            narrator.respell = self._pronunciations.apply
            split_passages(self._sample, narrator, reader)
        yield from split_passages(text, self._narrators[settings], reader)
