"""HTML, EPUB, DOCX and PDF files give their words, chapters and covers, flaws and all."""

import io
import zipfile

import pytest
from PIL import Image

from studio.core.errors import InputError
from studio.documents.loading import assign_speakers, parse_manuscript, read_cover, read_manuscript
from tests.support.books import PROSE, body_texts, body_titles, matter_titles, write_docx, write_pdf
from tests.support.narration import write_epub

PAGES = {"2.xhtml": f"<h2>Ebb</h2><p>{PROSE}</p>", "10.xhtml": "<h2>Flood</h2><p>Night fell.</p>"}
CONTENTS = {"2.xhtml": "Ebb", "10.xhtml": "Flood"}
TEXTS = ["Ebb", PROSE, "Flood", "Night fell."]
PACKAGE = "book/content.opf"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


@pytest.mark.parametrize(
    ("markup", "read"),
    [
        ('In 1931.<a href="notes.xhtml#n4"><sup>4</sup></a> We left.', "In 1931. We left."),
        (
            'Page 12<sup><a href="#n">3</a></sup>, tide<a href="#n">[4]</a>, sea<a href="#n">*</a>.',
            "Page 12, tide, sea.",
        ),
        ('<a href="a.xhtml#b">20<sup>5</sup> looms</a> ran.', "20⁵ looms ran."),
        ("It ended.<sup>12</sup> In 1931<sup>4</sup> we saw it<sup>5</sup>.", "It ended. In 1931 we saw it."),
        ("10<sup>-3</sup> m<sup>2</sup>, 2<sup>n</sup>, the 4<sup>th</sup>.", "10⁻³ m², 2^n, the 4th."),
        ("Take 1<sup>1</sup>/<sub>2</sub> of H<sub>2</sub>O.", "Take 1 1/2 of H2O."),
        ('See chapter <a href="#c">4</a>.', "See chapter 4."),
        ('Pages 4–<a href="#c">6</a>, §<a href="#c">5</a> of “<a href="#c">1984</a>”.', "Pages 4–6, §5 of “1984”."),
        ('<span style="font-family: superb">12</span> mol<sup>-1</sup>, sin<sup>2</sup>', "12 mol⁻¹, sin²"),
        (
            '<span role="doc-pagebreak">4</span>It <span role="doc-pagebreak">rained on the quay all that day.',
            "It rained on the quay all that day.",
        ),
        ('<img alt="I"/> went to the quay.', "I went to the quay."),
        ('<img alt="W"/>inter came. <img alt="A snowy quay"/>', "Winter came."),
        ('<img alt="W"/></p><p>inter came.', "Winter came."),
        ('<img alt="W"/></p><p>Winter came.', "Winter came."),
        ('<img alt="I"/> was cold and wet.', "I was cold and wet."),
        ("<ruby>曖昧<rp>（</rp><rt>あいまい</rt><rp>）</rp></ruby>だ。", "曖昧だ。"),
        ('Rain<span class="pagenum">[12]</span> fell.<span class="linenum">10</span>', "Rain fell."),
        ('Rain<span style="display: none">draft</span> at the recep-\n  tion.', "Rain at the reception."),
    ],
)
def test_markup_keeps_its_meaning(markup, read):
    assert body_texts(parse_manuscript(f"<p>{markup}</p>", "a.html")) == [read]


@pytest.mark.parametrize(
    "markup",
    [
        '<div class="stanza"><div>so it goes.</div><div>and goes.</div></div>',
        '<div><p class="line">so it goes.</p><p class="line">and goes.</p></div>',
        '<blockquote epub:type="z3998:verse"><p><span>so it goes.</span><br/><span>and goes.</span></p></blockquote>',
    ],
)
def test_marked_verse_is_one_block_a_stanza(markup):
    blocks = parse_manuscript(f"{markup}<hr/>{markup}", "a.html").blocks
    assert [(block.text, block.is_verse) for block in blocks] == [("so it goes.\nand goes.", True)] * 2
    assert blocks[1].break_before == "scene"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1251"])
def test_a_web_page_has_its_details_and_leaves_out_its_surroundings(tmp_path, encoding):
    page = f'<html lang="ru-RU"><meta charset="{encoding}"><title>Море</title><meta name="author" content="Я">'
    page += "<nav>Home</nav><main><h2>I</h2>Да.<h2>II</h2><p>Нет.</main><footer>Subscribe</footer>"
    (path := tmp_path / "a.HTM").write_bytes(page.encode(encoding))
    book = read_manuscript(path)
    assert (book.title, book.author, book.language) == ("Море", "Я", "ru")
    assert (body_texts(book), len(matter_titles(book))) == (["I", "Да.", "II", "Нет."], 2)


