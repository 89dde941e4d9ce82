"""Long runs of what makes patterns backtrack. In quadratic time, any one of them would use up the cap."""

from contextlib import suppress

from studio.core.errors import InputError
from studio.documents.loading import assign_speakers, parse_manuscript, read_manuscript
from studio.documents.manuscript import DIALOGUE
from studio.families.ace_step.lyrics.numbers import spell_numbers
from studio.text.lyrics.sheet import clean_lyrics
from studio.text.passages import PassageRules
from studio.text.pauses import split_at_pauses
from studio.text.pronunciations import Pronunciations
from studio.text.reading import prepare_speech
from tests.support.narration import write_epub

LENGTH = 400_000
CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
MARKS = "\u0301\u0316"


def runs(*parts, length=LENGTH):
    return (part * (length // len(part)) for part in parts)


def said(text, name):
    blocks = assign_speakers(parse_manuscript(text, name), "auto", []).blocks
    return " ".join(stretch for block in blocks for _, stretch, _ in split_at_pauses(block.text))


def case_plain_text(folder):
    for run in runs(" ", "\r", "\n ", ".)", "[pause ", "<break ", "\x1b[", "A ", MARKS):
        assert said(f"Start {run} end\nof it", "a.txt").endswith("of it")


def case_book_structure(folder):
    lines = (
        "Chapter 1\n\n",
        "I.\n\n",
        "Contents\n\n",
        "1. A\n",
        "LANE. Go.\n\n",
        "INDEX\n\n\n\n",
        "a-\n",
        "A\n\nb\n\n",
    )
    marks = ("[Illustration: ", "[Transcriber's Note\n\n", "*** START OF THE PROJECT GUTENBERG ", "* ", "“a ", ", ‘a")
    for run in runs(*lines, *marks, "LANE. [(", length=30_000):
        blocks = assign_speakers(parse_manuscript(f"{run}\n\nThe end"), "auto", [DIALOGUE]).blocks
        assert any("The end" in block.text for block in blocks)


def case_html_structure(folder):
    for run in runs("<sup>1", '<a href="#a">1', '<div class="poem">a', "<h1>I", "<ol><li>", "<td>", length=30_000):
        assert said(f"{run}<p>The end", "a.html").endswith("The end")
    for run in runs("<li><a href='a'>", "<navPoint><text>", length=30_000):
        assert read_manuscript(write_epub(folder / "a.epub", {"a": "The end"}, {}, extra={"book/toc": run})).blocks


def case_markdown(folder):
    for run in runs(" ", "\r", MARKS):
        assert said(f"---\ntitle: a{run}b\n---\nThe end", "a.md").endswith("The end")
    assert said("---\n" + "-a: b\n" * 150 + "\nThe end", "a.md").endswith("The end")


def case_subtitles(folder):
    for run in runs("1:", "1.", "-", "<v.a", "<v ", "{\\", "(A ", "[A ", "A: ", "a\n", "* ", "(a) ", length=19_000):
        with suppress(InputError):
            assert said(f"{CUE}{run}\n\n" * 10 + f"{CUE}The end", "a.srt").endswith("The end")


def case_substation_alpha(folder):
    line = "Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,"
    for run in runs("{", "{\\p1", "\\p1 ", "{\\p1}", ",", "\\N"):
        with suppress(InputError):
            assert said(f"[Events]\n{line}{run}\n{line}The end", "a.ass").endswith("The end")


def case_epub_pages(folder):
    for run in runs("<a ", '<a b="', "<!--", "<![", "<![CDATA[", "&#", "<title>", length=150_000):
        assert (
            read_manuscript(write_epub(folder / "a.epub", {"a": f"{run}<p>The end"}, {})).blocks[-1].text == "The end"
        )


def case_pronunciation_lists(folder):
    for run in runs(" ", "\t", MARKS):
        assert Pronunciations(f"tide = a{run}b").apply("tide").endswith("b")


def case_lyrics(folder):
    for run in runs("9", ".", length=100_000):
        assert spell_numbers(f"{run} and 2", "en").endswith("and two")


def case_pasted_lyrics(folder):
    for run in runs("[", "(", "[Am ", "*a ", "_", "<a b=", "1,", "|-", "A7", "{a", " Lyrics", MARKS, length=60_000):
        assert clean_lyrics(f"{run} on\nthe end", 100_000).endswith("the end")


def case_speech_text(folder):
    """A sentence is cut at 600 characters, so only a pattern that is far worse than quadratic could show."""
    for run in runs(
        "1", "1,", "1.", "1-", "1 ", "a.", "A ", "](", "$a ", "\\frac{", "*", " ", "好1", MARKS, length=1300
    ):
        for language in ("en", "de", "zh"):
            assert "end" in prepare_speech(f"{run} end", language, PassageRules()).passages[-1].spoken
