"""These tests cover caching, retrying, levelling and exporting, with a fake runner in place of a model."""

import av
import numpy as np
import pysubs2
import pytest

from studio.audio.encoding import read_lossless
from studio.audio.levels import peak
from studio.audio.long_files import FORMATS, write_blocks
from studio.audio.pauses import trim_silence
from studio.audio.tempo import speed_up
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.library.narration_captions import encode_captions
from studio.library.narration_records import LOUDNESS_TARGETS
from studio.speech.proofing import proof_passage, split_for_transcription
from studio.text.passages import PassageRules
from studio.text.reading import prepare_speech
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support.helpers import add_take, tone
from tests.support.meter import metered
from tests.support.narration import FakeBatchRunner, babble, between, decoded, lufs, narrate

BOOK = (
    "# Tides\n\n## Ebb <1>\n\nThe tide ran out at 6:15. [pause 2.5s] Nobody saw it go.\n\n## Flüt & 潮\n\nIt came back."
)
SENTENCE = "The ferry left without us, and we waited until the morning."


def faults(audio, heard, text=SENTENCE, language="en"):
    return proof_passage(
        trim_silence(audio), prepare_speech(text, language, PassageRules()).passages[0], 1, heard
    ).faults


def joined(*parts):
    return Audio(np.concatenate([part.samples for part in parts], axis=1), parts[0].rate)


@pytest.mark.parametrize(
    ("heard", "fault"),
    [
        ("the fairy left without us and we waited till the morning", None),
        ("The ferry left without us.", "cut short"),
        ("The ferry left, and until the morning.", "missing words"),
        ("The ferry left without us, without us, and we waited until the morning.", "repeated or extra words"),
        ("I am going to put some oil in the pan and cook it for you.", "other words"),
    ],
)
def test_what_was_heard_is_compared_with_the_words(heard, fault):
    found = faults(babble(3.6), heard)
    assert fault in found if fault else not found


def test_whisper_may_write_the_same_words_another_way():
    assert not faults(babble(3), "It costs $12.50, Dr. Lee.", "It costs twelve dollars and fifty cents, Doctor Lee.")
    assert not faults(babble(2.4), "我們明天在車站見面吧", "我们明天在车站见面吧。", "zh")


def test_the_sound_alone_shows_the_worst_faults():
    hiss = Audio(np.random.default_rng(0).normal(0, 0.1, (1, 16_000)).astype(np.float32), 16_000)
    assert not faults(babble(3.6), None)
    for audio, fault in [
        (babble(3.6, level=0), "silent"),
        (babble(1.2), "too short"),
        (babble(9), "too long"),
        (joined(babble(1.4), babble(1.5, level=0), babble(1.4)), "partly silent"),
        (joined(babble(1.4), hiss, babble(1.4)), "noisy"),
        (between(babble(4), 0, 3.1), "cut short"),
    ]:
        assert faults(audio, None) == (fault,)


def test_only_a_passage_that_runs_long_is_heard_by_phrases():
    (passage,) = prepare_speech(SENTENCE, "en", PassageRules()).passages
    for phrase_s, parts in [(1.5, 1), (2.5, 2)]:
        assert (
            len(split_for_transcription(joined(babble(phrase_s), babble(0.3, level=0), babble(phrase_s)), passage, 1))
            == parts
        )


def test_a_doubtful_passage_is_said_again_a_bounded_number_of_times_and_the_best_is_kept(bare_services):
    def mishear(words, seed):
        if words.startswith("Second"):
            return words if seed else "Second"
        return words[: [10, 35, 20][seed]] if words.startswith("The ferry") else words

    text = f"First comes a good one. Second comes a shaky one. {SENTENCE}"
    result, _ = narrate(bare_services, text, runner=(runner := FakeBatchRunner(mishear)), proof=True)
    assert [(words.split()[0], seed) for words, seed in runner.said] == [
        ("First", 0), ("Second", 0), ("The", 0), ("Second", 1), ("The", 1), ("The", 2),
    ]  # fmt: skip
    assert [bool(passage.faults) for passage in result.passages] == [False, False, True]
    assert result.passages[2].heard == SENTENCE[:35]
    again, _ = narrate(bare_services, text, runner=(idle := FakeBatchRunner()), proof=True)
    assert (idle.said, idle.heard, again.rendered, again.passages[2].faults) == ([], [], 0, result.passages[2].faults)


def test_without_whisper_the_sound_is_still_checked(bare_services):
    text = "Sawubona mngane wami, unjani namhlanje ekuseni?"
    zulu = {"model": "omnivoice", "speech": {"language": "zu"}}
    result, _ = narrate(bare_services, text, runner=(runner := FakeBatchRunner()), proof=True, **zulu)
    assert (runner.heard, result.passages[0].heard) == ([], None)

    def fail(words, seed):
        raise StudioError("It could not be downloaded.")

    result, _ = narrate(bare_services, SENTENCE, runner=(runner := FakeBatchRunner(fail)), proof=True)
    assert "only the sound was checked" in result.warnings[0]
    runner._mishear = lambda words, seed: words
    assert narrate(bare_services, SENTENCE, runner=runner, proof=True)[0].passages[0].heard == SENTENCE


def test_removing_a_narration_leaves_the_passages_that_another_needs(bare_services):
    library = bare_services.narrations
    narrate(bare_services, "This one is shared. This one is not.", runner=FakeBatchRunner())
    (first,) = library.version_ids()
    narrate(bare_services, "This one is shared.", runner=FakeBatchRunner())
    with library.lock(first), pytest.raises(StudioError, match="being made"):
        library.remove(first)
    library.remove(first)
    assert [library.passages.words(file.stem) for file in library.passages.folder.glob("*/*")] == [
        "This one is shared."
    ]


