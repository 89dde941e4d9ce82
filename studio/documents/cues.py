"""Turning subtitle cues, which are written to be read, into the blocks of text that are spoken."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import regex

from studio.core.formatting import join_words, shorten
from studio.documents.manuscript import CueTiming, Manuscript, TextBlock
from studio.documents.speakers import NAME, is_heading, is_person, speaker_key
from studio.text.pauses import convert_ssml_breaks
from studio.text.sentences import SentenceSplitter
from studio.text.vocabulary import word_list

MAX_TOUCHING_GAP_S = 0.25  # subtitlers leave a few frames between two cues of one sentence
MAX_JOINED_S = 15.0  # of cues that are spoken as one, since only the first of them starts on time
MAX_UNPUNCTUATED_S = 6.0  # the same for automatic captions, in which no sentence ever ends
MAX_JOINED_CHARS = 500
MAX_HOLD_S = 0.05  # YouTube holds the finished line in a cue this short before the next rolls in
MAX_SOUNDS_NAMED = 5

VOICE_TAG = regex.compile(r"<v(?:\.[^\s<>]*)?\s+([^>]{1,60})>")
ANNOTATION = regex.compile(r"<rt>[^<]*</rt>|<\d[\d:.]+>|\{\\[^{}]*\}")  # ruby text, karaoke times and SSA overrides
STYLE_TAG = regex.compile(r"< *+/? *+[a-zA-Z][^<>]*+>")
TURN_MARK = regex.compile(r"(?:[-–—](?![\d-])|>>+)\s*")  # someone else speaks
LABEL = regex.compile(rf"\[{NAME}\]:?\s*(?=[^\s\[(])|{NAME}(?:\h?[(\[][^()\[\]]{{1,40}}[)\]])?\h?(?::(?!//|\d)|：)\s*")
ASIDE = r"[^()（）]{0,80}[^()（）.!?…。！？]"
HUMAN_SOUND = "sigh|laugh|chuckl|cough|gasp|groan|grunt|sob|sniff|scoff|whisper|scream|yawn|exhal|inhal|clear"
SOUND = regex.compile(
    rf"""\[\s?(?i:pause)[\s:=]*+(?:[-.\d][^\[\]]*+)?\](*SKIP)(*FAIL)  # a pause mark
    | \[[A-Z]{{1,2}}[012]?(?:\ [A-Z]{{1,2}}[012]?){{1,30}}\](?<=\d[A-Z\ ]*\])(*SKIP)(*FAIL)  # a pronunciation
    | [\[［【][^\[\]［］【】]{{1,120}}[\]］】]:?
    | (?<=^|[.!?…]\s|[\])]\s?)[(（]{ASIDE}[)）]:? | (?<=\n)[(（]{ASIDE}[)）](?=\n|$)  # outside any sentence
    | \((?:[\p{{Lu}}\s,'’-]{{3,80}}(?:S|ING|LY|TER)|\p{{Lu}}{{2,20}}\s[\p{{Lu}}\s,'’-]{{2,80}})\)  # and no acronym
    | (?<=\p{{L}},?\s)\((?:\p{{Ll}}+\s)?(?:{HUMAN_SOUND})(?:s|es|ing|ter)(?:\s\p{{Ll}}+)?\)
    | ^\*\h[^*\n]{{1,80}}\h\*$ | ^\*[^*\n.!?]{{1,80}}\*$""",
    regex.VERBOSE,
)
NOTES = regex.compile(r"[♪♫♬]+")
SENTENCE_END = regex.compile(r"""(?r)(?:\p{STerm}|[…♪♫♬—]|--)[\p{Pe}\p{Pf}\p{Pi}"']*$""")
TRAILING_DOTS = regex.compile(r"(?r)\s?(?:\.\.\.|…)$")
LEADING_DOTS = regex.compile(r"^(?:\.\.\.|…)\s?")


@dataclass
class SubtitleCue:
    """One entry of a subtitle file: its times and its lines of text, still with their tags."""

    timing: CueTiming
    line_number: int  # of its times
    lines: list[str] = field(default_factory=list)
    speaker: str = ""  # if the format has a field for one


