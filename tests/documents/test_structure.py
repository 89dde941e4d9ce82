"""A text's headings, matter, verse and speakers are found by rule, whichever book it is."""

import pytest

from studio.core.errors import InputError
from studio.documents.chapters import list_chapters, parse_chapter_numbers, select_chapters
from studio.documents.dialogue import has_dialogue
from studio.documents.loading import assign_speakers, parse_manuscript
from studio.documents.manuscript import DIALOGUE, Manuscript, TextBlock
from studio.documents.paragraphs import OutlineEntry, Paragraph
from studio.documents.structure import build_manuscript
from studio.library.narration_records import Fix, Narration, NarrationOptions, blocks_by_key
from studio.narration.fixes import apply_fixes, carry_over_fixes
from studio.narration.script import LINE_S, SCENE_S, STANZA_S, build_script
from studio.speech.options import SpeechOptions
from studio.text.passages import CLAUSE_S, PARAGRAPH_S
from tests.support.books import PROSE, body_texts, body_titles, matter_titles

STORY = f"Chapter 1\n\n{PROSE}\n\nChapter 2\n\nIt ended."
PLAY = """FIRST ACT

A quay at dawn.

LANE.  Yes, sir.  [Hands them over.]  Is that all?

MR. DAY [Languidly].  I think so. [pause 2s]

Well.  Perhaps not.

[Exit LANE.

LANE.  Good day.

CURTAIN"""


def with_prose(*headings):
    return "".join(f"{heading}\n\n{PROSE} {PROSE} {PROSE}\n\n" for heading in headings)


def said(text, names=(), language="en"):
    blocks = assign_speakers(parse_manuscript(text), "auto", names).blocks
    options = {block.speaker: SpeechOptions(text="Hi.", language=language) for block in blocks}
    return build_script({str(number): block for number, block in enumerate(blocks)}, options, "").lines


@pytest.mark.parametrize(
    "headings",
    [
        ["ADVENTURE I. A SCANDAL", "ADVENTURE II. A LEAGUE", "III. THE CARBUNCLE"],
        ["FIRST ACT", "THE SECOND ACT"],
        ["I.", "II."],
        ["I", "II", "III"],
        ["1", "2", "3"],
        ["One", "Two"],
        ["I. The Quay", "II. The Bar"],
        ["1. The Quay", "2. The Bar"],
        ["CHAPTER THE FIRST", "Chapter Twenty-One: Home"],
        ["Letter 1", "Letter 2", "Chapter 1"],
        ["BOOK ONE", "I", "II"],
        ["Erstes Kapitel", "2. Kapitel", "Kapitel drei", "Kapitel4"],
        ["Chapitre premier", "Deuxième partie", "Chapitre XII"],
        ["Capítulo primero", "Capitolo secondo", "Hoofdstuk 3", "Rozdział czwarty"],
        ["Глава первая", "ГЛАВА II", "Глава3"],
        ["第一章 潮水", "第二章黎明", "第３話：夜", "제4장", "제 5 장 바다"],
        ["अध्याय १", "บทที่2", "Chương 3", "4. fejezet"],
        ["Sura 1", "Sura 2"],
        ["THE QUAY", "THE BAR"],
        ["\n\nThe Quay", "\n\nThe Bar", "\n\nHome"],
    ],
    ids=lambda headings: headings[0].strip(),
)
def test_headings_open_chapters_as_books_have_them(headings):
    assert body_titles(parse_manuscript(with_prose(*headings))) == [heading.strip() for heading in headings]


@pytest.mark.parametrize(
    ("heading", "title"),
    [
        ("CHAPTER I\nThe Quay", "CHAPTER I. The Quay"),
        ("CHAPTER I.\n\nThe Widow and her Child.", "CHAPTER I. The Widow and her Child."),
        ("I.\n\nTHE QUAY", "I. THE QUAY"),
        ("Chapter 1\n\n“Go.”", "Chapter 1"),
        ("Chapter 1\n\nI.", "Chapter 1"),
    ],
)
def test_a_title_may_stand_on_the_next_line(heading, title):
    assert body_titles(parse_manuscript(with_prose(heading, "II.")))[0] == title


