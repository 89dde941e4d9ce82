"""This module adds, applies and undoes fixes, and carries them over to an edited text.

A fix is the user's correction to one passage. It is stored as a replacement within one block of the manuscript, so the
manuscript itself never changes.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

import regex

from studio.core.errors import InputError
from studio.core.formatting import replace_surrogates, shorten
from studio.documents.manuscript import TextBlock
from studio.library.narration_records import Fix, Narration, Rereading, SpokenPassage, blocks_by_key, rereading_key
from studio.text.pauses import PAUSE, split_at_pauses

MAX_FIX_CHARS = 20_000
SAME_PARAGRAPH_SHARE = 0.5  # an edited paragraph keeps at least this share of its words
MIN_DISTINCTIVE_CHARS = 15  # shorter text, such as "Yes.", says little about which paragraph it is in


@dataclass(frozen=True)
class ListedFix:
    """A fix or a request for another reading, as the user sees it in a narration's list of fixes."""

    id: str
    before: str
    after: str | None  # None for another reading of the same words
    applies: bool = True


def list_fixes(narration: Narration) -> list[ListedFix]:
    changes = [ListedFix(fix.id, fix.before, fix.after, fix.applies) for fix in narration.fixes]
    return changes + [ListedFix(key[:8], rereading.words, None) for key, rereading in narration.redos.items()]


def remove_fixes(narration: Narration, fix_ids: Iterable[str]) -> Narration:
    """Return the narration without these fixes. The ids are those that `list_fixes` gives."""
    unwanted = set(fix_ids)
    if unknown := sorted(unwanted - {fix.id for fix in list_fixes(narration)}):
        raise InputError(
            f"That narration has no fix {shorten(unknown[0], 40)!r}; list them with: tonewright narrations fixes ID.",
            "That fix has been undone already.",
        )
    fixes = tuple(fix for fix in narration.fixes if fix.id not in unwanted)
    rereadings = {key: rereading for key, rereading in narration.redos.items() if key[:8] not in unwanted}
    return narration.model_copy(update={"fixes": fixes, "redos": rereadings})


def add_fix(narration: Narration, passage: SpokenPassage, text: str) -> Narration:
    """Return the narration with other words in a passage's place. The same words ask for another reading of them."""
    if len(text) > MAX_FIX_CHARS:
        raise InputError(f"A fix may have up to {MAX_FIX_CHARS:,} characters; change the text itself instead.")
    list(split_at_pauses(text))  # refuses a bad pause mark before it is stored
    old_text = passage.written.strip()
    new_text = replace_surrogates(text.strip())
    if new_text.split() == old_text.split():
        return _add_rereading(narration, passage)

    block = blocks_by_key(narration.cast_manuscript()).get(passage.block, TextBlock(""))
    block_fixes = _fixes_in_block(passage.block, narration.fixes)
    span = _find_nearest(old_text, _apply_to_text(block.text, block_fixes), passage.offset)
    fix, absorbed = _merge_fix(passage.block, block.text, block_fixes, span, new_text)
    fixes = [other for other in narration.fixes if other not in absorbed and other.id != fix.id]
    if fix.before != fix.after:
        fixes.append(fix)
    return narration.model_copy(update={"fixes": tuple(fixes)})


def apply_fixes(blocks: Mapping[str, TextBlock], fixes: Iterable[Fix]) -> dict[str, TextBlock]:
    """Apply the fixes to the blocks' text. A fix to a heading also changes the title of its chapter."""
    fixes = list(fixes)
    fixed = dict(blocks)
    for key in {fix.block for fix in fixes} & blocks.keys():
        fixed[key] = replace(blocks[key], text=_apply_to_text(blocks[key].text, _fixes_in_block(key, fixes)))

    chapter_key = ""  # the block that opens the chapter, for as long as only headings have followed it
    for key, block in blocks.items():
        if block.chapter:
            chapter_key = key
        elif not block.is_heading:
            chapter_key = ""
        if chapter_key and fixed[key].text != block.text:
            title = _apply_to_title(fixed[chapter_key].chapter, block, _fixes_in_block(key, fixes))
            fixed[chapter_key] = replace(fixed[chapter_key], chapter=title)
    return fixed


def fixed_manuscript_title(narration: Narration, blocks: Mapping[str, TextBlock]) -> str:
    """Return the manuscript's title, with any fix to the heading that it was taken from."""
    title = narration.manuscript.title
    for key, block in blocks.items():
        if block.is_heading and _has_same_words(block.text, title):
            return _apply_to_title(title, block, _fixes_in_block(key, narration.fixes))
    return title