def test_passages_that_were_cut_short_are_all_said_again_in_one_run(bare_services):
    text = "This one is the first. This one is the second."
    narrate(bare_services, text, runner=FakeBatchRunner(), proof=True)
    for file in bare_services.narrations.passages.folder.glob("*/*.flac"):
        file.write_bytes(file.read_bytes()[:-100])
    result, _ = narrate(bare_services, text, runner=(runner := FakeBatchRunner()), proof=True)
    assert (result.rendered, len(runner.said), len(runner.heard)) == (2, 2, 2)


@pytest.mark.parametrize("preset", ["audiobook", "podcast", "broadcast"])
def test_levels_are_even_and_pauses_exact(bare_services, preset):
    result, audio = narrate(bare_services, BOOK, "a.md", FakeBatchRunner(), loudness=preset)
    assert lufs(audio) == pytest.approx(LOUDNESS_TARGETS[preset].lufs, abs=0.5) == result.lufs
    assert np.ptp([lufs(between(audio, one.start_s, one.end_s)) for one in result.passages[1:]]) < 1
    before, after = result.passages[2:4]
    assert after.start_s - before.end_s == pytest.approx(2.5, abs=0.002)
    assert peak(between(audio, before.end_s + 0.001, after.start_s - 0.001)) == 0
    assert (
        peak(between(audio, after.start_s, after.start_s + 0.03))
        > 0
        < peak(between(audio, before.end_s - 0.03, before.end_s))
    )


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.slow
def test_every_format_has_the_whole_sound_and_its_tags(bare_services, tmp_path, suffix):
    result, _ = narrate(bare_services, BOOK, "a.md", FakeBatchRunner())
    path = tmp_path / f"-книга: 100%{suffix}"
    bare_services.narrations.export(result, path, lambda progress: None)
    assert decoded(path).seconds == pytest.approx(result.seconds, abs=0.15)
    assert lufs(decoded(path)) == pytest.approx(-19, abs=1)
    assert metered(path)[1] <= LOUDNESS_TARGETS["audiobook"].max_peak_db
    with path.open("rb") as file, av.open(file) as container:
        tags = container.metadata | container.streams.audio[0].metadata
        marks = [(one["metadata"]["title"], float(one["start"] * one["time_base"])) for one in container.chapters()]
    assert (tags["title"], tags["genre"]) == ("Tides", "Synthetic speech")
    if suffix not in (".wav", ".flac"):
        assert marks == [("Ebb <1>", 0), ("Flüt & 潮", pytest.approx(result.passages[4].start_s - 1, abs=0.002))]


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_captions_keep_the_spelling_and_follow_the_sound(bare_services, suffix):
    text = f"Dr. Siobhan paid $5. {SENTENCE[:-1]}, because nobody had thought to ask for the times."
    result, _ = narrate(bare_services, text, runner=FakeBatchRunner(), pronunciations="Siobhan = Shivawn")
    captions = pysubs2.SSAFile.from_string(encode_captions(result, suffix, bare_services.narrations.passages).decode())
    assert " ".join(caption.plaintext for caption in captions).split() == text.split()
    assert [caption.start for caption in captions][:2] == [round(1000 * one.start_s) for one in result.passages]
    assert (len(captions), captions[-1].end) == (3, round(1000 * result.passages[-1].end_s))


def test_music_comes_first_and_ducks_under_the_speech(bare_services):
    add_take(bare_services.takes, tone(3), "1")
    result, audio = narrate(
        bare_services, f"{SENTENCE} [pause 4s] {SENTENCE}", runner=FakeBatchRunner(), intro="1", bed="1"
    )
    first, second = result.passages

    def music_db(start_s):
        """Measure the chord's high note, which the fake speech lacks."""
        spectrum = np.abs(np.fft.rfft(between(audio, start_s, start_s + 1).samples[0]))
        return 10 * np.log10(np.sum(spectrum[1300:1360] ** 2))

    assert (first.start_s, len(audio.samples), lufs(audio)) == (6, 2, pytest.approx(-19, abs=0.5))
    assert music_db(1) - music_db(first.end_s + 1) == pytest.approx(8, abs=1.5)
    assert music_db(first.end_s + 1) - music_db(second.start_s + 1) == pytest.approx(12, abs=1.5)
    with pytest.raises(StudioError, match="neither a take"):
        narrate(bare_services, SENTENCE, runner=FakeBatchRunner(), bed=__file__)


def test_aac_adds_no_burst_of_noise_to_speech(tmp_path):
    """Whether it would depends on where the encoder's frames fall. With its usual settings the error here is 0.47."""
    said = read_lossless(next(FIRST_LIBRARY.glob("library/passages/76/*.flac")))
    loud = said.samples * np.float32(0.63 / peak(said))
    speech = joined(*(Audio(np.pad(loud, ((0, 0), (0, 137 * turn))), said.rate) for turn in range(8)))
    write_blocks(path := tmp_path / "a.m4b", [speech], {})
    assert np.abs(decoded(path).samples[:, : speech.samples.shape[1]] - speech.samples).max() < 0.25


def test_speeding_up_keeps_the_pitch():
    fast = trim_silence(speed_up(babble(2.6, pitch=300), 1.3))
    assert fast.seconds == pytest.approx(2, abs=0.04)
    assert np.abs(np.fft.rfft(fast.samples[0])).argmax() / fast.seconds == pytest.approx(300, abs=2)
