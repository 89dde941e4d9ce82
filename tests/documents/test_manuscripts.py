"""Books, scripts and subtitles as people bring them, and the lines that are made of them."""

import pytest

from studio.core.errors import InputError
from studio.documents import archive
from studio.documents.html import extract_paragraphs
from studio.documents.html_parser import parse_html
from studio.documents.loading import MAX_TEXT_CHARS, assign_speakers, parse_manuscript, read_manuscript
from studio.library.narration_records import Narration, NarrationOptions
from studio.text.pronunciations import Pronunciations
from tests.support.helpers import is_one_sentence
from tests.support.narration import narration_of, write_epub

SRT = "1\n00:00:00,500 --> 00:00:02,500\nGood morning.\n\n2\n00:00:03,000 --> 00:00:05,000\nThe bridge\nis open.\n"
CUES = [("1", 0.5, 2.5, "Good morning."), ("2", 3, 5, "The bridge is open.")]
SCRIPT = "Ann: Is it late?\nBen: Very.\nAnn: Then we run\nto the pier.\n"
TURNS = [("Ann", "Is it late?"), ("Ben", "Very."), ("Ann", "Then we run to the pier.")]
PAGES = {
    "cover.xhtml": '<img src="cover.jpg" alt="Cover"/>',
    "text/part one.xhtml": '<h2>I</h2><p>The <i>tide</i>\n turn<b>ed</b>.<a epub:type="noteref" href="#n">1</a></p>'
    '<p>It ran<span epub:type="pagebreak">12</span> out.</p><a id="two"/><h2>II</h2><div>Café&nbsp;doors shut.</div>',
    "text/plate.xhtml": '<img src="plate.png"/>',
    "text/end.xhtml": "<style>p {}</style><!-- draft --><p>Night fell.</p>",
}
CONTENTS = {"text/part%20one.xhtml": "Ebb", "text/part%20one.xhtml#two": "Slack", "text/plate.xhtml": "Flood"}


@pytest.fixture
def lines(bare_services):
    return lambda *given, **options: bare_services.narration_service.preview(narration_of(*given, **options)).lines


def cues(manuscript):
    return [(b.timing.number, b.timing.start_s, b.timing.end_s, " ".join(b.text.split())) for b in manuscript.blocks]


def chapters(manuscript):
    return [block.chapter for block in manuscript.blocks if block.chapter]


def refusal(work, *given, **named):
    with pytest.raises(InputError) as error:
        work(*given, **named)
    assert is_one_sentence(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.srt", ("\ufeff" + SRT.replace("\n", "\r\n")).encode()),
        ("notepad.SRT", SRT.encode("utf-16")),
        ("pasted.txt", SRT.encode()),
        ("double-spaced.srt", SRT.replace("\n", "\n\n").encode()),
        ("no-blank-lines.srt", SRT.replace("\n\n", "\n").encode()),
        ("no-numbers.srt", SRT.replace("1\n", "").replace("2\n", "").encode()),
        ("typed.srt", SRT.replace(",500", ".5").replace("-->", "->").replace("00:00:03,000", "0:00:03").encode()),
        ("styled.srt", SRT.replace("Good", '{\\an8}<font color="red"><i>Good</i></font>').encode()),
        ("unsorted.srt", "\n\n".join(reversed(SRT.split("\n\n"))).encode()),
        (
            "web.vtt",
            b"WEBVTT - demo\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n00:00.500 --> 00:02.500 line:0\n"
            b"<c.loud>Good</c> <00:01.000>morning&#46;\n\nNOTE check 0:03 --> 0:05\nlater\n\n"
            b"2\n00:03.000 --> 00:05.000\nThe bridge is open.",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_subtitles_read_the_same_however_they_were_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert cues(read_manuscript(tmp_path / name)) == CUES


@pytest.mark.parametrize(
    "times",
    [
        "00:00:0x,000 --> 00:00:05,000",
        "00:00:03,000 -->",
        "00:00:03,000 00:00:05,000",
        "00:00:73,000 --> 00:01:15,000",
        "-00:00:03,000 --> 00:00:05,000",
        "soon --> later",
        "00:00:06,000 --> 00:00:05,000",
        "30:00:00,000 --> 30:00:01,000",
    ],
)
def test_a_timestamp_that_cannot_be_read_is_reported_with_its_line(times):
    assert "ine 6 of a.srt" in refusal(parse_manuscript, SRT.replace("00:00:03,000 --> 00:00:05,000", times), "a.srt")


def test_no_word_of_a_cue_is_taken_for_its_format():
    words = ["The answer is\n42", "1984", "Go left --> then right.", "Meet at 10:30:00 sharp {maybe}.", "NOTE this"]
    text = "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{said}\n\n" for n, said in enumerate(words, 1))
    assert [block.text for block in parse_manuscript(text, "a.srt").blocks] == words


def test_a_cue_may_name_its_voices(lines):
    text = "WEBVTT\n\nintro\n00:01.000 --> 00:04.000\n<v Ann>Ready?</v>\n<v.loud Ben>Go!\n"
    assert [(one.speaker, one.passage.spoken, one.timing.number) for one in lines(text)] == [
        ("Ann", "Ready?", "intro"),
        ("Ben", "Go!", "intro"),
    ]


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    "text",
    [
        SCRIPT,
        SCRIPT.replace("\nBen", "\n\nBen").replace("\nAnn", "\n\nANN"),
        SCRIPT.replace("Ann:", "**Ann:**").replace("Ben:", "**Ben**:"),
        SCRIPT.replace("Ann:", "[Ann]").replace("Ben:", "[Ben]"),
        SCRIPT.replace("Ben: ", "Ben (yawning):\n").replace("Ann: ", "  Ann :\t"),
        SCRIPT.replace(": ", "：").replace("\n", "\r\n"),
    ],
)
def test_a_script_has_its_speakers_however_it_was_typed(lines, text, name):
    assert [(line.speaker, line.passage.spoken) for line in lines(text, name)] == TURNS


