"""Lyrics as people paste them give the same sheet as a clean copy."""

import html
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.core.errors import InputError
from studio.text.lyrics.sheet import clean_lyrics, lyrics_warnings

LIMIT = 10_000
FEW_TAGS = frozenset({"intro", "verse", "pre-chorus", "chorus", "hook", "bridge", "solo", "break", "inst", "outro"})
both_models = pytest.mark.parametrize("tags", [FEW_TAGS, None], ids=["few tags", "free tags"])

CLEAN = """[verse]
Rain on the roof
We're at the café

[chorus]
Row me home
Row me home

[bridge]
Salt & smoke

[chorus]
Row me home
Row me home"""

PASTED = {
    "Genius, scraped": "123 ContributorsTranslationsEspañolRow Me Lyrics“Row Me” is a song about… Read More\xa0"
    "[Verse 1: Ada Vale]\nRain on\u2005th\u0435 roof\nWe’re at the café\n\n[Chorus: Ada & Bo]\nRow me home\n"
    "See Ada Vale LiveGet tickets as low as $41You might also likeRow me home\n\n[Bridge]\nSalt & smoke\n\n"
    "You might also like\n[Chorus]\nRow me home\nRow me home27Embed",
    "Genius, copied": "1 Contributor\nRow Me Lyrics\n[Produced by Bo]\n\n[Verse 1]\nRain on the roof\nWe're at the café"
    "\n\n[Chorus]\nRow me home [?]\nRow me home\n\nYou might also like\nTide\nAda\nMoor\nBo\nFen\nCy\n"
    "[Bridge]\nSalt & smoke\n\n[Chorus]\nEmbed",
    "a chord site": "Capo: 2nd fret\nTuning: E A D G B E\nKey: Am\nAm x02210\n\n[Verse 1]\n\ne|--0--1h3--|\n"
    "B|--1-----| x2\nAm          F\nRain on the roof\nA\nWe're at the café\n\n[Chorus]\n| C . . . | G/B | x2\n"
    "Row me home x2\n\n[Bridge] Dm7 E7sus4\n(N.C.)\nSalt & smoke\n\n[Chorus]\nC G",
    "ChordPro": "{title: Row Me}\n{artist Ada: Vale}\n# my own chords\n{sot}\nlet ring\n{eot}\n"
    '{start_of_verse: label="Verse 1"}\n[Am]Rain on the [F]roof\nWe\'re at the ca[G/B]fé [*Rit.]\n{end_of_verse}\n\n'
    "{soc}\n[C] [G] (x2)\nRow me home\n{c: x2}\n{eoc}\n\n{comment: Bridge}\n{c: slowly}\nSalt & smoke\n\n{chorus}",
    "a chat": "# Row Me 🎵\n\n```text\n**Verse 1:**  \n*Rain on the roof* 🌧️\\\n> We're at the __café__\n\n---\n\n"
    "## Chorus\n\n🎶 Row me home (2x) 🎶\n\n**Bridge**\nSalt & smoke👩🏽‍🎤\n\n*(Repeat Chorus)*\n```",
    "a web page": "<p><b>[Verse]</b><br>\nRain&nbsp;on the roof<br/>We&#39;re at the caf&eacute;</p><p><i>[Chorus:]</i>"
    "<br>[Ada:]<br>Row me home [x2]</p><p>[Bridge]<br>Salt &amp;amp; smoke</p>[Chorus]<br><br>"
    "Writer(s): Ada Vale<br>Submit Corrections",
    "LRC": "[ti:Row Me]\n[offset:+20]\n[00:00.00] 作词 : Ada\n[verse]\n[00:01.00]<00:01.00> Rain <00:01.50> "
    "on the roof\n[00:03.5]We're at the café\n[00:04.00]\n[00:05.00][00:20.00][chorus]\n"
    "[00:06.00][00:08.00][00:21.00][01:02.00]Row me home\n[00:09.00][00:19.00]\n[00:10][bridge]\n"
    "[00:11:20]Salt & smoke",
    "a notebook": "Title: Row Me\nWords by: Ada\n\nVERSE ONE\nRain on the roof\nWe're at the café\n\n"
    "Chorus: Row me home\n(x2)\n\nBridge\nSalt & smoke\n\nRepeat chorus",
    "a song book": "1. Strophe\n(Am)Rain on the (F)roof\nWe're at the café\n\nRefrain:\n|: Row me home :|\n\n"
    "- Bridge -\nSalt & smoke\n\n(Refrain)",
    "a chat's whole answer": f"Sure! Here's a song about rain:\n\n**Title: Row Me**\n\n{CLEAN}\n\n---\n\n"
    "Let me know if you'd like any changes!",
    "a shell": CLEAN.replace("\n", "\\n"),
}
LOOKALIKES = [
    *("A", "Am", "Am I", "A B C", "B-A-D", "E", "Do Re Mi", "La La La", "Amin", "A, a, a", "Dad", "Be a Bee", "AM FM"),
    *("Hm", "Hm, Hm", "D.C.", "D-A-D-A", "Chorus, sing softly", "Voices break", "One chorus", "Verse 2 is next"),
    *("(Chorus: row me home)", "Chorus (row me home)"),
    *("Break, repeat", "[I hear your voice]", "--ooh--", "-- oh oh oh --", "-- stop --"),
    *("Monday: closed", "Chorus of angels", "Chorus, sing for me", "Bridge", "Break", "Solo", "The end", "Refrain"),
    *("Bridge: burned", "Solo tú", "Break, break, break", "Verse after verse", "Repeat", "Repeat after me", "Drop 2"),
    *("Hold on (hold on)", "(ooh, ooh)", "(break it)", "I told you (twice)", "(A) little more", "{so they say}"),
    *("My 4x4", "4 x 4", "In my BMW X5", "Go 10x", "Two times", "At 4:44", "1999", "#1 fan", "f**k this s***", "2 * 3"),
    *("You might also like the rain", "Embed it in me", "I embed", "Key: under the mat", "Source: my heart"),
    *("Written by the rain", "Title: none", "- Who's there?", "1. Wake up", "snake_case_love", "R&B; soul", "x"),
    *(
        "我们在河边唱歌（唱歌）",
        "サビた心",
        "Ｌｏｖｅ",
        "사랑해요",
        "Припев мой тихий",
        "في قلبي",
        "می\u200cخواهم",
        "चाँद और तारे",
    ),
]


