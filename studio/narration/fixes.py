"""Making, applying and undoing fixes, and carrying them over to an edited text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

import regex

from studio.core.errors import InputError
from studio.core.formatting import replace_surrogates, shorten
from studio.documents.manuscript import TextBlock
from studio.documents.pauses import PAUSE, split_at_pauses
from studio.library.narration_records import Fix, Narration, Rereading, SpokenPassage, blocks_by_key, digest

MAX_FIX = 20_000
SAME_PARAGRAPH = 0.5  # the share of its words that an edited paragraph keeps
DISTINCTIVE = 15  # characters; shorter words, such as "Yes.", say little about which paragraph they are in


@dataclass(frozen=True)
class ListedFix:
    id: str
    before: str
    after: str | None  # none for another reading of the same words
    applies: bool = True


def list_fixes(narration: Narration) -> list[ListedFix]:
    changes = [ListedFix(fix.id, fix.before, fix.after, fix.applies) for fix in narration.fixes]
    return changes + [ListedFix(key[:8], redo.words, None) for key, redo in narration.redos.items()]


def without_fixes(narration: Narration, fix_ids: Iterable[str]) -> Narration:
    unwanted = set(fix_ids)
    if unknown := sorted(unwanted - {fix.id for fix in list_fixes(narration)}):
        raise InputError(
            f"That narration has no fix {shorten(unknown[0], 40)!r}; list them with: tonewright narrations fixes ID.",
            "That fix has been undone already.",
        )
    fixes = tuple(fix for fix in narration.fixes if fix.id not in unwanted)
    redos = {key: redo for key, redo in narration.redos.items() if key[:8] not in unwanted}
    return narration.model_copy(update={"fixes": fixes, "redos": redos})


def with_fix(narration: Narration, passage: SpokenPassage, text: str) -> Narration:
    """Put other words in a passage's place. The same words ask for another reading of them."""
    if len(text) > MAX_FIX:
        raise InputError(f"A fix may have up to {MAX_FIX:,} characters; change the text itself instead.")
    list(split_at_pauses(text))  # a bad pause is refused now, before it is stored
    old, text = passage.written.strip(), replace_surrogates(text.strip())
    if text.split() == old.split():
        earlier = narration.redos.get(key := digest(passage.speaker, passage.spoken))
        redo = Rereading(words=old, count=earlier.count + 1 if earlier else 1)
        return narration.model_copy(update={"redos": narration.redos | {key: redo}})
    block = blocks_by_key(narration.cast_manuscript()).get(passage.block, TextBlock(""))
    own = _fixes_of(passage.block, narration.fixes)
    # A fix that is not in this passage's version may have moved it.
    found = regex.finditer(regex.escape(old.replace("\n", " ")), _fixed_text(block.text, own).replace("\n", " "))
    if not (place := min(found, key=lambda match: abs(match.start() - passage.offset), default=None)):
        raise InputError("That passage has been changed since; fix it in the narration's latest version.")
    fix, merged = _merge(passage.block, block.text, own, place.span(), text)
    fixes = [other for other in narration.fixes if other not in merged and other.id != fix.id]
    return narration.model_copy(update={"fixes": (*fixes, *([fix] if fix.before != fix.after else []))})


def apply_fixes(blocks: Mapping[str, TextBlock], fixes: Iterable[Fix]) -> dict[str, TextBlock]:
    """Apply the fixes to the blocks' words, and to the titles of the chapters that they head."""
    fixed, fixes = dict(blocks), list(fixes)
    for key in {fix.block for fix in fixes} & blocks.keys():
        block, own = blocks[key], _fixes_of(key, fixes)
        fixed[key] = replace(block, text=_fixed_text(block.text, own))
    opening = ""  # the block that opens the chapter, for as long as only headings have followed it
    for key, block in blocks.items():
        opening = key if block.chapter else opening if block.is_heading else ""
        if opening and fixed[key].text != block.text:
            title = fixed_title(fixed[opening].chapter, block, _fixes_of(key, fixes))
            fixed[opening] = replace(fixed[opening], chapter=title)
    return fixed


def fixed_title(title: str, block: TextBlock, fixes: Iterable[Fix]) -> str:
    """Apply a heading's fixes to a title that has its words. A heading that was emptied leaves the title as it is."""
    if not (block.is_heading or block.text.casefold().split() == title.casefold().split()):
        return title
    changed = title
    for fix in fixes:
        pattern = rf"(?i)(?<!\w){_any_spacing(fix.before)}(?!\w)"
        if fix.after.strip() and (found := regex.search(pattern, changed)):
            changed = changed[: found.start()] + PAUSE.sub(" ", fix.after) + changed[found.end() :]
    return " ".join(changed.split()) or title


def title_of(narration: Narration, blocks: Mapping[str, TextBlock]) -> str:
    """Return the manuscript's title, with any fix to the heading that gave it."""
    title = narration.manuscript.title
    for key, block in blocks.items():
        if block.is_heading and block.text.casefold().split() == title.casefold().split():
            return fixed_title(title, block, _fixes_of(key, narration.fixes))
    return title


def carried_fixes(earlier: Narration, narration: Narration) -> tuple[Fix, ...]:
    """Move each of the earlier fixes to where its words now stand. One whose words are gone stops applying."""
    if not earlier.fixes:
        return ()
    old, new = (blocks_by_key(one.cast_manuscript()) for one in (earlier, narration))
    if list(old) == list(new):
        return earlier.fixes
    alignment, placed = _Alignment(old, new), dict[str, Fix]()
    for fix in sorted(earlier.fixes, key=lambda fix: not fix.applies):
        free = (one for one in alignment.places(fix) if not any(_overlap(one, other) for other in placed.values()))
        placed[fix.id] = next(free, fix.model_copy(update={"applies": False}))
    return tuple(placed[fix.id] for fix in earlier.fixes)


