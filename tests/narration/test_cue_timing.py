"""When subtitle cues are heard, if they do not fit their times."""

from studio.documents.manuscript import CueTiming
from studio.narration.script import ScriptLine
from studio.narration.timeline import place_on_cues
from studio.text.passages import Passage

CUES = [("Ann", 0, 1, 3), ("Ben", 1, 4, 1), ("Ann", 6, 8, 1)]  # the speaker, the cue's times, and its speech's length


def place(voices):
    lines = [
        ScriptLine(Passage("Hi.", "Hi.", "en", 1, 0), speaker, 0, "", 0, timing=CueTiming(str(number), start_s, end_s))
        for number, (speaker, start_s, end_s, _) in enumerate(CUES, 1)
    ]
    placements, warnings = place_on_cues(lines, [length_s for *_, length_s in CUES], 1.5, voices)
    return [(placement.span.start_s, placement.span.end_s) for placement in placements], warnings


def test_one_voice_waits_for_itself_and_then_is_on_time_again():
    spans, warnings = place({"Ann": "piper", "Ben": "piper"})
    assert spans == [(0, 2), (2, 3), (6, 7)]
    assert "Cue 2 starts 1.00 s late" in warnings[-1]


def test_another_voice_starts_on_time():
    spans, warnings = place({"Ann": "piper", "Ben": "kokoro"})
    assert spans == [(0, 2), (1, 2), (6, 7)]
    assert "into cue 2" in warnings[0]