def test_prose_keeps_the_words_before_its_colons(lines):
    prose = "Title: Tides\nAuthor: Anonymous\n\nIt rained.\n\nNote: it often does.\n\nShe said this: go home."
    assert {line.speaker for line in lines(prose)} == {""}
    assert "Note: it often does." in [line.passage.spoken for line in lines(prose)]
    assert lines(SCRIPT, read_as="prose")[0].passage.spoken == "Ann: Is it late?"
    assert [line.speaker for line in lines("Ann: Alone.", read_as="script")] == ["Ann"]
    assert [line.speaker for line in lines(f"{prose}\n\nANN: Yes.", speakers={"ann": "piper"})][-2:] == ["", "ANN"]
    assert "its speakers are Ann and Ben" in refusal(lines, SCRIPT, speakers={"Anne": "piper"})


@pytest.mark.parametrize(
    "text",
    [
        "Monday: closed.\nTuesday: open until noon.",
        "Monday: Closed.\n\nTuesday: We open!\n\nMonday: Closed again.",
        "Warning: Do not open it!\n\nNote: You may need help.\n\nWarning: It is hot.\n\nThat is all.",
        "Question: Is it late?\nAnswer: Yes.\nQuestion: Why?\nAnswer: Fog.",
        "Step one: Wash it.\nSafety tip: Mind your hands!\nStep two: Dry it.\nSafety tip: Wear gloves.",
        "Parking: free for you.\nPets: welcome.\nParking: behind our house.",
        "Soil: Light and sandy.\nWater: Twice a week.\nSoil: Heavy clay.\nWater: Seldom.",
        "Storage: Keep it dry!\nDisposal: Ask your council.",
        "Mon: Closed.\nTue: We open at nine!\nMon: Closed.\nTue: We open at ten.",
        "Symptoms: You may feel dizzy.\nTreatment: Rest.\n\nSymptoms: Your head aches.\nTreatment: Water.",
        "Inhale: Fill your lungs.\nExhale: Let it go.\nInhale: Lift your arms.\nExhale: Lower your arms.",
        "English: Where are you?\nSpanish: ¿Dónde estás?\nEnglish: Thank you.\nSpanish: Gracias.",
        "Concern: Is it safe?\nResponse: We think so.\nConcern: Can I leave?\nResponse: You can.",
        "Is it late?\nA: Yes.\nB: No.\n\nIs it far?\nA: Yes.\nB: No.",
        "Speaker: Loud enough for you.\nBattery: Good.\nSpeaker: Too quiet!\nBattery: Poor.",
        "Ann: Bring your tent.\nBen: Bring your stove.",
        "Ann: Washing up.\nBen: Bins.\nAnn: Shopping.",
    ],
)
def test_where_a_text_may_not_be_a_script_no_word_is_dropped(lines, text):
    assert " ".join(line.passage.written for line in lines(text)).split() == text.split()


