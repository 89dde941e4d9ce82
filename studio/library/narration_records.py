"""A version of a narration as it is stored: what was asked for, and what came of it."""

import hashlib
import json
from collections import Counter
from typing import Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field

from studio.audio.long_files import ChapterMarker
from studio.core.formatting import shorten
from studio.core.options import MAX_SEED, Options
from studio.documents.loading import ReadAs, assign_speakers
from studio.documents.manuscript import Manuscript, TextBlock
from studio.documents.speakers import speaker_key
from studio.library.sharing import without_references

FORMAT = 2  # of both records; a change needs a migration and a test of it
DEFAULT_RETRIES, MAX_RETRIES = 2, 5
Loudness = Literal["audiobook", "podcast", "broadcast"]
LOUDNESS_TARGETS: dict[Loudness, tuple[float, float]] = {  # LUFS, and the highest true peak in dBTP
    "audiobook": (-19, -4),
    "podcast": (-16, -2.5),
    "broadcast": (-23, -2.5),
}


def digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


class NarrationOptions(Options):
    """Everything about a narration but its words."""

    seed: int = Field(0, ge=0, le=MAX_SEED, description="Another seed gives another reading of every passage.")
    model: str | None = None
    speech: dict[str, Any] = Field({}, description="Options of `speak`, with the narrator's voice.")
    speakers: dict[str, str] = Field({}, description="Each one's saved voice, or a model's id for its own voice.")
    pronunciations: str = Field("", max_length=500_000)
    read_as: ReadAs = Field("auto", description="Whether a name and a colon at a line's start mean a speaker.")
    proof: bool = Field(True, description="Have Whisper check each passage, and say a doubtful one again.")
    retries: int = Field(
        DEFAULT_RETRIES, ge=0, le=MAX_RETRIES, description="How often a doubtful passage is said again."
    )
    loudness: Loudness = Field("audiobook", description="-19, -16 or -23 LUFS.")
    intro: str | None = Field(None, max_length=4096, description="Music that plays first.")
    bed: str | None = Field(None, max_length=4096, description="Music that plays underneath, ducked for the speech.")
    max_speedup: float = Field(1.3, ge=1, le=2, description="How far a subtitle's cue may be sped up to fit its time.")


class VersionedRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


class Fix(BaseModel):
    """Other words in place of a stretch of one block."""

    model_config = ConfigDict(frozen=True)

    id: str
    block: str  # its key, and where in its text `before` starts
    start: int
    before: str
    after: str
    applies: bool = True  # false while the text no longer has those words

    @classmethod
    def of(cls, block: str, start: int, before: str, after: str) -> Self:
        return cls(id=digest(block, start, after)[:8], block=block, start=start, before=before, after=after)


class Rereading(BaseModel):
    """A request for another reading of the same words."""

    model_config = ConfigDict(frozen=True)

    words: str
    count: int


class CastMember(BaseModel):
    """What a speaker's choices came to when the version was started, so that later changes of defaults leave it."""

    model_config = ConfigDict(frozen=True)

    model: str
    voice: str | None = None  # a saved voice's id
    plan: dict[str, str] = {}  # the engine, device and precision, where the user named them


class Narration(VersionedRecord):
    """One version of a narration. All its versions share its `id`."""

    id: str = Field(default_factory=lambda: uuid4().hex)
    version: int = 1
    source: str = ""  # the digest of its file's path; empty for a text from the page
    manuscript: Manuscript
    direction: NarrationOptions
    fixes: tuple[Fix, ...] = ()
    redos: dict[str, Rereading] = {}  # by the digest of the passage's speaker and words
    cast: dict[str, CastMember] = {}  # by the speakers' keys; empty until it is planned
    namesakes: dict[str, str] = {}  # the ids of the voices that speakers got for having their names
    voice_names: dict[str, str] = {}  # by id, to say which one is missing if it is deleted

    @property
    def version_id(self) -> str:
        """The name of its folder."""
        return self.id if self.version == 1 else f"{self.id}-{self.version}"

    @property
    def title(self) -> str:
        return self.manuscript.title or next((shorten(block.text, 60) for block in self.manuscript.blocks), "")

    def cast_manuscript(self) -> Manuscript:
        """Return the manuscript with its speakers told apart, and without the fixes."""
        return assign_speakers(self.manuscript, self.direction.read_as, self.direction.speakers)

    def has_settings_of(self, other: "Narration") -> bool:
        """The cast says which models are used, so naming the default one changes nothing."""
        ours, theirs = (one.direction.model_dump(exclude={"model"}) for one in (self, other))
        if not (shared := self.cast.keys() & other.cast.keys()):
            return self.direction == other.direction
        return ours == theirs and all(self.cast[key] == other.cast[key] for key in shared)

    def asks_the_same_as(self, other: "Narration") -> bool:
        words = (self.manuscript, self.fixes, self.redos)
        return words == (other.manuscript, other.fixes, other.redos) and self.has_settings_of(other)


def blocks_by_key(manuscript: Manuscript) -> dict[str, TextBlock]:
    """Give each block a key: the digest of its speaker and text, a dot, and its number among the blocks like it."""
    seen, blocks = Counter[str](), {}
    for block in manuscript.blocks:
        seen[same := digest(speaker_key(block.speaker), block.text)] += 1
        blocks[f"{same[:12]}.{seen[same]}"] = block
    return blocks


class SpokenPassage(BaseModel):
    """One passage of the finished sound."""

    model_config = ConfigDict(frozen=True)

    written: str
    spoken: str
    speaker: str
    start_s: float
    end_s: float
    block: str  # its key, and where in its text this starts
    offset: int
    faults: tuple[str, ...] = ()
    heard: str | None = None
    is_new: bool = False  # rendered by the run that made this result

    @property
    def is_missing(self) -> bool:
        """The model refused it, or gave only silence."""
        return "silent" in self.faults


class NarrationResult(VersionedRecord):
    version_id: str = Field(default="", exclude=True)  # of the folder that it is in
    audio: str  # the lossless file's name
    seconds: float
    lufs: float
    loudness: Loudness = "audiobook"
    engine: str
    device: str
    precision: str
    passages: tuple[SpokenPassage, ...]
    chapters: tuple[ChapterMarker, ...]
    outline: list[int]
    tags: dict[str, str]
    warnings: list[str]
    timings: dict[str, float]
    has_private_tag: bool = Field(default=False, exclude=True)  # its lossless file has more in its tag than `tags`

    @property
    def rendered(self) -> int:
        return sum(passage.is_new for passage in self.passages)


def exported_tag(model: str, direction: NarrationOptions, speech: dict[str, Any]) -> str:
    """Return the settings for a file's comment tag, with no path, voice, name or transcript.

    `speech` has the narrator's options with their declared types.
    """
    shareable = without_references({"task": "speak", "model": model, "options": speech})["options"]
    options = direction.model_dump(include={"seed", "read_as", "proof", "retries", "loudness", "max_speedup"})
    recipe = {"task": "narrate", "model": model, "options": options | {"speech": shareable}}
    return json.dumps(recipe, separators=(",", ":"))
