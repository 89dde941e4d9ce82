"""These tests cover the choice of chapters and the files that are delivered, with a fake runner for a model."""

import json
from pathlib import Path

import numpy as np
import pysubs2
import pytest

from studio.audio.encoding import encode, read_lossless
from studio.audio.long_files import write_blocks
from studio.audio.measurements import measure_file
from studio.core.events import Audio, WordTime
from studio.jobs.speech.transcriber import Transcriber
from studio.narration.mastering import NarrationMixer
from tests.support.helpers import is_one_sentence, tone
from tests.support.meter import acx_figures, assert_fit_for_acx
from tests.support.narration import babble, between, cover_colour, decoded, fix, narrate, picture, tags_of, write_epub

BOOK = "# Tides\n\n## Ebb\n\nThe tide ran out.\n\n## ../Flood: 1/2?\n\nIt came back.\n\n## Slack\n\nAll was still."
GUTENBERG = """\
Title: Tides

Author: A. Writer

*** START OF THE PROJECT GUTENBERG EBOOK TIDES ***

CHAPTER I

The tide ran out.

CHAPTER II

It came back.

*** END OF THE PROJECT GUTENBERG EBOOK TIDES ***

This licence is long.
"""


def names_in(folder):
    return sorted(file.name for file in Path(folder).iterdir())


def write_book_with_cover():
    package = (
        '<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/"><metadata>'
        "<dc:title>Tides</dc:title><dc:creator>A. Writer</dc:creator><dc:date>1931-05-01</dc:date>"
        "<dc:language>en-GB</dc:language></metadata><manifest>"
        '<item id="c" href="c.png" media-type="image/png" properties="cover-image"/>'
        '<item id="p" href="p.xhtml" media-type="application/xhtml+xml"/></manifest>'
        '<spine><itemref idref="p"/></spine></package>'
    )
    page = "<h1>Ebb</h1><p>It ran out.</p><h1>Flood</h1><p>It came back.</p>"
    extra = {"book/content.opf": package, "book/c.png": picture("red")}
    return write_epub(Path("tides.epub"), {"p.xhtml": page}, {}, extra=extra)


def test_matter_is_listed_and_left_out_until_it_is_chosen(run):
    Path("tides.txt").write_text(GUTENBERG)

    def spoken(*flags):
        status, lines, errors = run("narrate", "tides.txt", "--preview", *flags)
        assert status == 0, errors
        return " ".join(line["written"] for line in lines), errors

    listed = run("narrate", "tides.txt", "--list-chapters")[1]
    assert [(one["number"], one["included"]) for one in listed] == [(1, True), (2, True), (3, False), (4, False)]
    assert all(one["title"] and one["words"] and one["seconds"] for one in listed)
    words, errors = spoken()
    assert ("licence" in words, all(repr(one["title"]) in errors for one in listed[2:])) == (False, True)
    words, errors = spoken("--chapters", "all")
    assert ("licence" in words, "Left out" in errors) == (True, False)
    assert spoken("--chapters", "2")[0] == "CHAPTER II It came back."


@pytest.mark.parametrize(
    "flags",
    [
        "--chapters 4",
        "--chapters two",
        "--chapter-title 9=Nine",
        "--chapter-title Nine",
        "--encoding klingon",
        "--cover book.md",
        "--format mp3",
        "-o out/ --format aiff",
        "-o book.m4b --format mp3",
        "-o book.md --format mp3",
        "--word-captions",
        "--dialogue-voice piper",
    ],
)
def test_a_bad_choice_is_refused_before_any_wait(run, runner, flags):
    Path("book.md").write_text(BOOK)
    status, _, errors = run("narrate", "book.md", "--no-proof", *flags.split())
    assert (status, is_one_sentence(errors), runner.said, Path("book.md").read_text()) == (2, True, [], BOOK)


def test_the_encoding_can_be_named(run):
    Path("note.txt").write_bytes("We met at the café.".encode("mac-roman"))
    assert run("narrate", "note.txt", "--preview", "--encoding", "mac-roman")[1][0]["written"] == "We met at the café."


def test_quoted_dialogue_takes_a_second_voice(run):
    Path("tale.txt").write_text("“It is late,” she said. “We must go.”")
    lines = run("narrate", "tale.txt", "--preview", "--dialogue-voice", "piper")[1]
    assert [line["speaker"] for line in lines] == ["Dialogue", "", "Dialogue"]


def test_a_fix_survives_another_choice_of_chapters(services):
    fix(services, narrate(services, BOOK, "a.md", chapters="3")[0], 1, "All was calm.")
    assert "All was calm." not in str(narrate(services, BOOK, "a.md", chapters="1")[0].passages)
    assert narrate(services, BOOK, "a.md")[0].passages[-1].written == "All was calm."