@pytest.mark.parametrize(
    "text",
    [
        "1. Milk\n\n2. Eggs\n\n3. Flour",
        with_prose("1. Heat the oven.", "2. Wait for it."),
        with_prose("Figure 1", "Figure 2"),
        with_prose("1814.", "1815."),
        with_prose("The first part--which is short--is sung.", "I", "Henry VIII"),
        with_prose("Contents", "Two screws and a key", "Index", "Notes"),
        with_prose("1. Bolt\n2. Nut\n3. Key", *["More."] * 5, "1. Bolt\n2. Nut\n3. Key"),
    ],
)
def test_what_only_looks_like_a_heading_or_matter_is_ordinary_text(text):
    manuscript = parse_manuscript(text)
    assert [block for block in manuscript.blocks if block.chapter or block.is_matter] == []


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"© 2020 Ann\n\nHe died.\n\nNobody came.\n\nI asked why.\n\nShe left.\n\n{STORY}", "Nobody came."),
        (f"Published in 1920, the novel failed.\n\n{STORY}", "the novel failed"),
        (f"An ISBN is a number.\n\n{STORY}", "is a number"),
        (f"# Poems\n\n© 2020 Ann\n\n## Fog\n\nThe fog is in\nand on the bar\n\n## Sun\n\n{PROSE}", "The fog"),
        (with_prose("# Flight", "# Cover", "# Books by the Sea"), "Cover"),
        (with_prose("# Wages") + "# The Price Index\n\nIt rose in 1920.\n\nIt fell in 1921.", "It rose"),
        (with_prose("# Verbs") + "# Tables\n\nI was born in 1990.\n\nHe left at 5.", "I was born"),
        (f"{STORY}\n\n\n\nFOOTNOTES:\n\n[1] A note.\n\nTHE LAST WORD\n\nWe all went home.", "went home"),
        (f"Tides\n\n\n\nTranscriber's Note\n\nA slip is mended.\n\n{PROSE * 40}", PROSE),
    ],
    ids=range(9),
)
def test_the_authors_own_words_are_not_taken_for_matter(text, kept):
    assert kept in " ".join(body_texts(parse_manuscript(text)))


@pytest.mark.parametrize(
    ("headings", "spoken"),
    [
        (["XLIII", "XLIV"], ["forty-three", "forty-four"]),
        (["I. The Quay", "II. The Bar"], ["one, the quay", "two, the bar"]),
        (
            ["ADVENTURE I. A SCANDAL", "ADVENTURE II. A LEAGUE"],
            ["adventure one / a scandal", "adventure two / a league"],
        ),
        (["# B", "# C", "# I Am Born"], ["b", "c", "i am born"]),
    ],
)
def test_a_headings_numeral_is_said_as_its_number_and_shown_as_written(headings, spoken):
    lines = said("\n\nYes, we went.\n\n".join([*headings, ""]))
    all_spoken = " / ".join(line.passage.spoken for line in lines).lower()
    assert [part.strip(" ./") for part in all_spoken.split("yes, we went")[:-1]] == spoken
    assert headings[0].strip("# ").startswith(lines[0].passage.written.strip())


@pytest.mark.parametrize(
    "contents",
    [
        "CONTENTS\n\nChapter 1\nChapter 2",
        "Chapter 1\n\nChapter 2",
        "Table of Contents\nChapter 1 ...... 3\nChapter 2 ...... 9",
        "Inhalt\n\n I. The Quay and what\n    lay there    3\nII. The Bar    9",
        "CONTENTS\n\nCHAPTER I\n\nThe boats go out--a storm comes up and they are lost.\n\nCHAPTER II\n\nThey return.",
    ],
)
def test_a_contents_list_is_left_out_and_opens_no_chapters(contents):
    book = parse_manuscript(f"{contents}\n\n{STORY}")
    assert (body_texts(book), len(matter_titles(book))) == (STORY.split("\n\n"), 1)
    assert body_titles(book) == ["Chapter 1", "Chapter 2"]


