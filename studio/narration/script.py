"""This module splits a manuscript into the lines of a script: passages, each with its speaker and pause."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import regex

from studio.core.errors import InputError
from studio.documents.manuscript import CueTiming, TextBlock
from studio.documents.numbering import roman_to_digits
from studio.speech.options import NOTHING_TO_SAY, SpeechOptions
from studio.text.marks import REASONING_END
from studio.text.passages import CLAUSE_S, PARAGRAPH_S, SENTENCE_S, Passage, PassageRules
from studio.text.pauses import split_at_pauses
from studio.text.pronunciations import Pronunciations
from studio.text.reading import PassageSplitter, split_passages

TURN_S = 0.5  # the pause between two speakers
LINE_S = 0.4  # the pause after a line of verse
STANZA_S = 1.0
SCENE_S = 1.5
CHAPTER_S = 2.0  # the pause before a chapter
ENDING_S = 0.5  # the silence at the very end
MAX_PASSAGE_S = 20.0  # so that the transcriber can hear a passage in one window
MIN_PASSAGE_S = 1.0  # the models that prefer several sentences at once garble a shorter one
LANGUAGE_SAMPLE_CHARS = 2000  # the language is detected from this much text, since a heading alone is too short
SENTENCE_END = regex.compile(r"\p{STerm}\W?$")


@dataclass(frozen=True)
class ScriptLine:
    """One passage of a narration, with its speaker, its position in the text and the silence before it."""

    passage: Passage
    speaker: str
    gap_s: float  # the silence before it; for the first line of a subtitle cue, counted from the cue's start
    block: str  # the key of the block that it comes from
    offset: int  # where it starts in that block's text
    chapter: str = ""  # the title of the chapter that it opens, if any
    timing: CueTiming | None = None
    is_direction: bool = False  # of a play
    has_marked_pause: bool = False  # the gap comes from a pause mark in the text

    def preview_labels(self) -> list[str]:
        """Return the labels that a preview shows beside the line's words."""
        labels = []
        if self.chapter:
            labels.append(f"chapter: {self.chapter}")
        if cue := self.timing:
            labels.append(f"cue {cue.number}: {cue.start_s:.3f} to {cue.end_s:.3f} s")
        if self.has_marked_pause:
            labels.append(f"pause {self.gap_s:g} s")
        if self.is_direction:
            labels.append("direction")
        if self.speaker:
            labels.append(self.speaker)
        if self.passage.ambiguous:
            labels.append(f"ambiguous: {'; '.join(self.passage.ambiguous)}")
        return labels


@dataclass(frozen=True)
class ScriptChapter:
    """One chapter of a script, which is also the unit that is mixed and that gets a file of its own."""

    number: int  # its position in the whole book, from 1
    title: str
    lines: range  # indices in the script


@dataclass(frozen=True)
class NarrationScript:
    """Everything that a narration will say, line by line, after fixes, pronunciations and text normalisation."""

    lines: tuple[ScriptLine, ...]
    ending_s: float  # the silence after the last line
    warnings: tuple[str, ...]
    title: str = ""
    chapters: tuple[ScriptChapter, ...] = ()  # they cover every line; a text with no headings is one chapter
    chapter_count: int = 1  # of the whole book, of which the script may be a part
    left_out: tuple[str, ...] = ()  # the titles of the front and back matter that is not spoken

    def passages_of(self, speaker: str) -> list[Passage]:
        return [line.passage for line in self.lines if line.speaker == speaker]


def build_script(
    blocks: Mapping[str, TextBlock], options: Mapping[str, SpeechOptions], pronunciations: str
) -> NarrationScript:
    """Split the blocks into lines. `options` has the speech options of each speaker."""
    opening = "\n\n".join(block.text[:LANGUAGE_SAMPLE_CHARS] for block in blocks.values())[:LANGUAGE_SAMPLE_CHARS]
    dictionary = Pronunciations(pronunciations)
    builder = _ScriptBuilder(dictionary, opening)
    closing_blocks = [key for key, block in blocks.items() if REASONING_END.search(block.text)]
    builder.finds_reasoning = bool(closing_blocks)
    for key, block in blocks.items():
        builder.add(key, block, options[block.speaker])
        if key in closing_blocks[-1:]:
            builder.finds_reasoning = False
    script = builder.finish()
    about_dictionary = dictionary.warnings(block.text for block in blocks.values())
    return replace(script, warnings=(*about_dictionary, *script.warnings))