def test_removing_earlier_versions_spares_those_with_other_chapters(narrate_file, run):
    for flags in (["--chapters", "1"], ["--chapters", "2"], ["--chapters", "2", "--author", "Me"]):
        made = narrate_file(BOOK, *flags, name="book.md")
    assert run("narrations", "remove", made["id"], "--earlier")[1] == [{"removed": [2]}]


@pytest.mark.parametrize("suffix", [".m4b", ".mp3", ".opus", ".flac"])
def test_the_cover_and_the_details_reach_the_file(run, suffix):
    status, _, errors = run("narrate", write_book_with_cover(), "--no-proof", "-o", output := f"a{suffix}")
    assert status == 0, errors
    tags = {name.lower(): text for name, text in tags_of(output).items()}
    assert [tags[name] for name in ("title", "artist", "date", "language")] == ["Tides", "A. Writer", "1931", "eng"]
    assert (tags["composer"].startswith("Piper"), cover_colour(output)) == (True, "r")


def test_a_chosen_cover_and_names_outlast_their_files_and_a_fix(services, run):
    Path("mine.png").write_bytes(picture("green"))
    flags = ["--cover", "mine.png", "--title", "Seas\nof <old>", "--author", "Me", "--narrator", "You"]
    (made,) = run("narrate", write_book_with_cover(), "--no-proof", *flags)[1]
    Path("mine.png").write_bytes(picture("blue"))
    assert run("narrations", "fix", made["id"], 2, "It left.", "-o", "a.mp3")[0] == 0
    assert [tags_of("a.mp3")[name] for name in ("title", "artist", "composer")] == ["Seas of <old>", "Me", "You"]
    assert run("narrations", "export", made["id"], "-o", "b.mp3", "--cover", "mine.png", "--author", "Us")[0] == 0
    assert (cover_colour("a.mp3"), cover_colour("b.mp3"), tags_of("b.mp3")["artist"]) == ("g", "b", "Us")
    services.narrations.remove(*services.narrations.version_ids())
    assert list(services.narrations.files.folder.iterdir()) == []


def test_a_folder_gets_a_numbered_file_for_each_chapter_over_several_runs(narrate_file):
    def export(*flags):
        return narrate_file(BOOK, "-o", "out/", "--format", "wav", *flags, name="book.md")

    made = export("--chapters", "2-3")
    assert names_in("out") == [Path(file["path"]).name for file in made["files"]] == ["02 Flood 12.wav", "03 Slack.wav"]
    assert [tags_of("out/03 Slack.wav")[name] for name in ("title", "album", "track")] == ["Slack", "Tides", "3/3"]
    parts = np.concatenate([decoded(file["path"]).samples for file in made["files"]], axis=1)
    assert parts.shape[1] / 16_000 == pytest.approx(made["seconds"], abs=0.002)

    Path("out/03 My copy.wav").write_bytes(Path("out/03 Slack.wav").read_bytes())
    export("--title", "Seas", "--chapter-title", "3=Still water")
    assert names_in("out") == ["01 Ebb.wav", "02 Flood 12.wav", "03 My copy.wav", "03 Still water.wav"]


def test_another_book_with_the_same_title_keeps_its_chapters(narrate_file, run):
    narrate_file(BOOK, "-o", "out/", "--format", "wav", "--chapters", "1", name="book.md")
    earlier = Path("out/01 Ebb.wav").read_bytes()
    Path("sequel.md").write_text("# Tides\n\n## Ebb\n\nNothing here is like the first.\n\n## Neap\n\nNor is this.")
    status, _, errors = run("narrate", "sequel.md", "--no-proof", "-o", "out/", "--format", "wav")
    assert (status, "would be lost" in errors, Path("out/01 Ebb.wav").read_bytes()) == (2, True, earlier)


@pytest.mark.parametrize("flags", [[], ["--bed", "out/01 Ebb.wav"]])
def test_a_chapter_never_replaces_another_file(run, runner, flags):
    Path("book.md").write_text(BOOK)
    Path("out").mkdir()
    Path("out/01 Ebb.wav").write_bytes(theirs := encode(tone(1), ".wav", "Ebb", ""))
    status, _, errors = run("narrate", "book.md", "--no-proof", "-o", "out", "--format", "wav", *flags)
    assert (status, is_one_sentence(errors), runner.said) == (2, True, [])
    assert Path("out/01 Ebb.wav").read_bytes() == theirs