def clean(lyrics, tags=FEW_TAGS):
    return clean_lyrics(lyrics, LIMIT, tags)


@both_models
@pytest.mark.parametrize("source", PASTED)
def test_pasted_lyrics_equal_the_clean_sheet(source, tags):
    assert clean(PASTED[source], tags) == clean(CLEAN, tags)


@pytest.mark.parametrize(
    "sheet",
    [
        *(CLEAN, "", "[instrumental]", "[intro]\n[verse]\n[chorus]", "[verse] We sing\n[chorus]\n\nLoud [solo] again"),
        *("One\n\nTwo\nThree", "[chorus]\n\nOne\n\n[chorus]\n\nTwo", "[verse]\nOne\n\n[bridge]\nTwo\n\n[bridge]"),
    ],
)
def test_a_clean_sheet_stays_as_it_is(sheet):
    assert clean(sheet) == sheet


@both_models
def test_words_that_look_like_markup_are_kept(tags):
    for line in LOOKALIKES:
        for sheet in (f"{line}\nRain", f"[chorus]\nRain\n{line}\nRoof", f"Rain\n{line}"):
            assert clean(sheet, tags).replace("[Chorus]", "[chorus]") == sheet


def test_a_chord_sheet_keeps_the_words_under_its_chords():
    assert clean("G   D7\nAm I\nF#m\nA\nC\nLa La La\nG D\nA B C") == "Am I\nA\nLa La La\nA B C"


@pytest.mark.parametrize(
    "chords", ["G C D", "Am Em", "A     E", "Bbmaj7 F#m7b5", "C7(#9) Dsus", "G-D-Em", "DO SOL LAm", "Cadd9 / / /"]
)
def test_a_line_of_chords_is_left_out(chords):
    assert clean(f"{chords}\nRain") == "Rain"


def test_single_chords_are_known_by_their_company():
    assert clean("G\nRain\nC\nRoof\nA\nHome") == "Rain\nRoof\nHome"
    acrostic = "A\nis for apple\nB\nis for bell"
    assert clean(acrostic) == acrostic


