"""Writing the tags that FFmpeg and libsndfile cannot: ID3's lyrics, and FLAC's lyrics and picture.

`tags` always maps some of "title", "artist", "genre", "comment" and "lyrics" to text that has no NUL in it.
"""

import struct
from base64 import b64encode
from collections.abc import Mapping

from studio.audio.pictures import Picture

FRONT_COVER = 3  # among the types of picture, which ID3 and FLAC number alike

ID3_HEADER = b"ID3\x04\x00\x00"  # version 2.4.0, with no flags
ID3_UTF_8 = b"\x03"
ID3_PADDING_BYTES = 10  # without some, iTunes and DJ programs miss a picture that ends the tag
# Each tag's frame, and the fields that come between the frame's encoding and its text.
ID3_FRAMES = {
    "title": (b"TIT2", b""),
    "artist": (b"TPE1", b""),
    "genre": (b"TCON", b""),
    "comment": (b"TXXX", b"comment\0"),  # where FFmpeg puts it
    "lyrics": (b"USLT", b"XXX\0"),  # an unknown language, and no description
}

FLAC_STREAMINFO_END = 42  # "fLaC", a block's header, and the 34 bytes that describe the stream
FLAC_VORBIS_COMMENT, FLAC_PICTURE = 4, 6
FLAC_LAST_BLOCK = 0x80
VENDOR = b"Tonewright"


def id3_tag(tags: Mapping[str, str], picture: Picture | None) -> bytes:
    """Return an ID3v2.4 tag, for the start of an MP3 or a chunk of a WAV."""
    frames = []
    for name, text in tags.items():
        frame_id, fields = ID3_FRAMES[name]
        frames.append(_id3_frame(frame_id, fields + text.encode()))
    if picture:
        fields = picture.MIME_TYPE + b"\0" + bytes([FRONT_COVER]) + b"\0"  # the last is an empty description
        frames.append(_id3_frame(b"APIC", fields + picture.jpeg))
    content = b"".join(frames) + bytes(ID3_PADDING_BYTES)
    return ID3_HEADER + _synchsafe(len(content)) + content


def ogg_comments(tags: Mapping[str, str], picture: Picture | None) -> dict[str, str]:
    """Return the Vorbis comments of an Ogg file, in which a picture is FLAC's block in base64."""
    comments = _vorbis_comments(tags)
    if picture:
        comments["METADATA_BLOCK_PICTURE"] = b64encode(_picture_block(picture)).decode()
    return comments


def retag_flac(flac: bytes, tags: Mapping[str, str], picture: Picture | None) -> bytes:
    """Return a FLAC file with these tags in place of all its metadata but the description of the stream."""
    blocks = {FLAC_VORBIS_COMMENT: _comment_block(tags)}
    if picture:
        blocks[FLAC_PICTURE] = _picture_block(picture)
    parts = [b"fLaC\0", flac[5:FLAC_STREAMINFO_END]]
    for kind, content in blocks.items():
        last = FLAC_LAST_BLOCK if kind == max(blocks) else 0
        parts += [bytes([kind | last]), len(content).to_bytes(3, "big"), content]
    return b"".join([*parts, memoryview(flac)[_flac_audio_start(flac) :]])


def _id3_frame(frame_id: bytes, fields: bytes) -> bytes:
    content = ID3_UTF_8 + fields
    return frame_id + _synchsafe(len(content)) + bytes(2) + content


def _synchsafe(size: int) -> bytes:
    """Return a size with seven bits to a byte, so that no decoder takes it for the start of an MP3 frame."""
    return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))


def _vorbis_comments(tags: Mapping[str, str]) -> dict[str, str]:
    # Case should not matter, but the lyrics' field is only a convention, which is spelled in capitals.
    return {"LYRICS" if name == "lyrics" else name: text for name, text in tags.items()}


def _comment_block(tags: Mapping[str, str]) -> bytes:
    comments = [f"{name}={text}".encode() for name, text in _vorbis_comments(tags).items()]
    header = struct.pack("<I", len(VENDOR)) + VENDOR + struct.pack("<I", len(comments))
    return header + b"".join(struct.pack("<I", len(comment)) + comment for comment in comments)


def _picture_block(picture: Picture) -> bytes:
    kind = struct.pack(">2I", FRONT_COVER, len(picture.MIME_TYPE)) + picture.MIME_TYPE
    description_bytes = palette_colours = 0
    shape = (picture.width, picture.height, picture.BITS_PER_PIXEL, palette_colours)
    return kind + struct.pack(">6I", description_bytes, *shape, len(picture.jpeg)) + picture.jpeg


def _flac_audio_start(flac: bytes) -> int:
    position = len(b"fLaC")
    while True:
        header = flac[position : position + 4]
        position += len(header) + int.from_bytes(header[1:], "big")
        if header[0] & FLAC_LAST_BLOCK:
            return position