@pytest.mark.parametrize(
    ("text", "speakers"),
    [
        ("Alice: Hello, Bob.\nBob: Hi, Alice.", ["Alice", "Bob"]),
        ("Ann: The tide is out.\nBen: The boat is stuck.\nAnn: The rope is wet.", ["Ann", "Ben"]),
        ("ANN:\nIs it late?\n\nBEN:\nIt is.\n\nANN:\nThen we go.", ["ANN", "BEN"]),
        ("Ann: hi there\nBen: hello\nAnn: are you ok?", ["Ann", "Ben"]),
        ("Mr Day: Is it late?\nMrs Hall: Yes.\nMr Day: Go!", ["Mr Day", "Mrs Hall"]),
        ("Host: Welcome to the show.\nTadhg: Thanks.\nHost: Tell us more.", ["Host", "Tadhg"]),
        ("Quill: Who is there?\nZorblax: Only me.\nQuill: Come in.", ["Quill", "Zorblax"]),
        ("小明：你好。\n小红：你好。\n小明：再见。", ["小明", "小红"]),
    ],
)
def test_an_ordinary_dialogue_is_a_script(text, speakers):
    cast = assign_speakers(parse_manuscript(text), "auto", ())
    assert (cast.speakers(), cast.cautions) == (speakers, ())


def test_a_label_that_occurs_once_in_a_script_is_read_unless_it_is_a_name():
    cast = assign_speakers(parse_manuscript(f"{SCRIPT}Carl: Wait.\nBen: No.\n\nMoral: Never be late."), "auto", ())
    assert (cast.speakers(), cast.blocks[-1].text) == (["Ann", "Ben", "Carl"], "Moral: Never be late.")
    assert "such as 'Moral', are read aloud" in cast.cautions[0]


def test_a_script_keeps_the_labels_that_are_not_names(lines):
    said = lines(f"{SCRIPT}Warning: The pier is wet.\nRegardless: we go.\nBen: Fine.")
    assert [(line.speaker, line.passage.spoken) for line in said][3:] == [
        ("Ann", "Warning: The pier is wet."),
        ("Ann", "Regardless: we go."),
        ("Ben", "Fine."),
    ]


def test_a_doubtful_script_says_so_and_is_settled_by_naming_one_speaker(lines):
    text = "Ann: The tide is out.\nBen: The boat is stuck."
    assert "such as 'Ann', are read aloud" in assign_speakers(parse_manuscript(text), "auto", ()).cautions[0]
    assert [line.speaker for line in lines(text, speakers={"Ben": "piper"})] == ["Ann", "Ben"]
    interview = "Interviewer: Why?\nAuthor: I had to."
    assert [line.speaker for line in lines(interview, speakers={"Author": "piper"})] == ["Interviewer", "Author"]


def test_plain_text_has_its_chapters():
    text = "Tides\n\nPROLOGUE\nIt began.\nCHAPTER II. The Ebb\nSee\n\n"
    text += "Chapter 3 was the hardest.\n\nChapter Twenty-One\n\nEnd."
    book = parse_manuscript(text, "file.txt")
    assert (book.title, chapters(book)) == ("Tides", ["PROLOGUE", "CHAPTER II. The Ebb", "Chapter Twenty-One"])
    assert not chapters(parse_manuscript("It is all told in\nChapter 4\nof the other book."))


def test_with_no_blank_lines_a_long_line_is_a_paragraph(lines):
    assert [line.gap_s for line in lines(f"It rained{' and rained' * 20}. We left.\n“Go.”\nHe went.")][-3:] == [
        0.3,
        0.7,
        0.7,
    ]


def test_markdown_has_its_chapters_and_loses_only_its_marks(lines):
    text = "---\nauthor: Anonymous\n---\n# Tides\n\nEbb\n---\nSee [the map](m.png), press <Enter>.\n### Aside\n"
    text += "3. Row\n4. Rest\n\n## *Flood*\n\n```\n# not a heading\n```\nWait <break time='2s'/> now."
    book = parse_manuscript(text, "a.md")
    assert (book.title, book.author, chapters(book)) == ("Tides", "Anonymous", ["Ebb", "Flood"])
    assert [block.text for block in book.blocks][2:6] == ["See the map, press <Enter>.", "Aside", "3. Row", "4. Rest"]
    assert (lines(text, "a.md")[-1].gap_s, lines(text, "a.md")[-1].passage.spoken) == (2, "now.")