@pytest.mark.parametrize(
    ("typed", "few", "free"),
    [
        ("[verse]", "[verse]", "[Verse 1]"),
        ("[Verse 2: Ada & Bo]", "[verse]", "[Verse 2]"),
        ("Verse II (Ada)", "[verse]", "[Verse 2]"),
        ("Verse 1 - Rain on the roof", "[verse]\nRain on the roof", "[Verse 1]\nRain on the roof"),
        ("Verse 1 - soft piano and strings", "[verse]", "[Verse 1 - soft piano and strings]"),
        ("Verse 1 - Yesterday", "[verse]\nYesterday", "[Verse 1]\nYesterday"),
        ("Verse 1 – Hold fast", "[verse]\nHold fast", "[Verse 1]\nHold fast"),
        ("Verse 1 - 夜の街", "[verse]\n夜の街", "[Verse 1]\n夜の街"),
        ("Verse 1 - Ada & Bo", "[verse]", "[Verse 1 - Ada & Bo]"),
        ("[Verse 3 Ada]", "[verse]", "[Verse 3]"),
        ("2nd verse:", "[verse]", "[Verse 2]"),
        ("[Chorus - anthemic]", "[chorus]", "[Chorus - anthemic]"),
        ("[Chorus: whispered]", "[chorus]", "[Chorus - whispered]"),
        ("**[Final Chorus]**", "[chorus]", "[Final Chorus]"),
        ("PRE CHORUS", "[pre-chorus]", "[Pre-Chorus]"),
        ("[Post-Chorus]", "[chorus]", "[Post-Chorus]"),
        ("(Guitar solo)", "[solo]", "[Guitar Solo]"),
        ("[Instrumental]", "[inst]", "[Instrumental]"),
        ("Intro: Am F C G", "[intro]", "[Intro]"),
        ("【副歌】", "[chorus]", "[Chorus]"),
        ("Припев：", "[chorus]", "[Chorus]"),
        ("[1절]", "[verse]", "[Verse 1]"),
        ("[𝐁𝐫𝐢𝐝𝐠𝐞]", "[bridge]", "[Bridge]"),
        ("[raspy vocal]", "", "[raspy vocal]"),
        ("[hold fast]", "[hold fast]", "[hold fast]"),
        ("[your voice]", "[your voice]", "[your voice]"),
        ("[oh my love]", "[oh my love]", "[oh my love]"),
    ],
)
def test_each_model_gets_the_tags_that_it_reads(typed, few, free):
    assert [clean(f"{typed}\nRain", tags) for tags in (FEW_TAGS, None)] == [
        f"{tag}\nRain".strip() for tag in (few, free)
    ]


@pytest.mark.parametrize(
    ("typed", "sung"),
    [
        ("One/Two (x3)", "One/Two/Two/Two"),
        ("One X2/唱歌（×2）", "One/One/唱歌/唱歌"),
        ("One (x2), two/(2x) Three", "One/One/two/Three/Three"),
        ("Hook:/One//Hook: repeat", "[hook]/One//[hook]/One"),
        ("One//Two/Three/x2//Four", "One//Two/Three/Two/Three//Four"),
        ("One/Two//(repeat)", "One/Two/One/Two"),
        ("One/|: Two/Three :|", "One/Two/Three/Two/Three"),
        ("[Chorus x2]/One//[Verse]/Two", "[chorus]/One//[chorus]/One//[verse]/Two"),
        ("Chorus:/(2 times)/One", "[chorus]/One//[chorus]/One"),
        ("Chorus/One//Verse 2/Two//Repeat chorus twice", "[chorus]/One//[verse]/Two//[chorus]/One//[chorus]/One"),
        ("[Chorus:]/One//Two//[Chorus]//Three", "[chorus]/One//Two//[chorus]/One//Three"),
        ("[Chorus]/One//[Repeat Chorus]/One", "[chorus]/One//[chorus]/One"),
        ("[Chorus 1]/One/[Chorus 2]/Two/[Chorus 1]/[Chorus]", "[chorus]/One/[chorus]/Two/[chorus]/One/[chorus]/Two"),
        ("[Verse 1]/One/[Verse 2]/Two/Repeat verse 1", "[verse]/One/[verse]/Two/[verse]/One"),
        ("[Chorus]/One/[Chorus - instrumental]/[Post-Chorus]", "[chorus]/One/[inst]/[inst]"),
        ("1. One//2. Two", "[verse]/One//[verse]/Two"),
    ],
)
def test_repeats_are_written_out(typed, sung):
    assert clean(typed.replace("/", "\n")) == sung.replace("/", "\n")


@pytest.mark.parametrize("header", ["", "WEBVTT\nKind: captions\n\n"])
def test_subtitles_give_their_lines(header):
    cues = "1\n00:00:01,000 --> 00:00:02,000\n♪ <i>Rain</i> ♪\n\n2\n00:00:03,000 --> 00:00:04,000\n1999\n"
    assert clean(header + cues) == "Rain\n1999"


@pytest.mark.parametrize(
    "lyrics",
    ["Row me home tonight (x999)", "[Chorus x999]\nRow (x999)", "[Chorus]\nRow (x999)" + "\n[Chorus]" * 900,
     "[00:01]" * 700 + "la " * 1500],
    ids=["line", "nested", "recalled", "timed"],
)  # fmt: skip
def test_repeats_respect_the_limit(lyrics):
    with pytest.raises(InputError, match=r"repeats written out.*10,000 characters"):
        clean(lyrics)


def test_repeats_may_fill_the_limit():
    assert len(clean_lyrics("Row (x3)", 11)) == 11


@both_models
@pytest.mark.parametrize(
    "lyrics", ["\ufeff\u200b", "🎵", "[Am] [F]", "[Verse 1]\nAm F C G", "[ar:Ada]\n[00:01.00]", "x2"]
)
def test_lyrics_with_nothing_to_sing_are_refused(lyrics, tags):
    with pytest.raises(InputError, match=r"no words to sing.*\[instrumental\]"):
        clean(lyrics, tags)