class _ScriptBuilder:
    """Turns blocks of text into script lines, carrying pause marks and chapter titles over to the next line."""

    def __init__(self, pronunciations: Pronunciations, opening: str) -> None:
        self._pronunciations = pronunciations
        self._language_sample = " ".join(text for _, text, _ in split_at_pauses(opening))
        self._splitters: dict[tuple[str | None, PassageRules, bool], PassageSplitter] = {}
        self._lines: list[ScriptLine] = []
        self._pending_pause_s: float | None = None  # the sum of the pause marks since the last line
        self._pending_chapter = ""
        self._last_block = TextBlock("")  # the one that the last line comes from
        self.finds_reasoning = True  # only while a closing tag is to come, or a stray <think> would silence the book

    def add(self, key: str, block: TextBlock, options: SpeechOptions) -> None:
        self._pending_chapter = block.chapter or self._pending_chapter
        starts_a_cue = block.timing and not (self._lines and self._lines[-1].timing == block.timing)
        if starts_a_cue:
            self._pending_pause_s = None
        text = block.text.replace("\n", " ") if block.timing else block.text
        for offset, stretch, pause_s in split_at_pauses(text):
            for start, passage in self._split_lines(stretch, block, options):
                self._add_line(passage, key, block, offset + start, options.speed)
            if pause_s is not None:
                self._pending_pause_s = (self._pending_pause_s or 0) + pause_s

    def finish(self) -> NarrationScript:
        if not self._lines:
            raise InputError(NOTHING_TO_SAY)
        ending_s = ENDING_S if self._pending_pause_s is None else self._pending_pause_s
        warnings = (warning for splitter in self._splitters.values() for warning in splitter.warnings())
        return NarrationScript(tuple(self._lines), ending_s, tuple(dict.fromkeys(warnings)))

    def _add_line(self, passage: Passage, key: str, block: TextBlock, offset: int, speed: float) -> None:
        marked_s = self._pending_pause_s
        line = ScriptLine(
            passage=passage,
            speaker=block.speaker,
            gap_s=self._default_gap_s(key, block, speed) if marked_s is None else marked_s,
            block=key,
            offset=offset,
            chapter=self._pending_chapter,
            timing=block.timing,
            is_direction=block.is_direction,
            has_marked_pause=marked_s is not None,
        )
        self._lines.append(line)
        self._last_block = block
        self._pending_pause_s = None
        self._pending_chapter = ""

    def _default_gap_s(self, key: str, block: TextBlock, speed: float) -> float:
        if not self._lines or (last := self._lines[-1]).timing != block.timing:
            return 0
        if block.timing:
            return min(last.passage.pause_s, CLAUSE_S)
        if last.block == key:
            return last.passage.pause_s / speed
        if self._pending_chapter:
            return CHAPTER_S / speed
        if block.break_before != "paragraph":
            within_paragraph_s = SENTENCE_S if SENTENCE_END.search(last.passage.spoken) else CLAUSE_S
            return (SCENE_S if block.break_before == "scene" else within_paragraph_s) / speed
        changes_speaker = last.speaker and block.speaker and last.speaker != block.speaker
        if (block.is_verse or self._last_block.is_verse) and not changes_speaker:
            return STANZA_S / speed
        return (TURN_S if changes_speaker else PARAGRAPH_S) / speed

    def _split_lines(self, text: str, block: TextBlock, options: SpeechOptions) -> Iterator[tuple[int, Passage]]:
        """Yield each passage with its offset in the text. In verse, each line ends a passage."""
        line_start = 0
        for line in text.splitlines(keepends=True) if block.is_verse else [text]:
            passages = list(self._split(line, options, block.has_numeral and options.rewrite))
            if block.is_verse and passages:
                passages[-1] = replace(passages[-1], pause_s=LINE_S)
            offset = line_start
            for passage in passages:
                yield offset, passage
                offset += len(passage.written)
            line_start += len(line)

    def _split(self, text: str, options: SpeechOptions, has_numeral: bool) -> Iterator[Passage]:
        """Split text into single sentences, even if the model would take more, so that a fix affects only one."""
        model_rules = options.reader()
        rules = replace(
            model_rules,
            max_s=min(model_rules.max_s, MAX_PASSAGE_S),
            min_s=MIN_PASSAGE_S if model_rules.joins_sentences else 0,
            joins_sentences=False,
        )
        settings = (options.text_language(), rules, options.rewrite)
        if settings not in self._splitters:
            splitter = self._splitters[settings] = PassageSplitter(*settings, wait_for_language=True)
            splitter.settle_language(self._language_sample)
        if not self.finds_reasoning:
            self._splitters[settings].stop_finding_reasoning()
        respell = self._pronunciations.apply
        self._splitters[settings].respell = (lambda text: roman_to_digits(respell(text))) if has_numeral else respell
        yield from split_passages(text, self._splitters[settings], rules)