@pytest.mark.parametrize("version", [2, 3])
def test_an_epub_is_read_in_its_order_with_its_own_chapters(tmp_path, version):
    book = read_manuscript(write_epub(tmp_path / "a.epub", PAGES, CONTENTS, version))
    assert (book.title, book.author) == ("Tides & Times", "Anonymous")
    assert [(block.chapter, block.text) for block in book.blocks] == [
        ("Ebb", "I"),
        ("", "The tide turned."),
        ("", "It ran out."),
        ("Slack", "II"),
        ("", "Café doors shut."),
        ("Flood", "Night fell."),
    ]
    assert chapters(read_manuscript(write_epub(tmp_path / "b.epub", PAGES, {}, version))) == ["I", "II"]


def test_files_that_cannot_be_narrated_get_one_sentence(tmp_path, monkeypatch, lines):
    lock = '<encryption><CipherReference URI="book/text/end.xhtml"/></encryption>'
    locked = write_epub(tmp_path / "locked.epub", PAGES, CONTENTS, extra={"META-INF/encryption.xml": lock})
    assert "DRM" in refusal(read_manuscript, locked)
    for name, content, cause in [
        ("cut.epub", locked.read_bytes()[:700], "damaged"),
        ("book.pdf", b"%PDF-1.7", "damaged"),
        ("book.docx", b"PK", "damaged"),
        ("book.mobi", b"", "save it as plain text"),
        ("noise.txt", bytes(range(256)), "UTF-8"),
        ("empty.srt", b"", "no cue"),
    ]:
        (tmp_path / name).write_bytes(content)
        assert cause in refusal(read_manuscript, tmp_path / name)
    assert "Cannot read" in refusal(read_manuscript, tmp_path / "absent.epub")
    assert "over the limit" in refusal(parse_manuscript, "a" * (MAX_TEXT_CHARS + 1))
    assert "nothing to say" in refusal(lines, "* * *\n\n[pause]")
    assert "one go" in refusal(lines, "Hello there.", model="omnivoice", speech={"duration": 2})
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100_000)
    assert "unpack" in refusal(read_manuscript, write_epub(tmp_path / "big.epub", {"a": "word " * 50_000}, {}))


def test_marked_pauses_replace_the_usual_ones(lines):
    text = '[pause 2] One. [Pause: 1,5 s] Two [pause 250ms][pause] three.\n\n<break time="0s"/>\n\nFour. Five.'
    assert [line.gap_s for line in lines(text)] == [2, 1.5, 1.25, 0, 0.3]
    assert lines("He took a [pause for effect].")[0].passage.spoken == "He took a pause for effect."
    for mark in ("[pause 2h]", "[pause 9999s]", "[pause -1s]"):
        assert mark in refusal(lines, f"Wait {mark} now.")


def test_pronunciations_change_what_is_said_and_not_what_is_written(lines):
    listing = "# names\nSiobhan = Shivawn\r\nUS\tyou ess\nO’Neill Street -> Oh Neel Street\nC++: see plus plus\n\n"
    text = "SIOBHAN's US visa took us to O'Neill\nStreet, not Siobhans, for C++."
    (line,) = lines(text, pronunciations=listing)
    assert line.passage.spoken == "Shivawn's you ess visa took us to Oh Neel Street, not Siobhans, for see plus plus."
    assert line.passage.written == text
    assert Pronunciations("重庆=崇庆").apply("我在重庆住") == "我在崇庆住"
    assert "Line 2" in refusal(Pronunciations, "a = b\nSiobhan")
    assert "Line 2" in refusal(Pronunciations, "Nguyen = Win\nnguyen = Nwen")


def test_a_short_heading_is_read_in_the_language_of_its_book(lines):
    text = "Kapitel 1\n\nDer Zug kam spät am Abend an, und niemand wartete mehr auf dem Bahnsteig.\n\nUm 8."
    assert [line.passage.spoken for line in lines(text, model="omnivoice")][::2] == ["Kapitel eins", "Um acht."]


def test_a_passage_is_a_sentence_but_a_fragment_joins_its_neighbour(lines):
    text = "Oh. The ferry left without us. We waited until the morning."
    assert [line.passage.spoken for line in lines(text, model="omnivoice")] == [text[:30], text[31:]]


