"""Real public books, which are kept beside the reference packs, give the results that a reader would expect."""

import io
import zipfile
from collections import Counter
from functools import cache
from html import unescape

import pytest
import regex
from PIL import Image, ImageStat

from studio.documents.loading import assign_speakers, read_cover, read_manuscript
from studio.narration.script import LINE_S, STANZA_S, build_script
from studio.speech.options import SpeechOptions
from tests.support import packs
from tests.support.books import body_texts, body_titles, matter_titles

BOOKS = packs.REFERENCE.parent / "books"
HEADER, LICENCE = "Project Gutenberg’s header", "Project Gutenberg’s licence"
pytestmark = [pytest.mark.pack, pytest.mark.skipif(not BOOKS.is_dir(), reason=packs.ABSENT)]


@cache
def book(name):
    return read_manuscript(BOOKS / name)


def words(text):
    return regex.findall(r"[^\W_]+", text)


def body_words(manuscript):
    return words(" ".join(body_texts(manuscript)))


def said(blocks, language="en"):
    options = {block.speaker: SpeechOptions(text="Hi.", language=language) for block in blocks}
    return build_script({str(number): block for number, block in enumerate(blocks)}, options, "").lines


def with_words(manuscript, phrase):
    return [block for block in manuscript.blocks if phrase in block.text and not block.is_matter][:1]


@pytest.mark.parametrize(
    ("name", "first", "after_last"),
    [
        ("alice.txt", "CHAPTER I. Down", "End of Project"),
        ("holmes.txt", "ADVENTURE I.", "End of the Project"),
        ("earnest.txt", "FIRST ACT", "***END OF"),
        ("verwandlung-latin1.txt", "I.\r\n\r\n\r\nAls", "End of the Project"),
    ],
)
def test_the_body_of_a_text_is_read_word_for_word(name, first, after_last):
    text = (BOOKS / name).read_bytes().decode("latin-1" if "latin1" in name else "utf-8")
    manuscript = book(name)
    assert body_words(manuscript) == words(text[text.index(first) : text.index(after_last)])
    assert (matter_titles(manuscript)[0], matter_titles(manuscript)[-1]) == (HEADER, LICENCE)
    assert words(" ".join(block.text for block in manuscript.blocks)) == words(text)


@pytest.mark.parametrize(
    ("name", "pages", "first", "after_last"),
    [
        ("pride-and-prejudice.epub", "chapter-", "<body", "</body"),
        ("earnest.epub", "act-", "<body", "</body"),
        ("waste-land.epub", "content.x", '<section id="ch1"', '<section epub:type="backmatter"'),
        ("childrens-literature.epub", "s04", "<h3>INTRODUCTORY", "</body"),
    ],
)
def test_no_word_of_an_epubs_body_is_lost(name, pages, first, after_last):
    with zipfile.ZipFile(BOOKS / name) as archive:
        sources = [archive.read(member).decode() for member in archive.namelist() if pages in member]
    markup = " ".join(source[source.index(first) : source.index(after_last)] for source in sources)
    text = unescape(regex.sub(r"<[^>]*>", "", markup))
    lost = Counter(regex.findall(r"\p{L}+", text)) - Counter(regex.findall(r"\p{L}+", " ".join(body_texts(book(name)))))
    assert not lost


def test_alice_is_the_same_as_text_and_as_html():
    text, html = book("alice.txt"), book("alice.html")
    assert body_titles(text) == body_titles(html)
    assert (len(body_titles(text)), body_titles(text)[6]) == (12, "CHAPTER VII. A Mad Tea-Party")
    # The two editions differ in their capitals for italics, and in a misprint or two.
    pairs = zip(body_words(text), body_words(html), strict=True)
    assert {(ours, theirs) for ours, theirs in pairs if ours.lower() != theirs.lower()} == {("EVEN", "ever")}
    assert (text.title, text.author, text.language) == ("Alice’s Adventures in Wonderland", "Lewis Carroll", "en")
    for manuscript in (text, html):
        lines = said(with_words(manuscript, "How doth the little crocodile"))
        assert [line.gap_s for line in lines] == [0, LINE_S, LINE_S, LINE_S]
        assert with_words(manuscript, "What a curious feeling")[0].break_before == "scene"


