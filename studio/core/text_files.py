"""Reading users' text files, in whichever encoding they were saved."""

import codecs
from dataclasses import dataclass
from pathlib import Path

import chardet
from chardet import EncodingEra

from studio.core.errors import InputError
from studio.core.formatting import format_size, shorten

MAX_TEXT_BYTES = 1_000_000
DETECTED_ERAS = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO | EncodingEra.LEGACY_MAC | EncodingEra.DOS
# A line or two fits many code pages about equally well, and these are by far the commonest.
ENCODING_WEIGHTS = {"Windows-1252": 2.5, "MacRoman": 2.5}


@dataclass(frozen=True)
class TextFile:
    """The text of a file, with a warning that names its encoding if that had to be guessed."""

    text: str
    warnings: tuple[str, ...] = ()


def read_text_file(
    path: Path, max_bytes: int = MAX_TEXT_BYTES, encoding: str | None = None, name: str = ""
) -> TextFile:
    """Read a text file in the given encoding, or else in the one that its bytes suggest. Messages call it `name`."""
    return decode_text(read_bytes(path, max_bytes), name or str(path), encoding)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} is over the limit of {format_size(max_bytes)}; check the file.")
    return content


def decode_text(content: bytes, name: str, encoding: str | None = None) -> TextFile:
    """Decode the content of a file that messages call `name`."""
    if content.startswith(b"{\\rtf"):
        raise InputError(f"{name} is rich text (RTF); save it as plain text.")
    chosen = encoding or _detect_encoding(content)
    try:
        text = content.decode(chosen).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{name} is not {chosen} text; save it as plain text with the UTF-8 encoding.") from None
    except (LookupError, ValueError):
        raise InputError(f"There is no encoding {shorten(chosen, 40)!r}; give one such as windows-1252.") from None
    if encoding or content.isascii() or codecs.lookup(chosen).name.startswith("utf"):
        return TextFile(text)
    warning = f"{name} was read as {chosen}; if its letters look wrong, name its encoding or save it as UTF-8."
    return TextFile(text, (warning,))


def _detect_encoding(content: bytes) -> str:
    guesses = chardet.detect_all(
        content, ignore_threshold=True, encoding_era=DETECTED_ERAS, max_bytes=len(content) + 1, prefer_superset=True
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * ENCODING_WEIGHTS.get(guess["encoding"] or "", 1))
    return best["encoding"] or "UTF-8"  # control codes make chardet take a text for binary data