def test_a_pages_cdata_is_text():
    (part,) = extract_paragraphs(
        parse_html("<p>He wrote <![CDATA[a <b> & c]]> on it.</p><style><![CDATA[p {}]]></style>")
    )
    assert part.text == "He wrote a <b> & c on it."


@pytest.mark.parametrize(
    ("page", "texts"),
    [
        ("<head><title/><script src='a.js'/></head><p>One.<br>Two.</br></p>", ["One.\nTwo."]),
        ("<script>if (a<b) write('<p>')</script><p title='a > b' lang='<3'>One.</p>", ["One."]),
        ("<!DOCTYPE html><![if !supportLists]><p>One<!-- <p>Draft --> &amp; two.<![endif]>", ["One & two."]),
        ('<p class="open>One.</p><p>Two.</p>', ["One.", "Two."]),
        ("<p>If x <y, stop.</p><p>Use <script> or <!-- here.</p>", ["If x <y, stop.", "Use <script> or <!-- here."]),
        (f'<p>One<img src="data:{"A" * 50_000}"/>.</p>', ["One."]),
        (f"<p>{'A &amp; B. ' * 1000}</p>", [("A & B. " * 1000).strip()]),
        (f"<p>&#{'9' * 5000};</p>", [f"&#{'9' * 5000};"]),
    ],
    ids=["xhtml", "script", "declarations", "open quote", "never closed", "long tag", "long text", "long reference"],
)
def test_damaged_or_unusual_html_keeps_its_words_and_adds_none(page, texts):
    assert [paragraph.text for paragraph in extract_paragraphs(parse_html(page))] == texts


@pytest.mark.parametrize(
    "markup",
    [
        '<img alt="a <b>bold</b> sign" src="sign.png"/>',
        "<a title='<p>A note</p><!-- draft -->' href='#note'></a>",
        f'<img alt="a > b" src="data:{"A" * 50_000}"/>',
        f'<span hidden style="{"A" * 50_000}">Unseen</span>',
        f'<img alt="&#{"9" * 5000};"/>',
        r"""<script>write("</p><script src='a.js'><\/script><script/>", "Code")</script>""",
    ],
    ids=["tag in a value", "block in a value", "long picture", "long hidden", "long reference", "tags in a script"],
)
def test_attribute_values_and_code_are_not_spoken_and_hide_no_words(markup):
    page = parse_html(f"<p>One{markup}.</p><p>Two.</p>")
    assert [paragraph.text for paragraph in extract_paragraphs(page)] == ["One.", "Two."]


def test_a_cue_may_mention_two_times():
    words = "From 1:00:00.0 to 2:00:00.0 we waited."
    assert parse_manuscript(f"1\n00:00:01,000 --> 00:00:02,000\n{words}\n", "a.srt").blocks[0].text == words


def test_a_narration_that_was_stored_by_the_first_release_opens(bare_services):
    record = (
        '{"format":1,"id":"%s","manuscript":{"blocks":[{"text":"Hello.","speaker":"","chapter":"One","is_heading":false,'
        '"timing":null}],"title":"A","author":"","cautions":[]},"direction":{"seed":4,"loudness":"podcast"},'
        '"fixes":{},"redos":{}}'
    ) % (name := "a" * 32)
    (file := bare_services.narrations.folder / name / "narration.json").parent.mkdir(parents=True)
    file.write_text(record)
    stored = bare_services.narrations.get(name)
    assert isinstance(stored, Narration)
    assert (chapters(stored.manuscript), stored.direction) == (["One"], NarrationOptions(seed=4, loudness="podcast"))
    file.write_text(record.replace('"format":1', '"format":22'))
    with pytest.raises(Exception, match="newer Tonewright"):
        bare_services.narrations.get(name)
    assert "not in the library" in refusal(bare_services.narrations.remove, "../takes")


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("Ng,Ing,", "Ing"),
        (",Ng,Ing", "Ing"),
        ("Ng;Ing;a surname", "Ing"),
        ("Ng\tIng\ta surname", "Ing"),
        ('Ng,"Ing,Eng",a surname', "Ing,Eng"),
        ("Ng, Ing, Junior", "Ing, Junior"),
        ("Ng,1,000", "1,000"),
    ],
)
def test_a_spreadsheets_other_columns_are_not_spoken(row, said):
    assert Pronunciations(row).apply("Ng") == said
