"""Turning a user's picture into the cover art of an exported file.

Only the pixels are kept, so a photo's EXIF, GPS position, thumbnail and comments never reach an export.
"""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from studio.core.errors import InputError
from studio.core.formatting import format_size

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
MAX_PICTURE_BYTES = 30_000_000
MAX_PICTURE_PIXELS = 70_000_000
MAX_SIDE_PIXELS = 1600  # a larger picture is scaled down, which keeps it far inside FLAC's 16 MB for a block
JPEG_QUALITY = 92


@dataclass(frozen=True)
class Picture:
    """Cover art as a baseline JPEG in sRGB, which is the kind that the most players show."""

    MIME_TYPE: ClassVar[bytes] = b"image/jpeg"
    BITS_PER_PIXEL: ClassVar[int] = 24

    jpeg: bytes = field(repr=False)
    width: int
    height: int
    file: Path | None = None  # where it was read from, which an export must not replace


def read_picture(path: Path) -> Picture:
    """Read a picture file, or raise `InputError` if it cannot be used."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PICTURE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the picture {path} ({error.strerror}); check the path.") from None
    return decode_picture(content, path.name, path)


def read_prepared_picture(path: Path) -> Picture:
    """Read back a `Picture` whose JPEG was saved, without encoding it again. It raises `OSError` if that is damaged."""
    jpeg = path.read_bytes()
    return Picture(jpeg, *Image.open(io.BytesIO(jpeg), formats=["JPEG"]).size)


def decode_picture(content: bytes, name: str, file: Path | None = None) -> Picture:
    """Convert the content of a picture file, which messages call `name`, or raise `InputError`."""
    if len(content) > MAX_PICTURE_BYTES:
        raise InputError(f"{name} is over the limit of {format_size(MAX_PICTURE_BYTES)}; choose a smaller picture.")
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of damaged EXIF, and of sizes that we refuse
            image = _visible_pixels(content)
    except UnidentifiedImageError:
        raise InputError(f"{name} is not a picture that can be read; choose a JPEG, PNG or WebP file.") from None
    except Image.DecompressionBombError:
        megapixels = MAX_PICTURE_PIXELS // 10**6
        raise InputError(f"{name} is over the limit of {megapixels} megapixels; choose a smaller picture.") from None
    except Exception:  # noqa: BLE001 - each of Pillow's decoders fails in its own way
        raise InputError(f"{name} is damaged or incomplete; choose another picture.") from None
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=JPEG_QUALITY)
    return Picture(jpeg.getvalue(), image.width, image.height, file)


def _visible_pixels(content: bytes) -> Image.Image:
    """Return a new RGB image of what a viewer would show: upright, in sRGB, and on white where it is transparent."""
    image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.width * image.height > MAX_PICTURE_PIXELS:
        raise Image.DecompressionBombError
    image.draft(None, (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))  # a large JPEG is then decoded at a fraction of its size
    ImageOps.exif_transpose(image, in_place=True)
    image = _to_srgba(image)
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS), Image.Resampling.LANCZOS)
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=image)
    return canvas


def _to_srgba(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip 16-bit grey, not scale it
        image = image.convert("I").point(lambda level: level / 257).convert("L")
    rgba = image.convert("RGBA")
    if profile := image.info.get("icc_profile"):
        with suppress(OSError, ImageCms.PyCMSError):  # a viewer ignores a profile that is damaged or does not fit
            colours = image if image.mode in ("CMYK", "L", "RGB") else rgba.convert("RGB")
            srgb = ImageCms.profileToProfile(
                colours, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            assert srgb is not None
            srgb.putalpha(rgba.getchannel("A"))
            return srgb
    return rgba