@dataclass(frozen=True)
class CueText:
    """What one speaker says in one cue, or in several that have been joined."""

    text: str
    speaker: str
    timing: CueTiming
    opens_turn: bool = False  # a dash or a label shows that it does not continue what came before


def build_subtitle_manuscript(cues: Sequence[SubtitleCue]) -> Manuscript:
    """Return the words of the cues, which are in the order of their starts, with a warning about silent sound cues."""
    turns = _drop_rolled_lines([_split_by_voice(cue) for cue in cues])
    labels = Counter(label["name"] for turn in turns for label in map(_match_label, turn.text.split("\n")) if label)
    spoken, sounds = [], []
    for turn in chain.from_iterable(_split_at_labels(whole, labels) for whole in turns):
        sounds += [sound[0] for sound in SOUND.finditer(turn.text)]
        text = _tidy_lines(SOUND.sub(" ", turn.text))
        if NOTES.sub("", text).strip():
            spoken.append(replace(turn, text=text))
    blocks = (
        TextBlock(_tidy_lines(NOTES.sub("", one.text)), one.speaker, timing=one.timing)
        for one in _join_sentences(spoken)
    )
    return Manuscript(tuple(blocks), cautions=_sound_warnings(sounds))


def _tidy_lines(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())


def _split_by_voice(cue: SubtitleCue) -> list[CueText]:
    """Return the plain text of each voice that speaks in the cue."""
    unnamed, *named = VOICE_TAG.split(ANNOTATION.sub("", convert_ssml_breaks("\n".join(cue.lines))))
    turns = []
    for speaker, words in zip([cue.speaker, *named[::2]], [unnamed, *named[1::2]], strict=True):
        words = STYLE_TAG.sub("", words).replace(r"\N", "\n").replace(r"\h", " ")  # SSA's line break and hard space
        if text := _tidy_lines(html.unescape(words)):
            turns.append(CueText(text, html.unescape(speaker).strip(), cue.timing))
    return turns


def _drop_rolled_lines(cues: Sequence[list[CueText]]) -> list[CueText]:
    """In rolling captions, each cue begins with the last lines of the one before. Keep each line where it is new."""
    turns = [turn for cue in cues for turn in cue]
    repeats = [0, *(_count_repeated_lines(earlier, later) for earlier, later in pairwise(turns))][: len(turns)]
    rolled = [
        turn
        for turn, count in zip(turns, repeats, strict=True)
        if count and (count <= turn.text.count("\n") or turn.timing.end_s - turn.timing.start_s <= MAX_HOLD_S)
    ]
    if len(rolled) < len(turns) / 3:  # people do repeat themselves, now and then
        return turns
    fresh = (
        replace(turn, text="\n".join(turn.text.split("\n")[count:])) for turn, count in zip(turns, repeats, strict=True)
    )
    return [turn for turn in fresh if turn.text]


def _count_repeated_lines(earlier: CueText, later: CueText) -> int:
    if later.timing.start_s > earlier.timing.end_s + MAX_TOUCHING_GAP_S or later.speaker != earlier.speaker:
        return 0
    old, new = earlier.text.split("\n"), later.text.split("\n")
    return next((count for count in (3, 2, 1) if count <= len(old) and old[-count:] == new[:count]), 0)


def _match_label(line: str) -> regex.Match[str] | None:
    mark = TURN_MARK.match(line)
    return LABEL.match(line, mark.end() if mark else 0)


def _names_a_speaker(label: regex.Match[str], labels: Counter[str]) -> bool:
    """Return whether a label is a name, as in "JOHN:", and not part of the words, as in "WARNING:" or "[MUSIC]"."""
    name, words = label["name"], label.string[label.end() :]
    if is_person(speaker_key(name)) and name.split()[-1][0] == name.split()[-1][0].upper():
        return ":" in label[0] or "：" in label[0] or name.istitle() or " " not in name
    is_bracketed = label[0].startswith("[")
    stands_out = not words.isupper() or labels[name] > 1 or " " not in name  # some captions are all in capitals
    return name.isupper() and stands_out and not is_bracketed and not is_heading(speaker_key(name))


