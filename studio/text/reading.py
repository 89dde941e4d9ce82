"""Turning written text into the passages that a speech model is given.

Streamed text and whole texts take the same path, so both are spoken with the same words.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from studio.text.languages import DEFAULT_LANGUAGE, detect_language, script_of
from studio.text.marks import MarkScanner, Stretch
from studio.text.normalization import TextNormalizer
from studio.text.passages import (
    SENTENCE_S,
    UNSPACED,
    Passage,
    PassageRules,
    SpokenText,
    estimate_speech_s,
    has_words,
)
from studio.text.sentences import SentenceSplitter, TextPiece

MAX_EVIDENCE_CHARS = 120  # after this much text, the likeliest language is taken
UNCLOSED_REASONING = "Nothing after <think> is read aloud, since it is never closed; end the reasoning with </think>."


class PassageSplitter:
    """Cuts arriving text into normalised passages, and releases each once no later text could change its words.

    While the language is uncertain, it holds back passages from the first whose words depend on the language. With
    `wait_for_language` it holds back all of them, so that each is labelled with the right language. A passage with
    nothing to say, such as a pause mark, has an empty `spoken`.
    """

    def __init__(
        self, language: str | None, rules: PassageRules, rewrite: bool = True, wait_for_language: bool = False
    ) -> None:
        self._stated_language = language
        self._rules = rules
        self._rewrite = rewrite
        self._wait_for_language = wait_for_language
        self._marks = MarkScanner(finds_reasoning=rewrite)
        self._sentences = SentenceSplitter()
        self._normalizer = TextNormalizer(rules.markup)
        self._language = language or DEFAULT_LANGUAGE
        self._language_is_known = False
        self._evidence = ""  # the text since the language was last certain
        self._held: list[TextPiece] = []
        self.respell: Callable[[str], str] = str  # changes the spoken text, and not the written text

    def feed(self, delta: str) -> list[Passage]:
        """Add text, and return the passages that are ready."""
        return [passage for stretch in self._marks.feed(delta) for passage in self._add_stretch(stretch)]

    def flush(self) -> list[Passage]:
        """End the text, and return its remaining passages. The next text starts in the language detected so far."""
        passages = [passage for stretch in self._marks.flush() for passage in self._add_stretch(stretch)]
        return passages + self._end_sentence()

    def settle_language(self, sample: str) -> None:
        """Detect the language from a sample of the text, for when its first words are too few to tell."""
        if not self._stated_language:
            reader = PassageSplitter(None, self._rules, rewrite=False)
            reader.feed(sample)
            reader.flush()
            self._language, self._language_is_known = reader._language, reader._language_is_known

    def stop_finding_reasoning(self) -> None:
        """Read all later text aloud, for a caller who knows that no closing tag such as `</think>` will follow."""
        self._marks.stop_finding_reasoning()

    def warnings(self) -> tuple[str, ...]:
        return (*self._normalizer.warnings(), *([UNCLOSED_REASONING] if self._marks.in_reasoning else []))

    def _add_stretch(self, stretch: Stretch) -> list[Passage]:
        if stretch.is_reasoning:
            self._normalizer.note_left_out("the reasoning in <think>")
            return [*self._end_sentence(), Passage("", stretch.text, self._language, 0, 0)]
        if stretch.pause_s is None:
            return [passage for piece in self._sentences.feed(stretch.text) for passage in self._add_piece(piece)]
        passages = self._end_sentence()
        if passages:  # the mark takes the place of the usual pause
            passages[-1] = replace(passages[-1], pause_s=0)
        return [*passages, Passage("", stretch.text, self._language, 0, stretch.pause_s, has_marked_pause=True)]

    def _end_sentence(self) -> list[Passage]:
        return [passage for piece in self._sentences.flush() for passage in self._add_piece(piece)] + self._release()

    def _add_piece(self, piece: TextPiece) -> list[Passage]:
        released = []
        if (script := script_of(self._evidence)) and script_of(piece.text) not in (script, None):
            released = self._release()  # text in another script says nothing about the language of what is held
            self._evidence = ""
        self._held.append(piece)
        if not self._stated_language:
            self._evidence += piece.text
            earlier = self._language if self._language_is_known else None
            self._language, is_certain = detect_language(self._evidence, earlier)
            if is_certain or len(self._evidence) > MAX_EVIDENCE_CHARS:
                self._language_is_known = True
                self._evidence = ""
            elif self._wait_for_language or (self._rewrite and any(map(self._normalizer.needs_language, self._held))):
                return released
        return released + self._release()

    def _release(self) -> list[Passage]:
        held, self._held = self._held, []
        return [passage for piece in held for passage in self._to_passages(piece)]

    def _to_passages(self, piece: TextPiece) -> Iterator[Passage]:
        """Normalise a piece. If it is too long, cut its written text, so that each passage keeps its own part."""
        respelled = replace(piece, text=self.respell(piece.text))
        if self._rewrite:
            spoken, ambiguous = self._normalizer.normalize(respelled, self._language)
        else:
            spoken, ambiguous = " ".join(respelled.text.split()), ()
        seconds = estimate_speech_s(spoken)
        if seconds > self._rules.max_s and (halves := piece.cut_near(len(piece.text) // 2)):
            for half in halves:
                yield from self._to_passages(half)
        else:
            spoken = spoken if has_words(spoken) else ""
            yield Passage(spoken, piece.text, self._language, seconds, piece.pause_s, ambiguous=ambiguous)


@lru_cache(maxsize=16)
def prepare_speech(text: str, language: str | None, rules: PassageRules, rewrite: bool = True) -> SpokenText:
    """Return the passages of a whole text. `language` is an ISO 639 code, or None to detect it.

    Without `rewrite`, the text is split but not normalised. A text with nothing to say has no passages.
    """
    splitter = PassageSplitter(language, rules, rewrite, wait_for_language=True)
    passages = splitter.feed(text) + splitter.flush()
    opening = takewhile(lambda passage: not passage.spoken, passages)
    opening_pause_s = sum(passage.pause_s for passage in opening if passage.has_marked_pause)
    return SpokenText(_join_passages(passages, rules), splitter.warnings(), opening_pause_s)


def split_passages(text: str, splitter: PassageSplitter, rules: PassageRules) -> tuple[Passage, ...]:
    """Return a whole text's passages, joined as the rules ask. A reused splitter remembers the language."""
    return _join_passages(splitter.feed(text) + splitter.flush(), rules)


