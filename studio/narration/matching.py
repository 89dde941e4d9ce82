"""Telling which narration a text belongs to. That goes by its words, so a file may be edited, renamed or reused."""

import heapq
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import regex

from studio.core.errors import NewerFormatError
from studio.documents.manuscript import Manuscript
from studio.library.checksums import file_stamp
from studio.library.narration_records import Narration
from studio.library.narrations import REQUEST_FILE, NarrationLibrary
from studio.narration.fixes import carried_fixes, fixes_of_kept_paragraphs

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
SAMPLE = 2048  # phrases, from which the overlap of two books is estimated
MIN_SAMPLE = 16  # phrases; fewer may occur in any long text by chance
SAME_TEXT = 0.5  # the share of its phrases that an edited text keeps
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Candidate:
    version_id: str
    source: str
    title: str
    voice: str | None
    phrases: frozenset[int]

    @classmethod
    def of(cls, narration: Narration) -> Self:
        manuscript, voice = narration.manuscript, narration.direction.speech.get("voice")
        return cls(narration.version_id, narration.source, manuscript.title, voice, _sample_phrases(manuscript))


def continue_narration(narration: Narration, library: NarrationLibrary) -> Narration:
    """Give a request the id and the fixes of the narration that has most of its text, if there is one."""
    new = Candidate.of(narration)
    candidates = [
        one for versions in library.versions_by_narration().values() if (one := _latest_readable(library, versions))
    ]
    shares = {one.version_id: _shares(new.phrases, one.phrases) for one in candidates}

    def rank(one: Candidate) -> tuple[bool, bool, float, bool]:
        """The very same words come first, then the same file."""
        share = min(shares[one.version_id])
        return share == 1, bool(new.source) and one.source == new.source, share, one.voice == new.voice

    ranked = sorted(candidates, key=rank, reverse=True)
    if earlier := library.latest([one.version_id for one in ranked if _continues(new, one, *shares[one.version_id])]):
        kept = {"id": earlier.id, "redos": earlier.redos, "namesakes": earlier.namesakes}
        return narration.model_copy(update=kept | {"fixes": carried_fixes(earlier, narration)})
    # An excerpt, a copy or a rewrite is a new narration, but a paragraph that it kept keeps its fixes.
    related = [one for one in ranked if max(shares[one.version_id]) >= SAME_TEXT]
    related += [one for one in candidates if one.source == new.source]
    previous = library.latest([one.version_id for one in related])
    return narration.model_copy(update={"fixes": fixes_of_kept_paragraphs(previous, narration) if previous else ()})


def _continues(new: Candidate, earlier: Candidate, of_new: float, of_earlier: float) -> bool:
    """Tell whether a text is a version of an earlier one, from the share of each that both have."""
    # Two episodes with their own files or titles may have much of their wording in common.
    names = [(new.source, earlier.source), (new.title, earlier.title)]
    if any(ours and theirs and ours != theirs for ours, theirs in names):
        return min(of_new, of_earlier) >= NEARLY_ALL
    has_grown = of_earlier >= NEARLY_ALL and len(earlier.phrases) >= MIN_SAMPLE
    return has_grown or min(of_new, of_earlier) >= SAME_TEXT


def _latest_readable(library: NarrationLibrary, versions: list[str]) -> Candidate | None:
    for version_id in versions:
        with suppress(OSError, NewerFormatError):
            if candidate := _candidate(library, version_id, *file_stamp(library.folder / version_id / REQUEST_FILE)):
                return candidate
    return None


@lru_cache(maxsize=256)  # the page asks at every keystroke
def _candidate(library: NarrationLibrary, version_id: str, *_stamp: int) -> Candidate | None:
    return Candidate.of(narration) if (narration := library.get(version_id)) else None


def _sample_phrases(manuscript: Manuscript) -> frozenset[int]:
    """Hash every run of three words, and keep the smallest hashes, which are the same sample in any text."""
    words = WORD.findall(" ".join(block.text for block in manuscript.blocks).casefold())
    phrases = (" ".join(words[start : start + 3]) for start in range(max(len(words) - 2, 1)))
    return frozenset(heapq.nsmallest(SAMPLE, {zlib.crc32(phrase.encode()) for phrase in phrases}))


def _shares(ours: frozenset[int], theirs: frozenset[int]) -> tuple[float, float]:
    """Return the share of our phrases, and of theirs, that both have."""
    cuts = [max(sample) for sample in (ours, theirs) if len(sample) == SAMPLE]
    limit, least = (min(cuts), MIN_SAMPLE) if cuts else (2**32, 1)
    our_count, their_count = (max(sum(phrase <= limit for phrase in sample), least) for sample in (ours, theirs))
    return len(ours & theirs) / our_count, len(ours & theirs) / their_count
