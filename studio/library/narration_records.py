"""This module defines the stored records of one version of a narration.

`Narration` is the request, and `NarrationResult` describes the finished audio. Their field names are the keys of the
JSON files, so renaming a field changes the stored format.
"""

import hashlib
import json
from collections import Counter
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field

from studio.audio.long_files import ChapterMarker
from studio.core.formatting import shorten
from studio.core.options import MAX_SEED, Display, Options, Role
from studio.core.tasks import SPEAK
from studio.documents.loading import ReadAs, assign_speakers
from studio.documents.manuscript import Manuscript, TextBlock
from studio.documents.speakers import speaker_key
from studio.library.sharing import without_references

FORMAT = 2  # the version of both records' format; a change needs a migration and a test of it
DEFAULT_RETRIES = 2
MAX_RETRIES = 5
Loudness = Literal["audiobook", "podcast", "broadcast"]
LOUDNESS_TARGETS: dict[Loudness, tuple[float, float]] = {  # LUFS, and the highest true peak in dBTP
    "audiobook": (-19, -4),
    "podcast": (-16, -2.5),
    "broadcast": (-23, -2.5),
}


def digest(*values: object) -> str:
    """Hash the values' `repr`. Digests are stored, so the `repr` of whatever is passed here must never change."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


class NarrationOptions(Options):
    """The settings of a narration: its voices, proof-listening, loudness and music."""

    seed: int = Field(0, ge=0, le=MAX_SEED, description="Another seed gives another reading of every passage.")
    model: str | None = None
    speech: dict[str, Any] = Field({}, description="Options of `speak`, with the narrator's voice.")
    speakers: dict[str, str] = Field({}, description="Each one's saved voice, or a model's id for its own voice.")
    pronunciations: str = Field("", max_length=500_000)
    read_as: ReadAs = Field("auto", description="Whether a name and a colon at a line's start mean a speaker.")
    proof: Annotated[bool, Display("Proof-listen")] = Field(
        True, description="Have Whisper check each passage, and say a doubtful one again."
    )
    retries: int = Field(
        DEFAULT_RETRIES, ge=0, le=MAX_RETRIES, description="How often a doubtful passage is said again."
    )
    loudness: Loudness = Field("audiobook", description="-19, -16 or -23 LUFS.")
    intro: Annotated[str | None, Role.SOURCE] = Field(None, max_length=4096, description="Music that plays first.")
    bed: Annotated[str | None, Role.SOURCE, Display("Music bed")] = Field(
        None, max_length=4096, description="Music that plays underneath, ducked for the speech."
    )
    max_speedup: float = Field(1.3, ge=1, le=2, description="How far a subtitle's cue may be sped up to fit its time.")


class VersionedRecord(BaseModel):
    """The base of a narration's JSON records. Parsing a record as this class reads only its format number."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


class Fix(BaseModel):
    """A correction by the user, which replaces the words `before` with `after` in one block of the text."""

    model_config = ConfigDict(frozen=True)

    id: str
    block: str  # the block's key
    start: int  # the offset of `before` in the block's text
    before: str
    after: str
    applies: bool = True  # false while the text no longer has those words

    @classmethod
    def create(cls, block: str, start: int, before: str, after: str) -> Self:
        return cls(id=digest(block, start, after)[:8], block=block, start=start, before=before, after=after)


class Rereading(BaseModel):
    """The user's request to speak a passage again with the same words and another seed."""

    model_config = ConfigDict(frozen=True)

    words: str
    count: int  # how many times it has been requested


class CastMember(BaseModel):
    """The model, voice and plan that one speaker was given, stored so that later changes of defaults have no effect."""

    model_config = ConfigDict(frozen=True)

    model: str
    voice: str | None = None  # a saved voice's id
    plan: dict[str, str] = {}  # the engine, device and precision, where the user named them


