"""Subtitles as they really come: SubStation Alpha, rolling captions, sounds, labels and broken sentences."""

import pytest

from studio.core.errors import InputError
from studio.documents.loading import parse_manuscript, read_manuscript

ASS = r"""[Script Info]
Title: Harbour

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,20

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:03.00,0:00:05.25,Default,,0,0,0,,The bridge\Nis open, at last.{check this}
Comment: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,A note.
Dialogue: 0,0:00:00.50,0:00:02.50,Default,Ann,0,0,0,,{\an8\i1}Good{\i0}\hmorning.
Dialogue: 1,0:00:00.50,0:00:02.50,Default,Ann,0,0,0,,{\blur3}Good\hmorning.
Dialogue: 0,0:00:06.00,0:00:07.00,Sign,,0,0,0,,{\p1}m 0 0 l 100 0 100 100{\p0}
"""
ROLLING = """WEBVTT
Kind: captions

00:00:00.000 --> 00:00:03.990 align:start position:0%
{space}
the<00:00:00.400><c> ferry</c><00:00:00.900><c> left</c>

00:00:03.990 --> 00:00:04.000 align:start position:0%
the ferry left
{space}

00:00:04.000 --> 00:00:07.990 align:start position:0%
the ferry left
row<00:00:04.500><c> on</c>

00:00:07.990 --> 00:00:08.000 align:start position:0%
row on
{space}

00:00:08.000 --> 00:00:12.000 align:start position:0%
row on
row<00:00:08.500><c> on</c>
""".format(space=" ")


def srt(*texts, seconds=2, gap_s=0):
    def time(at_s):
        return f"00:{int(at_s // 60):02}:{at_s % 60:06.3f}"

    starts = [number * (seconds + gap_s) for number in range(len(texts))]
    cues = (f"{time(start)} --> {time(start + seconds)}\n{text}\n" for start, text in zip(starts, texts, strict=True))
    return parse_manuscript("\n".join(cues), "a.srt")


def said(manuscript):
    return [(block.speaker, " ".join(block.text.split())) for block in manuscript.blocks]


def timed(manuscript):
    return [(block.timing.start_s, block.timing.end_s, " ".join(block.text.split())) for block in manuscript.blocks]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ass", ASS.encode()),
        ("windows.ASS", ASS.replace("\n", "\r\n").encode("utf-16")),
        ("old.ssa", ASS.replace("Layer", "Marked").replace("Dialogue: 0", "Dialogue: Marked=0").encode("utf-8-sig")),
        ("pasted.txt", ASS.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_substation_alpha_gives_its_dialogue_once_and_nothing_else(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    manuscript = read_manuscript(tmp_path / name)
    assert timed(manuscript) == [(0.5, 2.5, "Good morning."), (3, 5.25, "The bridge is open, at last.")]
    assert manuscript.speakers() == ["Ann", ""]


def test_a_broken_dialogue_line_is_reported_with_its_number():
    with pytest.raises(InputError, match=r"Line 10 of a\.ass"):
        parse_manuscript(ASS.replace("0:00:03.00", "soon"), "a.ass")


def test_rolling_captions_say_each_line_once():
    expected = [(0, 3.99, "the ferry left"), (4, 7.99, "row on"), (8, 12, "row on")]
    assert timed(parse_manuscript(ROLLING, "a.vtt")) == expected
    assert [text for _, text in said(srt("One.", "One.\nTwo.", "Two.\nThree."))] == ["One.", "Two.", "Three."]


def test_a_line_that_someone_repeats_is_said_again():
    assert said(srt("No!", "No!", "No!")) == [("", "No!")] * 3


def test_descriptions_of_sounds_are_silent_and_listed():
    manuscript = srt("[thunder rumbles]", "(SIGHS) Fine.", "- [Music]\n- Go (COUGHS) on.", "♪ ♪", "(door shuts)\nWho?")
    assert [text for _, text in said(manuscript)] == ["Fine.", "Go on.", "Who?"]
    assert all(sound in manuscript.cautions[0] for sound in ("[thunder rumbles]", "(SIGHS)", "[Music]"))


@pytest.mark.parametrize(
    "text",
    [
        "The agency (NASA) said so (I think).",
        "(He never came back.)",
        "Wait [pause 1s] I [R EH1 D] it.",
        "WARNING: The ice is thin.",
        "One thing: be quick.",
        "-5 is cold.",
    ],
)
def test_words_that_only_look_like_a_sound_or_a_label_are_kept(text):
    assert said(srt(text)) == [("", text)]


def test_a_label_is_a_speaker():
    manuscript = srt("JOHN: Hello.", "- ZORBLAX (V.O.): Who?\n- Me.", "[Ann] Come in.", ">> MAN 2:\nNow.")
    assert said(manuscript) == [
        ("JOHN", "Hello."),
        ("ZORBLAX", "Who?"),
        ("", "Me."),
        ("Ann", "Come in."),
        ("MAN 2", "Now."),
    ]


def test_a_sentence_across_touching_cues_is_one_block_of_one_speaker():
    manuscript = srt("JOHN: We sailed to", "Lisbon with Mr.", "Day, and then...", "...we slept.", "Good.", gap_s=0.08)
    assert said(manuscript) == [("JOHN", "We sailed to Lisbon with Mr. Day, and then we slept."), ("", "Good.")]
    assert (manuscript.blocks[0].timing.number, timed(manuscript)[0][:2]) == ("1–4", (0, 8.24))


def test_a_cue_that_ends_one_sentence_and_begins_another_shares_its_time():
    assert timed(srt("We went", "home. Then", "we ate.")) == [(0, 3.2, "We went home."), (3.2, 6, "Then we ate.")]


def test_cues_stay_apart_after_a_gap_or_a_dash_and_never_drift_far():
    assert len(srt("We went", "home.", gap_s=1).blocks) == len(srt("We went", "- home?").blocks) == 2
    assert max(end - start for start, end, _ in timed(srt(*[f"and {word}" for word in "abcdefghijklmnopqrst"]))) == 6