def test_a_play_may_be_set_as_a_table():
    row = "<tr><td>{}</td><td>{}</td></tr>".format
    rows = row("Quill", '<i epub:type="z3998:stage-direction">Softly.</i> Who?') + row("A Voice", "<p>Me.</p>")
    play = assign_speakers(parse_manuscript(f"<h2>Act I</h2><table>{rows}</table>", "a.html"), "auto", ())
    assert [(one.speaker, one.text) for one in play.blocks][1:] == [
        ("", "Softly."),
        ("Quill", "Who?"),
        ("A Voice", "Me."),
    ]


@pytest.mark.parametrize(
    ("member", "old", "new"),
    [
        (PACKAGE, b"&amp;", b"&"),
        (PACKAGE, b"Anonymous", b"Anonymous&nbsp;\xe9"),
        (PACKAGE, b"</manifest>", b""),
        (PACKAGE, b'href="2.xhtml"', b'href=".\\2.XHTML"'),
        (PACKAGE, b'idref="p1"', b'idref="typo"'),
        (PACKAGE, b' media-type="application/xhtml+xml"', b""),
        (PACKAGE, b"<item", b"<opf:item"),
        (PACKAGE, b"", None),
        ("book/toc", b"Ebb", b"Ebb<b"),
        ("book/toc", b'.xhtml"', b'.xhtml#gone"'),
        ("book/toc", b"<content", b"<nothing"),
        ("book/toc", b"", None),
        ("META-INF/container.xml", b"book/", b"elsewhere/"),
        ("META-INF/container.xml", b"", None),
    ],
)
def test_an_epub_whose_pages_are_sound_is_read(tmp_path, member, old, new):
    members = members_of(write_epub(tmp_path / "a.epub", PAGES, CONTENTS, version=2))
    content = members.pop(member)
    if new is not None:
        members[member] = content.replace(old, new)
    book = read_manuscript(write_zip(tmp_path / "b.epub", members))
    assert (body_texts(book), [title[:3] for title in body_titles(book)]) == (TEXTS, ["Ebb", "Flo"])


def test_a_bare_ampersand_stays_in_a_title_and_a_missing_page_is_named(tmp_path):
    members = members_of(write_epub(tmp_path / "a.epub", PAGES | {"lost": ""}, CONTENTS | {"2.xhtml": "R & R"}, 2))
    del members["book/lost"]
    book = read_manuscript(write_zip(tmp_path / "b.epub", members))
    assert body_titles(book) == ["R & R", "Flood"]
    assert "book/lost" in book.cautions[0]


def test_an_apple_books_folder_is_read_as_it_is_or_zipped_and_its_links_are_not_followed(tmp_path):
    members = members_of(write_epub(tmp_path / "a.epub", PAGES | {"link": ""}, CONTENTS))
    del members["book/link"]
    with zipfile.ZipFile(write_zip(tmp_path / "b.zip", members)) as archive:
        archive.extractall(folder := tmp_path / "Tides.epub")
    (private := tmp_path / "private.txt").write_text("Private words.")
    (folder / "book/link").symlink_to(private)
    zipped = {f"Tides.epub/{name}": content for name, content in members.items()} | {"__MACOSX/._x.opf": b"\0"}
    assert body_texts(read_manuscript(folder)) == TEXTS
    assert body_texts(read_manuscript(write_zip(tmp_path / "upload", zipped), "Tides.epub.zip")) == TEXTS


@pytest.mark.parametrize(
    ("titles", "chapters"),
    [
        (["Volume I", "Book One", "The Quay", "The Bar"], ["Volume I", "Book One", "The Quay", "The Bar"]),
        (["Part One", "Chapter 1", "Boats", "Nets"], ["Part One", "Chapter 1"]),
        (["Tales", "Anonymous", "The Quay", "The Bar"], ["Tales", "Anonymous", "The Quay", "The Bar"]),
    ],
)
def test_chapters_lie_at_any_depth_of_the_contents_and_sections_are_none(tmp_path, titles, chapters):
    pages = {str(number): f"<h2>{title}</h2>{PROSE * (number > 1)}" for number, title in enumerate(titles)}
    links = [f'<a href="{number}">{title}</a>' for number, title in enumerate(titles)]
    listing = "<nav><ol><li>{}<ol><li>{}<ol><li>{}</li><li>{}</li></ol></li></ol></li></ol></nav>".format(*links)
    assert (
        body_titles(read_manuscript(write_epub(tmp_path / "a.epub", pages, {}, extra={"book/toc": listing})))
        == chapters
    )


