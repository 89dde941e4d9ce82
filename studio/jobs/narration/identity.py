"""Telling which narration a text belongs to. That goes by its words, so a file may be edited, renamed or reused."""

import heapq
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import regex

from studio.core.errors import NewerFormatError
from studio.jobs.narration.fixes import DISTINCTIVE, carried_fixes
from studio.library.checksums import file_stamp
from studio.library.narration import Narration, keyed_blocks
from studio.library.narrations import ASKED, NarrationLibrary
from studio.text.manuscripts.manuscript import Manuscript

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
SAMPLE = 2048  # phrases, from which the overlap of two books is estimated
SAME_TEXT = 0.5  # the share of its phrases that an edited text keeps


@dataclass(frozen=True)
class Candidate:
    version_id: str
    source: str
    voice: str | None
    phrases: frozenset[int]


def continue_narration(narration: Narration, library: NarrationLibrary) -> Narration:
    """Give a request the id and the fixes of the narration that has most of its text, if there is one."""
    phrases, voice = _sample_phrases(narration.manuscript), narration.direction.speech.get("voice")
    candidates = [one for versions in library.narrations().values() if (one := _latest_readable(library, versions))]
    ranks = {}
    for one in candidates:
        of_longer, of_shorter = _shares(phrases, one.phrases)
        # In one file, a chapter may grow into a book. In another file, it is a narration of its own.
        may_share_a_file = one.source == narration.source or not (one.source and narration.source)
        if (of_shorter if may_share_a_file else of_longer) >= SAME_TEXT:
            ranks[one.version_id] = (of_longer, one.source == narration.source, one.voice == voice)
    if ranks and (earlier := library.get(max(ranks, key=ranks.__getitem__))):
        kept = {"id": earlier.id, "redos": earlier.redos, "namesakes": earlier.namesakes}
        return narration.model_copy(update=kept | {"fixes": carried_fixes(earlier, narration)})
    previous = library.latest([one.version_id for one in candidates if one.source == narration.source])
    return _with_surviving_fixes(narration, previous) if previous and previous.fixes else narration


def _with_surviving_fixes(narration: Narration, previous: Narration) -> Narration:
    """A text that was mostly rewritten is a new narration, but a paragraph that it kept keeps its fixes."""
    blocks = keyed_blocks(narration.cast_manuscript())
    fixes = [fix for fix in carried_fixes(previous, narration) if fix.applies]
    own = [fix for fix in fixes if not blocks[fix.block].is_heading and len(blocks[fix.block].text) >= DISTINCTIVE]
    return narration.model_copy(update={"fixes": tuple(own)})


def _latest_readable(library: NarrationLibrary, versions: list[str]) -> Candidate | None:
    for version_id in versions:
        with suppress(OSError, NewerFormatError):
            if candidate := _candidate(library, version_id, *file_stamp(library.folder / version_id / ASKED)):
                return candidate
    return None


@lru_cache(maxsize=256)  # the page asks at every keystroke
def _candidate(library: NarrationLibrary, version_id: str, *_stamp: int) -> Candidate | None:
    if not (narration := library.get(version_id)):
        return None
    voice = narration.direction.speech.get("voice")
    return Candidate(version_id, narration.source, voice, _sample_phrases(narration.manuscript))


def _sample_phrases(manuscript: Manuscript) -> frozenset[int]:
    """Hash every run of three words, and keep the smallest hashes, which are the same sample in any text."""
    words = WORD.findall(" ".join(block.text for block in manuscript.blocks).casefold())
    phrases = (" ".join(words[start : start + 3]) for start in range(max(len(words) - 2, 1)))
    return frozenset(heapq.nsmallest(SAMPLE, {zlib.crc32(phrase.encode()) for phrase in phrases}))


def _shares(ours: frozenset[int], theirs: frozenset[int]) -> tuple[float, float]:
    """Return the share of the longer text, and of the shorter, that both have."""
    limit = min((max(sample) for sample in (ours, theirs) if len(sample) == SAMPLE), default=2**32)
    shorter, longer = sorted(sum(phrase <= limit for phrase in sample) for sample in (ours, theirs))
    return len(ours & theirs) / longer, len(ours & theirs) / max(shorter, 1)