def test_an_instrumental_may_be_asked_for_in_any_spelling():
    assert {clean(lyrics) for lyrics in ("[Instrumental]", "(Instrumental)", "♪ instrumental ♪")} == {"[instrumental]"}


def test_warnings():
    assert "will be an instrumental" in lyrics_warnings("[verse]\n[chorus]")[0]
    assert "[oh my love]" in lyrics_warnings("[oh my love]\nRain", FEW_TAGS)[0]
    assert not any(lyrics_warnings(sheet, FEW_TAGS) for sheet in (CLEAN, "", "[instrumental]"))
    assert not lyrics_warnings("[oh my love]\nRain")


WORDS = st.sampled_from(["rain", "Am I", "a", "café", "chorus of", "(ooh)", "we're", "R&B", "夜の街", "사랑", "день"])
LINES = st.lists(WORDS, min_size=2, max_size=4).map(" ".join)
SONGS = st.lists(
    st.tuples(st.sampled_from(["verse", "chorus", "bridge", "outro"]), st.lists(LINES, min_size=1, max_size=3)),
    min_size=1,
    max_size=4,
)
HEADING_STYLES = ["[{}]", "[{}: Ada]", "{}:", "**[{}]**", "**{}**", "### {}", "({})", "【{}】", "<b>[{}]</b>\n"]
LINE_STYLES = [
    *("{}", "[Am]{} [F#m7]", "G  D/F#\n{}", "{} 🎶", "[01:02.03]{}", "*{}*", "> {}  ", "\t{}<br>", "e|--3--|\n{}"),
]
ENCODINGS = [
    str,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r").replace(" ", "\xa0"),
    lambda text: unicodedata.normalize("NFD", text).replace("'", "’"),
    html.escape,
]


@both_models
@given(SONGS, st.randoms(use_true_random=False))
def test_any_mix_of_styles_equals_the_clean_sheet(tags, song, random):
    sheet = "\n\n".join("\n".join([f"[{name}]", *lines]) for name, lines in song)
    sections = []
    for name, lines in song:
        heading = random.choice(HEADING_STYLES).format(name.title())
        if heading.endswith("\n"):  # a blank line under one chorus of several would mean a repeat
            heading = heading.strip() if name == "chorus" else heading
        sections.append("\n".join([heading, *(random.choice(LINE_STYLES).format(line) for line in lines)]))
    pasted = random.choice(ENCODINGS)("\n\n".join(sections))
    assert clean(sheet) == sheet
    assert clean(pasted, tags) == clean(sheet, tags)


SCRAPS = [
    *("[", "]", "(", ")", "{", "}", "*", "**", "_", "#", ":", "|:", ":|", "-", " ", " ", "\n", "\n", "\n\n", "&amp;"),
    *(
        "Chorus",
        "[chorus]",
        "[Verse 2]",
        "Bridge",
        "Repeat ",
        "x2",
        "(x2)",
        "Am",
        "G",
        "[F]",
        "[00:01]",
        "{soc}",
        "{eoc}",
    ),
    *("<br>", "Embed", "🎵", "\u0301", "1.", "1,2,3", "[instrumental]", "İ", " rain ", " rain "),
]


@both_models
@given(st.lists(st.lists(st.sampled_from(SCRAPS), max_size=20).map("".join), min_size=5, max_size=5))
def test_cleaning_twice_changes_nothing(tags, texts):
    for text in texts:
        sheet = ""
        with suppress(InputError):
            sheet = clean(text, tags)
        assert clean(sheet, tags) == sheet


def test_a_number_recalls_the_first_chorus_even_if_that_had_none():
    sheet = clean_lyrics("[Chorus]\nHold me\n[Chorus 2]\nLet go\n[Chorus 1]", LIMIT)
    assert sheet == "[Chorus]\nHold me\n[Chorus]\nLet go\n[Chorus]\nHold me"


@pytest.mark.parametrize("name", ["Приспів", "Ρεφρέν", "Điệp khúc", "Refräng", "Reff"])
def test_a_chorus_is_recalled_in_other_languages(name):
    assert clean_lyrics(f"{name}:\nHey\n\n[{name}]", LIMIT) == "[Chorus]\nHey\n\n[Chorus]\nHey"


def test_a_bands_own_sections_are_not_sung():
    pasted = "Riff: G C A7alt\n\nTag:\nTag\n\nVamp:\nOh"
    assert clean_lyrics(pasted, LIMIT) == "[Riff]\n\n[Tag]\nTag\n\n[Vamp]\nOh"
    assert clean_lyrics(pasted, LIMIT, FEW_TAGS) == "[inst]\n\n[bridge]\nTag\n\n[bridge]\nOh"