def carry_over_fixes(earlier: Narration, narration: Narration) -> tuple[Fix, ...]:
    """Move each earlier fix to where its words are in the new text. A fix whose words are gone stops applying."""
    if not earlier.fixes:
        return ()
    old_blocks = blocks_by_key(earlier.cast_manuscript())
    new_blocks = blocks_by_key(narration.cast_manuscript())
    if list(old_blocks) == list(new_blocks):
        return earlier.fixes
    alignment = _BlockAlignment(old_blocks, new_blocks)
    placed: dict[str, Fix] = {}
    for fix in sorted(earlier.fixes, key=lambda fix: not fix.applies):
        for candidate in alignment.candidates(fix):
            if not any(_overlaps(candidate, other) for other in placed.values()):
                placed[fix.id] = candidate
                break
        else:
            placed[fix.id] = fix.model_copy(update={"applies": False})
    return tuple(placed[fix.id] for fix in earlier.fixes)


def fixes_of_kept_paragraphs(other: Narration, narration: Narration) -> tuple[Fix, ...]:
    """Return another narration's fixes to the paragraphs that this one has too. A sentence in common is not enough."""
    old_keys = {fix.id: fix.block for fix in other.fixes if fix.applies}
    if not old_keys:
        return ()
    old_blocks = blocks_by_key(other.cast_manuscript())
    new_blocks = blocks_by_key(narration.cast_manuscript())

    def is_kept(fix: Fix) -> bool:
        old_block = old_blocks.get(old_keys.get(fix.id, ""))
        if not (fix.applies and old_block):
            return False
        block = new_blocks[fix.block]
        is_distinctive = not block.is_heading and len(block.text) >= MIN_DISTINCTIVE_CHARS
        return is_distinctive and _similarity(old_block.text, block.text) >= SAME_PARAGRAPH_SHARE

    return tuple(filter(is_kept, carry_over_fixes(other, narration)))


class _BlockAlignment:
    """Matches the blocks of an edited text to those of the text before, to find where each fix belongs."""

    def __init__(self, old: Mapping[str, TextBlock], new: Mapping[str, TextBlock]) -> None:
        self._old = old
        self._unchanged: dict[str, str] = {}  # from old keys to new ones
        self._replaced_by: dict[str, list[str]] = {}  # from the keys of changed blocks to those in their place
        old_keys, new_keys = list(old), list(new)
        matcher = SequenceMatcher(None, list(map(_content_digest, old)), list(map(_content_digest, new)))
        for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            old_run, new_run = old_keys[old_start:old_end], new_keys[new_start:new_end]
            if change == "equal":
                self._unchanged.update(zip(old_run, new_run, strict=True))
            else:
                self._replaced_by.update(dict.fromkeys(old_run, new_run))
        matched = set(self._unchanged.values())
        self._unmatched = [key for key in new if key not in matched]
        old_digests = set(map(_content_digest, old))
        self._edited = {key: new[key].text for key in self._unmatched if _content_digest(key) not in old_digests}

    def candidates(self, fix: Fix) -> Iterator[Fix]:
        """Yield the fix at each place in the new text where it may belong, the likeliest first."""
        if not fix.before:
            return
        if fix.applies and fix.block in self._unchanged:
            yield fix.model_copy(update={"block": self._unchanged[fix.block]})
            return
        moved = [key for key in self._unmatched if key.startswith(_content_digest(fix.block))]
        for key in sorted(moved, key=lambda key: key != fix.block):
            yield fix.model_copy(update={"block": key, "applies": True})
        if fix.applies and fix.block in self._old:
            yield from self._candidates_in_edited_blocks(fix, self._old[fix.block].text)

    def _candidates_in_edited_blocks(self, fix: Fix, old_text: str) -> Iterator[Fix]:
        """Rank the fix's words in edited blocks by the blocks' similarity, then by the matching text around them."""
        # The words must still be a passage of their own, and not have become part of a longer one.
        ending = r"(?!\h?[\w,.!?])" if fix.before[-1].isalnum() else ""
        pattern = regex.compile(rf"(?<!\w\h?){_pattern_for_words(fix.before)}{ending}")
        longest_word = max(fix.before.split(), key=len, default="")  # far quicker to look for than the pattern
        reversed_before = old_text[: fix.start][::-1]
        after = old_text[fix.start + len(fix.before) :]
        ranked = []
        for key, text in self._edited.items():
            if longest_word not in text or not (matches := list(pattern.finditer(text))):
                continue
            similarity = _similarity(old_text, text)
            is_in_its_place = key in self._replaced_by[fix.block] and len(fix.before) >= MIN_DISTINCTIVE_CHARS
            if similarity < SAME_PARAGRAPH_SHARE and not is_in_its_place:
                continue
            for match in matches:
                context = _common_prefix_length(reversed_before, text[: match.start()][::-1])
                context += _common_prefix_length(after, text[match.end() :])
                ranked.append((similarity, context, {"block": key, "start": match.start(), "before": match[0]}))
        for *_, place in sorted(ranked, key=lambda entry: entry[:2], reverse=True):
            yield fix.model_copy(update=place)