def test_holmes_has_twelve_stories_and_sections_inside_the_first():
    titles = body_titles(holmes := book("holmes.txt"))
    assert (len(titles), titles[5], titles[6]) == (
        12,
        "ADVENTURE VI. THE MAN WITH THE TWISTED LIP",
        "VII. THE ADVENTURE OF THE BLUE CARBUNCLE",
    )
    sections = [block for block in holmes.blocks if block.is_heading and not block.chapter and not block.is_matter]
    assert [words(line.passage.spoken.lower()) for line in said(sections)] == [["one"], ["two"], ["three"]]
    assert "Contents" in matter_titles(holmes)


@pytest.mark.parametrize("name", ["earnest.txt", "earnest.epub"])
def test_earnest_is_a_play_of_three_acts(name):
    play = assign_speakers(book(name), "auto", ())
    assert (len(body_titles(play)), play.cautions) == (3, ())
    assert play.speakers()[1:5] == ["Algernon", "Lane", "Jack", "Lady Bracknell"]
    assert len(play.speakers()) == 12  # with the narrator, and two pairs who speak together
    speeches = [(block.speaker, block.is_direction, words(block.text)[:2]) for block in play.blocks]
    direction = speeches.index(("", True, ["Languidly"]))
    assert speeches[direction + 1][:2] == ("Algernon", False)
    assert ("Lane", False, ["Yes", "sir"]) in speeches
    lost = Counter(body_words(book(name))) - Counter(body_words(play))
    assert set(lost) == set(words(" ".join(play.characters)))


def test_pride_and_prejudice_says_its_numerals_and_has_its_cover():
    novel = book("pride-and-prejudice.epub")
    assert (len(body_titles(novel)), matter_titles(novel)) == (61, ["Title page", "Imprint", "Colophon", "Copyright"])
    headings = [block for block in novel.blocks if block.chapter and not block.is_matter]
    numbers = [SpeechOptions(text=str(number), language="en").reading().passages[0].spoken for number in range(1, 62)]
    assert [words(line.passage.spoken) for line in said(headings)] == list(map(words, numbers))
    assert (novel.title, novel.author, novel.year) == ("Pride and Prejudice", "Jane Austen", "2014")
    cover = Image.open(io.BytesIO(read_cover(BOOKS / "pride-and-prejudice.epub")))
    assert (cover.format, cover.size) == ("JPEG", (1067, 1600))
    assert min(ImageStat.Stat(cover.crop((0, 0, 1000, 1000))).stddev) > 20  # the painting is drawn too


def test_dickens_and_music_has_its_chapters_and_appendices():
    study = book("dickens-and-music.txt")
    titles = body_titles(study)
    assert [title.split()[0] for title in titles] == ["PREFACE", *["CHAPTER"] * 7, "A", "A"]
    assert titles[1] == "CHAPTER I. DICKENS AS A MUSICIAN"
    assert {"CONTENTS", "GENERAL INDEX", "TRANSCRIBER'S NOTES"} < set(matter_titles(study))
    body = " ".join(body_texts(study))
    assert "Illustration" not in body
    assert "PAGE" not in body
    text = (BOOKS / "dickens-and-music.txt").read_text(encoding="ascii")
    chapters = text[text.index("CHAPTER I\n") : text.rindex("INDEX OF MUSICAL INSTRUMENTS")]
    assert set(Counter(regex.findall(r"\p{L}+", chapters)) - Counter(regex.findall(r"\p{L}+", body))) <= {"Figure"}


def test_die_verwandlung_is_read_from_latin_1():
    story = book("verwandlung-latin1.txt")
    assert (body_titles(story), story.language) == (["I.", "II.", "III."], "de")
    assert "Windows-1252" in story.cautions[0]
    assert words(said(with_words(story, "I."), "de")[0].passage.spoken.lower()) == ["eins"]


def test_the_waste_land_has_stanzas_and_no_line_numbers():
    poem = book("waste-land.epub")
    assert len(body_titles(poem)) == 5
    assert not regex.search(r"[\d*]", " ".join(body_texts(poem)))
    lines = said([block for block in poem.blocks if not block.is_matter][1:3])
    gaps = {line.passage.written.split()[0]: line.gap_s for line in lines}
    assert (gaps["Lilacs"], gaps["What"]) == (LINE_S, STANZA_S)


def test_each_story_of_childrens_literature_is_a_chapter():
    titles = body_titles(book("childrens-literature.epub"))
    assert [int(title.split()[0]) for title in titles[2:]] == list(range(190, 205))