def test_matter_is_left_out_listed_and_can_be_put_back():
    header = "Title: Tides\nAuthor: Anonymous\nRelease Date: May 1, 2001 [EBook #1999]\nLanguage: German\n"
    header += "*** START OF THE PROJECT GUTENBERG EBOOK TIDES ***\n\nProduced by a volunteer.\n\n"
    front = "TIDES\n\nCopyright 1901. All rights reserved.\n\nNo part may be used without the permission of anyone.\n\n"
    back = "\n\n[Illustration: The bar\n\nat dawn]\n\nINDEX\n\nBar, 3\nBoats, 4, 9\n\n"
    back += "*** END OF THE PROJECT GUTENBERG EBOOK TIDES ***\nSection 1. Terms"
    book = parse_manuscript(f"{header}{front}PREFACE\n\n{PROSE}\n\n{STORY}{back}")
    assert (book.title, book.author, book.year, book.language) == ("Tides", "Anonymous", "2001", "de")
    assert body_titles(book) == ["PREFACE", "Chapter 1", "Chapter 2"]
    assert [title.split()[-1] for title in matter_titles(book)] == [
        "header",
        "pages",
        "INDEX",
        "licence",
        "illustrations",
    ]
    chapters = list_chapters(book)
    assert parse_chapter_numbers("", chapters) == {1, 2, 3}
    assert list(select_chapters(book, parse_chapter_numbers("ALL", chapters)).values()) == list(book.blocks)
    chosen = select_chapters(book, parse_chapter_numbers("3 - 3, 5", chapters), {3: "The End"})
    assert [block.chapter for block in chosen.values() if block.chapter] == ["Front pages", "The End"]
    assert (parse_chapter_numbers("2-", chapters), chapters[2].words) == ({2, 3}, 4)
    for choice in ("0", "9", "3-2", "two", ",", "1-99999999999"):
        with pytest.raises(InputError, match="chapters"):
            parse_chapter_numbers(choice, chapters)


def test_a_text_with_no_matter_keeps_its_title_in_its_first_chapter():
    book = parse_manuscript(f"Tides\n\nby Anonymous\n\n{STORY}")
    first = list_chapters(book)[0]
    assert (first.title, first.blocks) == ("Chapter 1", range(4))


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("A warm recep-\ntion.", "A warm reception."),
        ("The so-\ncalled one-\neyed car-\npet.", "The so-called one-eyed carpet."),
        ("He said “[I]t works” and “[A] dog”.", "He said “[I]t works” and “[A] dog”."),
        ("Figs Sold    10\nNuts Sold    12\nEggs Sold    13", "Figs Sold    10\nNuts Sold    12\nEggs Sold    13"),
        ("A well-\nknown mother-in-\nlaw.", "A well-known mother-in-law."),
        ("A sea-wall. The sea-\nwall, pre-\nand post-war.", "A sea-wall. The sea-wall, pre- and post-war."),
        ("[Illustration]\n\n[Illustration: W]inter came[A] at [Pg 12]last.", "Winter came at last."),
    ],
)
def test_the_printers_marks_are_not_read(text, read):
    assert body_texts(parse_manuscript(text)) == [read]


def test_a_volume_that_begins_with_its_own_contents_is_a_chapter():
    titles = ["North", "South"]
    paragraphs = []
    for title in titles:
        paragraphs += [Paragraph("Contents", anchors=(title,)), Paragraph("Quay .... 3\nBar .... 9")]
        paragraphs.append(Paragraph(f"{title} it was. {PROSE}"))
    outline = [OutlineEntry(title, title, 0) for title in titles]
    assert body_titles(build_manuscript(paragraphs, outline=outline)) == titles


@pytest.mark.parametrize(
    "stanza",
    [
        "The boats go out at break of day\nAnd cross the bar alone,\nThe gulls come down to watch them go",
        "so much\nof what we carry down to the water\nis salt\nand rope and the smell of tar\nagain",
        "  The boats go out at break of day\n    And cross the bar alone,        10\n  The gulls come down",
    ],
)
def test_verse_pauses_at_its_lines_and_stanzas(stanza):
    lines = said(f"{stanza}\n\n{stanza}")
    gaps = [LINE_S] * stanza.count("\n")
    assert [line.gap_s for line in lines] == [0, *gaps, STANZA_S, *gaps]
    assert "ten" not in " ".join(line.passage.spoken for line in lines)


def test_wrapped_prose_is_not_verse():
    text = "The boats went out at the break of day, as they had since\nMarch, and nobody on the quay thought to\nask."
    assert len(said(text)) == 1


@pytest.mark.parametrize("mark", ["* * * * *", "  *   *   *\n\n *  *", "---", "⁂", "#"])
def test_a_scene_break_is_longer_than_a_paragraphs(mark):
    assert [line.gap_s for line in said(f"We left.\n\nIt rained.\n\n{mark}\n\nWe came home.")] == [
        0,
        PARAGRAPH_S,
        SCENE_S,
    ]