def _join_passages(parts: Iterable[Passage], rules: PassageRules) -> tuple[Passage, ...]:
    passages: list[Passage] = []
    for passage in _merge_silent(parts):
        joined = _join(passages[-1], passage) if passages and _may_join(passages[-1], passage, rules) else None
        if joined and joined.seconds <= rules.max_s:
            passages[-1] = joined
        else:
            passages.append(passage)
    return tuple(passages)


def _merge_silent(passages: Iterable[Passage]) -> list[Passage]:
    """Merge passages with nothing to say, such as dividers, into a neighbour's written text and pause."""
    kept: list[Passage] = []
    for passage in passages:
        if kept and not passage.spoken:
            kept[-1] = _append_silent(kept[-1], passage)
        elif kept and not kept[-1].spoken:
            kept[-1] = replace(passage, written=kept[-1].written + passage.written)
        else:
            kept.append(passage)
    return [passage for passage in kept if passage.spoken]


def _append_silent(passage: Passage, silent: Passage) -> Passage:
    """Give the passage the longer of the two pauses. Marked pauses replace the others, and add up."""
    marked = [one.pause_s for one in (passage, silent) if one.has_marked_pause]
    pause_s = sum(marked) if marked else max(passage.pause_s, silent.pause_s)
    return replace(passage, written=passage.written + silent.written, pause_s=pause_s, has_marked_pause=bool(marked))


def _may_join(first: Passage, second: Passage, rules: PassageRules) -> bool:
    if first.has_marked_pause:
        return False
    if first.pause_s == SENTENCE_S:
        has_a_fragment = min(first.seconds, second.seconds) < rules.min_s
        return (rules.joins_sentences or has_a_fragment) and first.language == second.language
    return first.pause_s < SENTENCE_S


def _join(first: Passage, second: Passage) -> Passage:
    is_unspaced = UNSPACED.match(first.spoken.rstrip('"')[-1:]) and not first.written[-1].isspace()
    spoken = first.spoken + ("" if is_unspaced else " ") + second.spoken
    language = max(first, second, key=lambda passage: passage.seconds).language
    return replace(
        second,
        spoken=spoken,
        written=first.written + second.written,
        language=language,
        seconds=estimate_speech_s(spoken),
        ambiguous=first.ambiguous + second.ambiguous,
    )