def _split_at_labels(turn: CueText, labels: Counter[str]) -> Iterator[CueText]:
    """Yield a part for each person who speaks in the cue, without their label or dash."""
    part, lines = turn, list[str]()
    for line in turn.text.split("\n"):
        label = _match_label(line)
        label = label if label and _names_a_speaker(label, labels) else None
        if mark := label or TURN_MARK.match(line):
            yield replace(part, text="\n".join(lines))
            part = replace(turn, speaker=label["name"] if label else turn.speaker, opens_turn=True)
            lines = []
        lines.append(line[mark.end() :] if mark else line)
    yield replace(part, text="\n".join(lines))


def _join_sentences(turns: Sequence[CueText]) -> list[CueText]:
    """Join the parts of each sentence that runs across touching cues, so that the voice does not fall at each."""
    is_punctuated = sum(bool(SENTENCE_END.search(turn.text)) for turn in turns) >= len(turns) / 10
    longest_s = MAX_JOINED_S if is_punctuated else MAX_UNPUNCTUATED_S
    joined: list[CueText] = []
    for turn in turns:
        if joined and _continues(joined[-1], turn, is_punctuated):
            ending, *rest = _split_after_first_sentence(turn)
            sentence = _concatenate(joined[-1], ending)
            if sentence.timing.end_s - sentence.timing.start_s <= longest_s and len(sentence.text) <= MAX_JOINED_CHARS:
                joined[-1:] = [sentence, *rest]
                continue
            turn = replace(turn, speaker=joined[-1].speaker)
        joined.append(turn)
    return joined


def _continues(earlier: CueText, later: CueText, is_punctuated: bool) -> bool:
    touches = earlier.timing.start_s < later.timing.start_s <= earlier.timing.end_s + MAX_TOUCHING_GAP_S
    if not touches or later.opens_turn or later.speaker not in ("", earlier.speaker):
        return False
    is_lower_case = LEADING_DOTS.sub("", later.text)[:1].islower()
    last_word = earlier.text.split()[-1]
    if TRAILING_DOTS.search(earlier.text):
        return is_lower_case or bool(LEADING_DOTS.match(later.text))
    if SENTENCE_END.search(earlier.text):
        return last_word.removesuffix(".") in word_list("titles")
    is_uncapitalized = later.text[0].isalpha() and not later.text[0].isupper()
    stops_short = last_word.endswith(",") or (is_punctuated and (last_word.islower() or last_word.isupper()))
    return is_uncapitalized or stops_short


def _split_after_first_sentence(turn: CueText) -> list[CueText]:
    """If the cue ends one sentence and leaves another unfinished, share its time between them by their lengths."""
    first, *others = _sentences(turn.text)
    if not others or SENTENCE_END.search(turn.text):
        return [turn]
    timing = turn.timing
    middle_s = round(timing.start_s + (timing.end_s - timing.start_s) * len(first) / len(turn.text), 3)
    return [
        replace(turn, text=first.strip(), timing=replace(timing, end_s=middle_s)),
        replace(turn, text="".join(others), timing=replace(timing, start_s=middle_s)),
    ]


def _sentences(text: str) -> list[str]:
    splitter = SentenceSplitter(cuts_opening=False)
    return [piece.text for piece in (*splitter.feed(text.replace("\n", " ")), *splitter.flush())]


def _concatenate(earlier: CueText, later: CueText) -> CueText:
    number = f"{earlier.timing.number.partition('–')[0]}–{later.timing.number}"
    timing = CueTiming(number, earlier.timing.start_s, max(earlier.timing.end_s, later.timing.end_s))
    text = f"{TRAILING_DOTS.sub('', earlier.text)}\n{LEADING_DOTS.sub('', later.text)}"
    return replace(earlier, text=text, timing=timing)


def _sound_warnings(sounds: Iterable[str]) -> tuple[str, ...]:
    examples = [shorten(sound, 40) for sound in dict.fromkeys(sounds)]
    named = [*examples[:MAX_SOUNDS_NAMED], "more"] if len(examples) > MAX_SOUNDS_NAMED else examples
    return (f"Descriptions of sounds are not spoken: {join_words(named)}.",) if named else ()
