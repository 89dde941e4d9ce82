"""A manuscript: what is to be narrated, in blocks, whatever file it came from."""

from dataclasses import dataclass

NARRATOR = ""  # the speaker of whatever nobody else says


@dataclass(frozen=True)
class Timing:
    number: str  # as the file has it
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Block:
    """A paragraph, a heading, a speaker's turn or a subtitle's cue."""

    text: str  # as it was written, with any marks for pauses
    speaker: str = NARRATOR
    chapter: str = ""  # the title of the chapter that it opens
    is_heading: bool = False
    timing: Timing | None = None


@dataclass(frozen=True)
class Manuscript:
    blocks: tuple[Block, ...]
    title: str = ""
    author: str = ""
    cautions: tuple[str, ...] = ()

    def speakers(self) -> list[str]:
        """In the order in which they first speak."""
        return list(dict.fromkeys(block.speaker for block in self.blocks))
