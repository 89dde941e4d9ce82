"""These tests turn the pictures that people have into cover art, and refuse those that cannot be used."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from studio.audio.pictures import FORMATS, MAX_PICTURE_BYTES, MAX_SIDE_PIXELS, decode_picture, read_picture
from studio.core.errors import InputError
from tests.support.helpers import is_one_sentence

RED = (200, 30, 30)


def file_of(image, kind, **settings):
    image.save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def cover_of(content):
    picture = decode_picture(content, "photo")
    image = Image.open(io.BytesIO(picture.jpeg))
    assert (image.format, image.mode, image.size) == ("JPEG", "RGB", (picture.width, picture.height))
    return image


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_keeps_its_colour_and_none_of_its_metadata(kind):
    exif = Image.Exif()
    exif[0x010F] = "Secret camera"
    exif.get_ifd(0x8825)[0x001B] = b"Secret place"
    private = {"exif": exif.tobytes(), "comment": b"Secret comment", "xmp": b"<x>Secret</x>"}
    content = file_of(Image.new("RGB", (40, 30), RED), kind, **private)
    assert b"Secret" in content or kind == "BMP"
    assert b"Secret" not in decode_picture(content, "photo").jpeg
    cover = cover_of(content)
    assert [name for name, _ in cover.applist] == ["APP0"]
    assert np.allclose(cover.getpixel((20, 15)), RED, atol=4)


def test_a_large_photo_that_was_taken_sideways_is_upright_and_scaled_down():
    photo = Image.new("RGB", (4000, 1000), "white")
    photo.paste(RED, (0, 0, 2000, 1000))
    exif = Image.Exif()
    exif[0x0112] = 6  # its left edge is the top
    cover = cover_of(file_of(photo, "JPEG", exif=exif))
    assert cover.size == (MAX_SIDE_PIXELS // 4, MAX_SIDE_PIXELS)
    assert np.allclose(cover.getpixel((200, 10)), RED, atol=4)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "settings", "seen"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("P", 0, "GIF", {"transparency": 0}, (255, 255, 255)),
        ("I;16", 100 * 257, "PNG", {}, (100, 100, 100)),
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, (255, 0, 0)),
        ("RGB", RED, "JPEG", {"icc_profile": b"damaged"}, RED),
    ],
)
def test_a_picture_looks_as_it_does_in_a_viewer(mode, colour, kind, settings, seen):
    cover = cover_of(file_of(Image.new(mode, (8, 8), colour), kind, **settings))
    assert np.allclose(cover.getpixel((4, 4)), seen, atol=4)


def test_colours_are_converted_by_the_pictures_profile():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    cover = cover_of(file_of(Image.new("RGB", (8, 8), RED), "PNG", icc_profile=swapped))
    assert np.allclose(cover.getpixel((4, 4)), RED[::-1], atol=4)


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (lambda: b"", "not a picture"),
        (lambda: b"<svg xmlns='http://www.w3.org/2000/svg'/>", "not a picture"),
        (lambda: file_of(Image.effect_noise((99, 99), 50), "JPEG")[:2000], "damaged"),
        (lambda: file_of(Image.effect_noise((99, 99), 50), "PNG")[:2000], "damaged"),
        (lambda: file_of(Image.new("1", (10_000, 10_000)), "PNG"), "70 megapixels"),
        (lambda: bytes(MAX_PICTURE_BYTES + 1), "30 MB"),
        (None, "check the path"),
    ],
)
def test_a_picture_that_cannot_be_used_gets_one_sentence(tmp_path, recwarn, content, fault):
    if content:
        (tmp_path / "art.jpg").write_bytes(content())
    with pytest.raises(InputError, match=rf"art\.jpg.*{fault}") as refusal:
        read_picture(tmp_path / "art.jpg")
    assert is_one_sentence(refusal.value)
    assert [str(warning.message) for warning in recwarn] == []