class Narration(VersionedRecord):
    """The request for one version of a narration: its text, settings and fixes. All versions share one `id`."""

    id: str = Field(default_factory=lambda: uuid4().hex)
    version: int = 1
    source: str = ""  # the digest of its file's path; empty for a text from the page
    manuscript: Manuscript
    direction: NarrationOptions  # its settings
    fixes: tuple[Fix, ...] = ()
    redos: dict[str, Rereading] = {}  # keyed by `rereading_key`
    cast: dict[str, CastMember] = {}  # keyed by `speaker_key`; empty until the narration is planned
    namesakes: dict[str, str] = {}  # for each speaker, the id of the saved voice that has the speaker's name
    voice_names: dict[str, str] = {}  # keyed by voice id, so that an error can name a deleted voice

    @property
    def version_id(self) -> str:
        """The id of this version, which is also the name of its folder."""
        return self.id if self.version == 1 else f"{self.id}-{self.version}"

    @property
    def title(self) -> str:
        return self.manuscript.title or next((shorten(block.text, 60) for block in self.manuscript.blocks), "")

    def cast_manuscript(self) -> Manuscript:
        """Return the manuscript with a speaker assigned to each block. Fixes are not applied."""
        return assign_speakers(self.manuscript, self.direction.read_as, self.direction.speakers)

    def has_same_settings(self, other: "Narration") -> bool:
        """Tell whether both have the same settings. Naming the default model counts the same as naming none."""
        shared_speakers = self.cast.keys() & other.cast.keys()
        if not shared_speakers:
            return self.direction == other.direction
        # The cast says which models are used.
        if self.direction.model_dump(exclude={"model"}) != other.direction.model_dump(exclude={"model"}):
            return False
        return all(self.cast[key] == other.cast[key] for key in shared_speakers)

    def is_same_request(self, other: "Narration") -> bool:
        """Tell whether both have the same text, fixes and settings."""
        has_same_words = (self.manuscript, self.fixes, self.redos) == (other.manuscript, other.fixes, other.redos)
        return has_same_words and self.has_same_settings(other)


def rereading_key(speaker: str, spoken: str) -> str:
    """Return the key in `Narration.redos` of the passage that has this speaker and these spoken words."""
    return digest(speaker, spoken)


def blocks_by_key(manuscript: Manuscript) -> dict[str, TextBlock]:
    """Give each block a key: the digest of its speaker and text, a dot, and its number among the blocks like it."""
    occurrences = Counter[str]()
    blocks = {}
    for block in manuscript.blocks:
        content = digest(speaker_key(block.speaker), block.text)
        occurrences[content] += 1
        blocks[f"{content[:12]}.{occurrences[content]}"] = block
    return blocks


class SpokenPassage(BaseModel):
    """One passage of a finished narration, with its time in the audio and any faults that proof-listening found."""

    model_config = ConfigDict(frozen=True)

    written: str
    spoken: str
    speaker: str
    start_s: float
    end_s: float
    block: str  # the key of the block that it comes from
    offset: int  # where it starts in that block's text
    faults: tuple[str, ...] = ()
    heard: str | None = None  # the transcript from proof-listening
    is_new: bool = False  # rendered by the run that made this result

    @property
    def is_missing(self) -> bool:
        """Whether the model refused the passage or produced only silence."""
        return "silent" in self.faults


class NarrationResult(VersionedRecord):
    """The record of a finished version of a narration: its audio file, passages, chapters and measurements."""

    version_id: str = Field(default="", exclude=True)  # taken from the name of its folder
    audio: str  # the lossless file's name
    seconds: float
    lufs: float
    loudness: Loudness = "audiobook"
    engine: str
    device: str
    precision: str
    passages: tuple[SpokenPassage, ...]
    chapters: tuple[ChapterMarker, ...]
    outline: list[int]  # levels for drawing a waveform
    tags: dict[str, str]
    warnings: list[str]
    timings: dict[str, float]
    has_private_tag: bool = Field(default=False, exclude=True)  # its lossless file's tag has more than `tags`

    @property
    def rendered(self) -> int:
        """The number of passages that this run spoke, as opposed to reusing them."""
        return sum(passage.is_new for passage in self.passages)


def exported_comment(model: str, options: NarrationOptions, speech: dict[str, Any]) -> str:
    """Return the settings for a file's comment tag, with no path, voice, name or transcript.

    `speech` has the narrator's options with their declared types.
    """
    shareable = without_references({"task": SPEAK.name, "model": model, "options": speech})["options"]
    public = options.model_dump(include={"seed", "read_as", "proof", "retries", "loudness", "max_speedup"})
    recipe = {"task": "narrate", "model": model, "options": public | {"speech": shareable}}
    return json.dumps(recipe, separators=(",", ":"))