def _add_rereading(narration: Narration, passage: SpokenPassage) -> Narration:
    key = rereading_key(passage.speaker, passage.spoken)
    earlier = narration.redos.get(key)
    rereading = Rereading(words=passage.written.strip(), count=earlier.count + 1 if earlier else 1)
    return narration.model_copy(update={"redos": narration.redos | {key: rereading}})


def _find_nearest(words: str, text: str, offset: int) -> tuple[int, int]:
    """Return the span of the words nearest to `offset`. A fix from a later version may have moved them."""
    matches = regex.finditer(regex.escape(words.replace("\n", " ")), text.replace("\n", " "))
    nearest = min(matches, key=lambda match: abs(match.start() - offset), default=None)
    if not nearest:
        raise InputError("That passage has been changed since; fix it in the narration's latest version.")
    return nearest.span()


def _merge_fix(key: str, original: str, fixes: list[Fix], span: tuple[int, int], words: str) -> tuple[Fix, list[Fix]]:
    """Turn a change to a span of the fixed text into a fix of the original. Also return the fixes that it absorbs."""
    start, end = span
    merged_start, merged_end = span  # grows to cover every fix that the span touches
    absorbed = []
    shift = 0  # how far the fixes so far have moved the text that follows them
    shift_at_start = 0
    for fix in fixes:
        fix_start = fix.start + shift
        fix_end = fix_start + len(fix.after)
        shift += len(fix.after) - len(fix.before)
        if fix_end <= start:
            shift_at_start = shift
        elif fix_start < end:
            absorbed.append(fix)
            merged_start = min(merged_start, fix_start)
            merged_end = max(merged_end, fix_end)

    original_start = merged_start - shift_at_start
    original_length = merged_end - merged_start - sum(len(fix.after) - len(fix.before) for fix in absorbed)
    before = original[original_start : original_start + original_length]
    fixed = _apply_to_text(original, fixes)
    after = fixed[merged_start:start] + words + fixed[end:merged_end]
    return Fix.create(key, original_start, before, after), absorbed


def _fixes_in_block(key: str, fixes: Iterable[Fix]) -> list[Fix]:
    return sorted((fix for fix in fixes if fix.applies and fix.block == key), key=lambda fix: fix.start)


def _apply_to_text(text: str, fixes: list[Fix]) -> str:
    for fix in reversed(fixes):
        text = text[: fix.start] + fix.after + text[fix.start + len(fix.before) :]
    return text


def _apply_to_title(title: str, block: TextBlock, fixes: Iterable[Fix]) -> str:
    """Apply a heading's fixes to a title that has its words. A heading that was emptied leaves the title as it is."""
    if not (block.is_heading or _has_same_words(block.text, title)):
        return title
    changed = title
    for fix in fixes:
        pattern = rf"(?i)(?<!\w){_pattern_for_words(fix.before)}(?!\w)"
        if fix.after.strip() and (found := regex.search(pattern, changed)):
            changed = changed[: found.start()] + PAUSE.sub(" ", fix.after) + changed[found.end() :]
    return " ".join(changed.split()) or title


def _overlaps(fix: Fix, other: Fix) -> bool:
    is_apart = fix.start >= other.start + len(other.before) or other.start >= fix.start + len(fix.before)
    return other.applies and fix.block == other.block and not is_apart


def _content_digest(block_key: str) -> str:
    return block_key.partition(".")[0]


def _has_same_words(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def _similarity(one: str, other: str) -> float:
    return SequenceMatcher(None, one.split(), other.split()).ratio()


def _common_prefix_length(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def _pattern_for_words(words: str) -> str:
    """Return a regular expression that matches the words with any white space between them."""
    return r"\s+".join(map(regex.escape, words.split()))