@pytest.mark.parametrize(
    "text",
    [
        PLAY,
        PLAY.replace("LANE.  ", "LANE.\n"),
        PLAY.replace("LANE.  ", "LANE\n\n"),
        PLAY.replace("LANE.  ", "_LANE._ "),
        PLAY.replace("LANE.  ", "LANE: "),
        PLAY.replace("[Hands them over.]", "(_Hands them over._)"),
        PLAY.replace("FIRST ACT", "# One"),
    ],
)
def test_a_published_play_has_speakers_and_directions(text):
    play = assign_speakers(parse_manuscript(text), "auto", ())
    assert [("-" if block.is_direction else block.speaker, block.text) for block in play.blocks][1:] == [
        ("", "A quay at dawn."),
        ("LANE", "Yes, sir."),
        ("-", "Hands them over."),
        ("LANE", "Is that all?"),
        ("-", "Languidly"),
        ("MR. DAY", "I think so. [pause 2s]"),
        ("MR. DAY", "Well.  Perhaps not."),
        ("-", "Exit LANE."),
        ("LANE", "Good day."),
        ("-", "CURTAIN"),
    ]
    assert "LANE" in assign_speakers(parse_manuscript(text), "prose", ()).blocks[2].text


@pytest.mark.parametrize(
    "text",
    [
        "NOTE. Keep it dry!\n\nWARNING. It is hot!\n\nNOTE. Wear gloves.",
        "Yes. We went.\n\nNo. We did not.\n\nYes. We did!",
        "Mr. Day came in.\n\nMrs. Hall left.\n\nMr. Day sat down.",
        "ANCHOR. A hook.\n\nBOOM. A spar.\n\nCLEAT. A peg.",
    ],
)
def test_what_only_looks_like_a_play_keeps_every_word(text):
    assert body_texts(assign_speakers(parse_manuscript(text), "auto", ())) == text.split("\n\n")


def test_a_play_that_an_earlier_version_stored_keeps_its_blocks_and_its_fixes_follow_a_new_reading():
    stored = Manuscript(tuple(map(TextBlock, PLAY.split("\n\n"))))
    assert assign_speakers(stored, "auto", ()) == stored
    key, block = list(blocks_by_key(stored).items())[-2]
    fix = Fix.create(key, block.text.index("Good"), "Good day.", "Good night.")
    earlier = Narration(manuscript=stored, direction=NarrationOptions(), fixes=(fix,))
    again = Narration(manuscript=parse_manuscript(PLAY), direction=NarrationOptions())
    fixed = apply_fixes(blocks_by_key(again.cast_manuscript()), carry_over_fixes(earlier, again))
    assert ("LANE", "Good night.") in [(block.speaker, block.text) for block in fixed.values()]


@pytest.mark.parametrize(
    ("text", "speech"),
    [
        ("“Go,” she said, “and be quick.” He went.", ["“Go,”", "“and be quick.”"]),
        ('"Go," she said. The "upper ten" went.', ['"Go,"']),
        ("‘It’s the boys’ boat,’ she said. ’Twas Ann’s ‘own’ boat.", ["‘It’s the boys’ boat,’"]),
        ("“He said ‘no,’ and left.\n\n“So I went,” she said.", ["“He said ‘no,’ and left.", "“So I went,”"]),
        ("»Ach Gott,« sagte er. »Nein!«", ["»Ach Gott,«", "»Nein!«"]),
        ("„Geh“, sagte sie.", ["„Geh“"]),
        ("« Viens ! » dit-elle.", ["« Viens ! »"]),
        ("—Ven —dijo ella—. Es tarde.", ["—Ven —", "Es tarde."]),
        ("「行こう」と彼は言った。", ["「行こう」"]),
    ],
)
def test_quoted_dialogue_can_take_a_second_voice(text, speech):
    story = parse_manuscript(text)
    blocks = assign_speakers(story, "auto", [DIALOGUE]).blocks
    assert [block.text.strip() for block in blocks if block.speaker == DIALOGUE] == speech
    assert "".join(block.text for block in blocks) == text.replace("\n", "")
    assert has_dialogue(story)
    assert assign_speakers(story, "auto", ()).speakers() == [""]


def test_a_change_of_voice_within_a_sentence_is_a_short_pause():
    assert [line.gap_s for line in said("“Go,” she said.\n\nHe went.", [DIALOGUE])] == [0, CLAUSE_S, PARAGRAPH_S]
    assert not has_dialogue(parse_manuscript('The "upper ten" went.'))