@pytest.mark.parametrize("music", [[], ["--intro", "theme.flac", "--bed", "theme.flac", "--chapters", "1"]])
@pytest.mark.slow
def test_chapters_for_acx_are_measured_as_ffmpeg_measures_them(narrate_file, music):
    Path("theme.flac").write_bytes(encode(tone(2), ".flac", "", ""))
    text = "## One\n\n[pause 6s] It began. [pause 7s]\n\n## Two"
    for file in narrate_file(text, "--loudness", "acx", "-o", "out/", *music, name="book.md")["files"]:
        assert_fit_for_acx(file["path"])
        assert (file["kbits_per_s"], file["rate"], file["acx_faults"]) == (192, 44_100, [])
        reported = [file[name] for name in ("rms_db", "true_peak_db", "head_s", "tail_s")]
        assert reported == pytest.approx(acx_figures(file["path"]), abs=0.15)


def test_a_file_that_misses_acx_says_how(tmp_path):
    write_blocks(path := tmp_path / "loud.wav", [babble(1, level=0.9)], {})
    assert len(measure_file(path).acx_faults()) == 5


@pytest.mark.parametrize("damaged", [False, True])
def test_a_fix_mixes_only_its_chapter_and_gives_what_a_whole_mix_would(services, monkeypatch, damaged):
    first, _ = narrate(services, BOOK, "a.md")
    if damaged:
        content = bytearray((path := services.narrations.require_audio(first)).read_bytes())
        content[len(content) // 3 : len(content) // 3 + 200] = bytes(200)
        path.write_bytes(content)
    mixed, mix = [], NarrationMixer._mix_to_level
    monkeypatch.setattr(NarrationMixer, "_mix_to_level", lambda *given: mixed.append(given[1].key) or mix(*given))
    fixed = fix(services, first, 4, "It came back at last.")
    assert mixed == [one.key for one in (fixed.mixes if damaged else fixed.mixes[1:2])]

    audio = read_lossless(services.narrations.require_audio(fixed))
    last = fixed.passages[-1]
    assert not between(audio, last.start_s - 0.1, last.start_s - 0.001).samples.any()
    assert between(audio, last.start_s, last.start_s + 0.02).samples.any()
    monkeypatch.setattr(services.narrations, "stored_chapters", lambda narration_id: {})
    assert np.array_equal(narrate(services, BOOK, "a.md", title="Another")[1].samples, audio.samples)


def captions_in(path):
    return [(one.plaintext, one.start / 1000, one.end / 1000) for one in pysubs2.load(path)]


def test_word_captions_follow_the_models_times_after_its_silence_is_trimmed(narrate_file, runner, monkeypatch):
    def speak(batches, keep):
        for name, passage in (entry for batch in batches for entry in batch.passages.items()):
            words = [WordTime(word, 1 + n / 2, 1.4 + n / 2) for n, word in enumerate(passage.written.split())]
            sound = np.pad(babble(len(words) / 2).samples, ((0, 0), (16_000, 0)))
            keep(name, Audio(sound, 16_000), tuple(words))

    monkeypatch.setattr(runner, "speak", speak)
    narrate_file("Pay $5. [pause 1s] Now.", "--captions", "a.srt", "--word-captions")
    words, starts, _ = zip(*captions_in("a.srt"), strict=True)
    assert (words, starts) == (("Pay", "$5.", "Now."), pytest.approx((0, 0.5, 2), abs=0.06))


def test_words_that_the_model_did_not_time_are_aligned_once(narrate_file, run, monkeypatch):
    aligned = []

    def align(transcriber, audio, text, language, job):
        aligned.append(text)
        step_s = audio.seconds / len(text.split())
        return tuple(WordTime(word, n * step_s, (n + 1) * step_s) for n, word in enumerate(text.split()))

    monkeypatch.setattr(Transcriber, "align", align)
    made = narrate_file("Pay $5. Do it now.", "--captions", "a.vtt", "--word-captions")
    assert run("narrations", "fix", made["id"], 2, "Do it later.", "--captions", "a.vtt", "--word-captions")[0] == 0
    assert aligned == ["Pay five dollars.", "Do it now.", "Do it later."]
    assert [word for word, _, _ in captions_in("a.vtt")] == ["Pay", "$5.", "Do", "it", "later."]


def test_a_narration_of_format_2_keeps_its_fixes_if_scripts_are_now_told_otherwise(services):
    result, _ = narrate(services, "Ann: Is it late?\nBen: It is late.\nAnn: Then we run.", read_as="prose")
    result = fix(services, result, 1, "Ben: It is early.")
    record = json.loads((file := services.narrations.folder / result.version_id / "narration.json").read_bytes())
    record["direction"]["read_as"] = "auto"
    file.write_text(json.dumps(record | {"format": 2}))
    assert fix(services, result, 2, "Ann: Then we walk.").passages[1].written == "Ben: It is early."