def test_an_svg_cover_is_drawn_with_the_books_own_pictures_and_no_others(tmp_path):
    Image.new("RGB", (9, 9), "red").save(inside := io.BytesIO(), "PNG")
    Image.new("RGB", (9, 9), "blue").save(outside := tmp_path / "private", "PNG")
    svg = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 1"><image width="1" height="1" href="art.png"/>'
    svg += f'<image x="1" width="1" height="1" href="{outside}"/></svg>'
    members = members_of(write_epub(plain := tmp_path / "a.epub", PAGES, CONTENTS))
    item = b'<item id="c" href="c.svg" media-type="image/svg+xml" properties="cover-image"/></manifest>'
    members |= {
        PACKAGE: members[PACKAGE].replace(b"</manifest>", item),
        "book/c.svg": svg,
        "book/art.png": inside.getvalue(),
    }
    cover = Image.open(io.BytesIO(read_cover(write_zip(tmp_path / "b.epub", members))))
    assert cover.getpixel((400, 400)) == pytest.approx((255, 0, 0), abs=5)
    assert cover.getpixel((1200, 400)) == (255, 255, 255)
    assert read_cover(plain) is None


def test_a_word_document_has_its_chapters_and_its_notes_are_matter(tmp_path):
    deleted = "<w:del><w:r><w:delText>cut </w:delText></w:r></w:del>"
    sentence = (
        run("It ") + deleted + run("is 9 m") + run("2", '<w:vertAlign w:val="superscript"/>') + run(" &amp; wet.")
    )
    paragraphs = [
        ("toc 1", run("Ebb 1")),
        ("heading 1", run("Ebb")),
        ("Normal", sentence + '<w:r><w:footnoteReference w:id="2"/></w:r>'),
        ("heading 2", run("Nets")),
        ("heading 1", run("Flood")),
        ("Normal", run("Night fell.")),
    ]
    note = f'<w:footnote w:id="2"><w:p>{run("At low water.")}</w:p></w:footnote>'
    book = read_manuscript(write_docx(tmp_path / "a.docx", paragraphs, note))
    assert (book.title, book.author, body_titles(book)) == ("Tides", "Anonymous", ["Ebb", "Flood"])
    assert body_texts(book) == ["Ebb", "It is 9 m² & wet.", "Nets", "Flood", "Night fell."]
    assert (matter_titles(book), book.blocks[-1].text) == (["Contents", "Notes"], "1. At low water.")


@pytest.mark.parametrize("outline", [[("The Ebb", 0), ("The Flood", 2)], []], ids=["outline", "no outline"])
def test_a_pdf_loses_its_running_heads_page_numbers_and_hyphens(tmp_path, outline):
    bodies = [
        ["Chapter 1", "  The boats came in at last to a warm recep-", "tion on the quay, where half of the town had"],
        ["waited since the morning.", "  Nobody spoke of the storm, or of the nets", "that were lost."],
        ["Chapter 2", "  The tide turned again at dawn, and it took", "the last of the wreckage out with it to sea."],
        ["  It was over."],
    ]
    pages = [
        [(150, 570, 9, f"TIDES {number + 11}" if number % 2 else "ANONYMOUS"), (195, 30, 9, f"- {number + 11} -")]
        + [(50 + 12 * line.startswith(" "), 520 - 12 * row, 10, line.strip()) for row, line in enumerate(lines)]
        for number, lines in enumerate(bodies)
    ]
    book = read_manuscript(write_pdf(tmp_path / "a.pdf", pages, outline))
    assert body_titles(book) == ([title for title, _ in outline] or ["Chapter 1", "Chapter 2"])
    assert body_texts(book) == [
        "Chapter 1",
        "The boats came in at last to a warm reception on the quay, "
        "where half of the town had waited since the morning.",
        "Nobody spoke of the storm, or of the nets that were lost.",
        "Chapter 2",
        "The tide turned again at dawn, and it took the last of the wreckage out with it to sea.",
        "It was over.",
    ]


def test_a_scan_says_that_it_is_one_and_its_first_page_is_its_cover(tmp_path):
    Image.new("RGB", (200, 300), "red").save(scan := tmp_path / "scan.pdf")
    with pytest.raises(InputError, match="is a scan"):
        read_manuscript(scan)
    assert Image.open(io.BytesIO(read_cover(scan))).getpixel((500, 500)) == pytest.approx((255, 0, 0), abs=5)
    (locked := tmp_path / "a.docx").write_bytes(b"\xd0\xcf\x11\xe0")
    with pytest.raises(InputError, match="password"):
        read_manuscript(locked)
