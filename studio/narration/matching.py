"""This module finds the earlier narration that a text is a version of.

Texts are compared by their words, so a file may be edited, renamed, or reused for another story.
"""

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
from studio.library.narration_folder import REQUEST_FILE
from studio.library.narration_records import Narration
from studio.library.narrations import NarrationLibrary
from studio.narration.fixes import carry_over_fixes, fixes_of_kept_paragraphs

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
MAX_SAMPLE_PHRASES = 2048  # the overlap of two books is estimated from this many phrases
MIN_SAMPLE_PHRASES = 16  # fewer may occur in any long text by chance
SAME_TEXT_SHARE = 0.5  # an edited text keeps at least this share of its phrases
NEARLY_ALL_SHARE = 0.9


@dataclass(frozen=True)
class TextFingerprint:
    """The little that is needed to compare a narration with another: its names, and a sample of its phrases' hashes."""

    version_id: str
    source: str
    title: str
    voice: str | None
    phrases: frozenset[int]

    @classmethod
    def of(cls, narration: Narration) -> Self:
        manuscript = narration.manuscript
        voice = narration.direction.speech.get("voice")
        return cls(narration.version_id, narration.source, manuscript.title, voice, _sample_phrases(manuscript))


def continue_narration(narration: Narration, library: NarrationLibrary) -> Narration:
    """Give a request the id and the fixes of the narration that has most of its text, if there is one."""
    new = TextFingerprint.of(narration)
    latest_versions = (_fingerprint_latest(library, ids) for ids in library.versions_by_narration().values())
    candidates = [candidate for candidate in latest_versions if candidate]
    shares = {one.version_id: _shared_fractions(new.phrases, one.phrases) for one in candidates}

    def rank(candidate: TextFingerprint) -> tuple[bool, bool, float, bool]:
        """Prefer identical words, then the same file, then the most words in common, then the same voice."""
        share = min(shares[candidate.version_id])
        return share == 1, bool(new.source) and candidate.source == new.source, share, candidate.voice == new.voice

    ranked = sorted(candidates, key=rank, reverse=True)
    matches = [one.version_id for one in ranked if _is_version_of(new, one, *shares[one.version_id])]
    if earlier := library.latest(matches):
        inherited = {"id": earlier.id, "redos": earlier.redos, "namesakes": earlier.namesakes}
        return narration.model_copy(update=inherited | {"fixes": carry_over_fixes(earlier, narration)})

    # An excerpt, a copy or a rewrite is a new narration, but a paragraph that it kept keeps its fixes.
    related = [one.version_id for one in ranked if max(shares[one.version_id]) >= SAME_TEXT_SHARE]
    related += [one.version_id for one in candidates if one.source == new.source]
    previous = library.latest(related)
    return narration.model_copy(update={"fixes": fixes_of_kept_paragraphs(previous, narration) if previous else ()})


def _is_version_of(new: TextFingerprint, earlier: TextFingerprint, new_share: float, earlier_share: float) -> bool:
    """Tell whether a text is a version of an earlier one, given the share of each one's phrases that both have."""
    # Two episodes with their own files or titles may have much of their wording in common.
    names = [(new.source, earlier.source), (new.title, earlier.title)]
    if any(ours and theirs and ours != theirs for ours, theirs in names):
        return min(new_share, earlier_share) >= NEARLY_ALL_SHARE
    has_grown = earlier_share >= NEARLY_ALL_SHARE and len(earlier.phrases) >= MIN_SAMPLE_PHRASES
    return has_grown or min(new_share, earlier_share) >= SAME_TEXT_SHARE


def _fingerprint_latest(library: NarrationLibrary, version_ids: list[str]) -> TextFingerprint | None:
    """Return the fingerprint of the first of these versions that can be read."""
    for version_id in version_ids:
        with suppress(OSError, NewerFormatError):
            stamp = file_stamp(library.folder / version_id / REQUEST_FILE)
            if fingerprint := _read_fingerprint(library, version_id, *stamp):
                return fingerprint
    return None


@lru_cache(maxsize=256)  # the web UI asks at every keystroke
def _read_fingerprint(library: NarrationLibrary, version_id: str, *_stamp: int) -> TextFingerprint | None:
    narration = library.get(version_id)
    return TextFingerprint.of(narration) if narration else None


def _sample_phrases(manuscript: Manuscript) -> frozenset[int]:
    """Hash every run of three words and keep the smallest hashes (MinHash), so that all texts are sampled alike."""
    words = WORD.findall(" ".join(block.text for block in manuscript.blocks).casefold())
    runs = zip(words, words[1:], words[2:], strict=False) if len(words) > 2 else [words]
    hashes = set(map(zlib.crc32, map(str.encode, map(" ".join, runs))))
    return frozenset(heapq.nsmallest(MAX_SAMPLE_PHRASES, hashes))


def _shared_fractions(ours: frozenset[int], theirs: frozenset[int]) -> tuple[float, float]:
    """Return the share of our phrases, and the share of theirs, that both texts have."""
    # A full sample says nothing about hashes above its largest, so only those below that are counted.
    cutoffs = [max(sample) for sample in (ours, theirs) if len(sample) == MAX_SAMPLE_PHRASES]
    cutoff = min(cutoffs, default=2**32)
    min_count = MIN_SAMPLE_PHRASES if cutoffs else 1

    def shared_fraction(sample: frozenset[int]) -> float:
        return len(ours & theirs) / max(sum(phrase <= cutoff for phrase in sample), min_count)

    return shared_fraction(ours), shared_fraction(theirs)
