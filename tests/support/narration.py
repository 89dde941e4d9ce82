"""This module has the helpers that the tests of narration share."""

import io
import zipfile

import av
import numpy as np
import pyloudnorm
from PIL import Image

from studio.core.events import Audio
from studio.documents.loading import parse_manuscript
from studio.jobs.speech.batches import RunStats
from studio.library.narration_records import Narration, NarrationOptions

NUMBERS = range(2, 17)
SHORT_BOOK = " ".join(f"We saw {number} {animals}." for animals in ("goats", "crows") for number in NUMBERS)


class FakeBatchRunner:
    """Makes a tone for each passage in place of a model. `mishear` decides what the fake transcriber hears."""

    def __init__(self, mishear=lambda words, seed: words):
        self.stats, self.said, self.heard, self._mishear, self._spoken = RunStats(), [], [], mishear, {}

    def __call__(self, job):
        return self

    def speak(self, batches, keep):
        for batch in batches:
            for name, passage in batch.passages.items():
                self._spoken[name] = passage.spoken, batch.resolved.options.seed
                self.said.append(self._spoken[name])
                keep(name, babble(passage.seconds, level=0.9 / 3 ** (len(self.said) % 4)))

    def transcribe(self, clips, keep):
        for name, _, _ in clips:
            self.heard.append(name)
            keep(name, self._mishear(*self._spoken[name]))


def narration_of(text, name="", **options):
    return Narration(manuscript=parse_manuscript(text, name), direction=NarrationOptions.parse(options))


def narrate(services, text, name="", runner=None, **options):
    """Narrate a text, and return the result and its audio."""
    narration_service = services.narration_service
    narration = narration_service.next_version(
        parse_manuscript(text, name), NarrationOptions.parse({"proof": False} | options), name
    )
    result = narration_service.start(narration_service.plan(narration), runner=runner).result()
    return result, decoded(services.narrations.audio_path(result.version_id, result.audio))


def fix(services, result, number, words):
    """Fix one passage as the web UI does, and return the new result."""
    narration_service = services.narration_service
    return narration_service.start(narration_service.plan_fix(result.version_id, result.audio, number, words)).result()


def words_of(result):
    return [passage.written for passage in result.passages]


def tags_of(path):
    with av.open(str(path)) as container:
        return container.metadata | container.streams.audio[0].metadata


def picture(colour):
    Image.new("RGB", (30, 40), colour).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def cover_colour(path):
    """Return which of red, green and blue the file's cover is."""
    with av.open(str(path)) as container:
        (stream,) = container.streams.video
        assert stream.disposition & av.stream.Disposition.attached_pic
        jpeg = bytes(next(container.demux(stream)))
    return "rgb"[np.argmax(Image.open(io.BytesIO(jpeg)).getpixel((5, 5)))]


def decoded(path):
    with av.open(str(path)) as container:
        converter, rate = av.AudioResampler("fltp"), container.streams.audio[0].rate
        frames = [one.to_ndarray() for frame in container.decode(audio=0) for one in converter.resample(frame)]
    return Audio(np.concatenate(frames, axis=1), rate)


def between(audio, start_s, end_s):
    return Audio(audio.samples[:, round(start_s * audio.rate) : round(end_s * audio.rate)], audio.rate)


def lufs(audio):
    return pyloudnorm.Meter(audio.rate).integrated_loudness(audio.samples.T)


def babble(seconds, level=0.3, rate=16_000, pitch=200):
    """Return a tone in syllables, which fades at both ends as speech does."""
    t = np.arange(round(seconds * rate)) / rate
    envelope = (0.55 - 0.45 * np.cos(2 * np.pi * 5 * t)) * np.minimum(1, np.minimum(t, seconds - t) / 0.15)
    return Audio((level * envelope * np.sin(2 * np.pi * pitch * t)).astype(np.float32)[None], rate)


def write_epub(path, pages, contents, version=3, extra=None):
    """Write an EPUB. `pages` maps file names to bodies, and `contents` maps links to titles."""
    if version == 3:
        links = "".join(f'<li><a href="{link}">{title}</a></li>' for link, title in contents.items())
        listing = f'<html><body><nav epub:type="toc"><h1>Contents</h1><ol>{links}</ol></nav></body></html>'
        item, spine = 'media-type="application/xhtml+xml" properties="nav"', '<itemref idref="toc"/>'
    else:
        point = '<navPoint><navLabel><text>{1}</text></navLabel><content src="{0}"/></navPoint>'
        points = "".join(point.format(*entry) for entry in contents.items())
        listing = f'<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap>{points}</navMap></ncx>'
        item, spine = 'media-type="application/x-dtbncx+xml"', ""
    items = "".join(
        f'<item id="p{n}" href="{name.replace(" ", "%20")}" media-type="application/xhtml+xml"/>'
        for n, name in enumerate(pages)
    )
    spine += "".join(f'<itemref idref="p{n}"/>' for n in range(len(pages)))
    files = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
        '<rootfile full-path="book/content.opf"/></rootfiles></container>',
        "book/content.opf": '<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        "<metadata><dc:title>Tides &amp; Times</dc:title><dc:creator>Anonymous</dc:creator></metadata>"
        f'<manifest><item id="toc" href="toc" {item}/>{items}</manifest><spine>{spine}</spine></package>',
        "book/toc": listing,
    }
    page = '<?xml version="1.0" encoding="utf-8"?><html><head><title>Page</title></head><body>{}</body></html>'
    files |= {f"book/{name}": page.format(body) for name, body in reversed(pages.items())} | (extra or {})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path