def fixes_of_kept_paragraphs(other: Narration, narration: Narration) -> tuple[Fix, ...]:
    """Return another narration's fixes to the paragraphs that this one has too. A sentence in common is not enough."""
    if not (origins := {fix.id: fix.block for fix in other.fixes if fix.applies}):
        return ()
    old, new = (blocks_by_key(one.cast_manuscript()) for one in (other, narration))

    def is_kept(fix: Fix) -> bool:
        if not (fix.applies and (origin := old.get(origins.get(fix.id, "")))):
            return False
        block = new[fix.block]
        is_distinctive = not block.is_heading and len(block.text) >= DISTINCTIVE
        return is_distinctive and _likeness(origin.text, block.text) >= SAME_PARAGRAPH

    return tuple(filter(is_kept, carried_fixes(other, narration)))


class _Alignment:
    """Which blocks of an edited text are which of the text before."""

    def __init__(self, old: Mapping[str, TextBlock], new: Mapping[str, TextBlock]) -> None:
        self._old = old
        self._unchanged: dict[str, str] = {}
        self._replaced_by: dict[str, list[str]] = {}
        old_keys, new_keys = list(old), list(new)
        matcher = SequenceMatcher(None, list(map(_content, old)), list(map(_content, new)))
        for change, first, last, new_first, new_last in matcher.get_opcodes():
            if change == "equal":
                self._unchanged.update(zip(old_keys[first:last], new_keys[new_first:new_last], strict=True))
            else:
                self._replaced_by.update(dict.fromkeys(old_keys[first:last], new_keys[new_first:new_last]))
        matched = set(self._unchanged.values())
        self._unmatched = [key for key in new if key not in matched]
        old_contents = set(map(_content, old))
        self._edited = {key: new[key].text for key in self._unmatched if _content(key) not in old_contents}

    def places(self, fix: Fix) -> Iterator[Fix]:
        """Yield the fix at each place where it may belong, the likeliest first."""
        if not fix.before:
            return
        if fix.applies and fix.block in self._unchanged:
            yield fix.model_copy(update={"block": self._unchanged[fix.block]})
            return
        content = _content(fix.block)
        moved = [key for key in self._unmatched if key.startswith(content)]
        for key in sorted(moved, key=lambda key: key != fix.block):
            yield fix.model_copy(update={"block": key, "applies": True})
        if fix.applies and fix.block in self._old:
            yield from self._in_edited_blocks(fix, self._old[fix.block].text)

    def _in_edited_blocks(self, fix: Fix, old_text: str) -> Iterator[Fix]:
        # The words must still be a passage of their own, and not have become part of a longer one.
        ending = r"(?!\h?[\w,.!?])" if fix.before[-1].isalnum() else ""
        pattern, ranked = regex.compile(rf"(?<!\w\h?){_any_spacing(fix.before)}{ending}"), []
        lead, rest = old_text[: fix.start][::-1], old_text[fix.start + len(fix.before) :]
        longest_word = max(fix.before.split(), key=len, default="")  # far quicker to look for than the pattern
        for key, text in self._edited.items():
            if longest_word not in text or not (matches := list(pattern.finditer(text))):
                continue
            likeness = _likeness(old_text, text)
            is_in_its_place = key in self._replaced_by[fix.block] and len(fix.before) >= DISTINCTIVE
            for match in matches if likeness >= SAME_PARAGRAPH or is_in_its_place else ():
                context = _shared_length(lead, text[: match.start()][::-1])
                context += _shared_length(rest, text[match.end() :])
                ranked.append((likeness, context, {"block": key, "start": match.start(), "before": match[0]}))
        for *_, place in sorted(ranked, key=lambda entry: entry[:2], reverse=True):
            yield fix.model_copy(update=place)


def _content(key: str) -> str:
    return key.partition(".")[0]


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.split(), other.split()).ratio()


def _shared_length(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def _any_spacing(words: str) -> str:
    return r"\s+".join(map(regex.escape, words.split()))


def _overlap(one: Fix, other: Fix) -> bool:
    is_apart = one.start >= other.start + len(other.before) or other.start >= one.start + len(one.before)
    return other.applies and one.block == other.block and not is_apart


def _fixes_of(key: str, fixes: Iterable[Fix]) -> list[Fix]:
    return sorted((fix for fix in fixes if fix.applies and fix.block == key), key=lambda fix: fix.start)


def _fixed_text(text: str, fixes: list[Fix]) -> str:
    for fix in reversed(fixes):
        text = text[: fix.start] + fix.after + text[fix.start + len(fix.before) :]
    return text


def _merge(key: str, original: str, fixes: list[Fix], span: tuple[int, int], words: str) -> tuple[Fix, list[Fix]]:
    """Turn a change to a span of the fixed text into a fix of the original. Also return the fixes that it absorbs."""
    (start, end), (first, last) = span, span
    merged, growth, growth_before = [], 0, 0
    for fix in fixes:
        fix_start, fix_end = fix.start + growth, fix.start + growth + len(fix.after)
        growth += len(fix.after) - len(fix.before)
        if fix_end <= start:
            growth_before = growth
        elif fix_start < end:
            merged.append(fix)
            first, last = min(first, fix_start), max(last, fix_end)
    length = last - first - sum(len(fix.after) - len(fix.before) for fix in merged)
    text, place = _fixed_text(original, fixes), first - growth_before
    return Fix.create(key, place, original[place : place + length], text[first:start] + words + text[end:last]), merged
