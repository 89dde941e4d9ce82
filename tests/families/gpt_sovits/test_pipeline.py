"""Tests of whole requests beyond the recorded ones: many sentences, cached voices and changing checkpoints."""

import gc
import weakref

import numpy as np
import pytest
import torch

from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import WarningEvent
from studio.families.gpt_sovits import audio_features, stages, synthesis
from studio.families.gpt_sovits.checkpoint_info import read_sovits_info
from studio.families.gpt_sovits.files import SOVITS_FILES, WeightsFile
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.pipeline import load
from tests.families.gpt_sovits.helpers import audio_pieces, joined_audio
from tests.support.helpers import engine_for, error, tone

pytestmark = [pytest.mark.pack, pytest.mark.slow]
SENTENCES = ["The cat sleeps by the door.", "Please open it.", "We like warm soup in winter!", "She found a key."]
USUAL = {
    "text": SENTENCES[0],
    "ref_audio": "a",
    "ref_text": "Good morning.",
    "version": "v2",
    "max_tokens": 6,
    "seed": 3,
}
VOICE = tone(3, 16_000)


class RecordingEngine:
    """An engine that records the stages that it builds, without keeping them alive."""

    def __init__(self, engine):
        self.engine, self.built, self.decoder = engine, {}, engine.decoder

    def stage(self, spec):
        stage = self.engine.stage(spec)
        self.built[spec.name] = weakref.ref(stage)
        return stage

    def alive(self):
        gc.collect()
        return {name for name, stage in self.built.items() if stage()}


@pytest.fixture(scope="module")
def engine(converted):
    return RecordingEngine(engine_for("torch", "fp32", converted))


@pytest.fixture(scope="module")
def say(folder, engine, tmp_path_factory):
    pipeline, encodings = load(folder, engine), tmp_path_factory.mktemp("encodings")

    def say(voice=VOICE, raw=False, **given):
        return list(pipeline.run(SpeakOptions.parse(USUAL | given), ReferenceClips({"a": voice}, encodings), raw))

    return say


def warnings(events):
    return " ".join(event.text for event in events if isinstance(event, WarningEvent))


def test_sampled_sentences_sound_the_same_together_as_alone(say):
    together = audio_pieces(say(text=" ".join(SENTENCES), fragment_interval=1))
    for sound, sentence in zip(together, SENTENCES, strict=True):
        assert error(sound, joined_audio(say(text=sentence, fragment_interval=1))) < 1e-5
        assert sound.shape[1] == 6 * 1280 + 32_000
        assert not sound[:, -32_000:].any()
        assert 0 < np.abs(sound).max() <= 1


def test_limits_are_never_silent(say):
    assert "reached the limit of 6 tokens" in warnings(say())
    assert "says more than the recording" in warnings(say(ref_text=" ".join(SENTENCES * 3)))


def test_what_cannot_be_said_is_an_error_and_not_silence(say):
    with pytest.raises(InputError, match="nothing it can say"):
        say(text="Москва", language="en")
    with pytest.raises(InputError, match="too long"):
        say(ref_text="word " * 800)


def test_long_mandarin_does_not_overflow_bert(say):
    assert joined_audio(say(ref_text="山" * 520, raw=True, fragment_interval=0)).shape == (1, 6 * 1280)


def test_a_voice_is_encoded_once_and_only_the_current_models_stay(say, engine, folder, converted, tmp_path):
    say()
    say(version="v2Pro", ref_text=None)
    assert engine.alive() - {"bert"} == {"prior_v2Pro", "flow_v2Pro", "vocoder_v2Pro"}

    options, takes = SpeakOptions.parse(USUAL | {"version": "v2Pro", "ref_text": "早上好。"}), []
    for _ in range(2):
        fresh = RecordingEngine(engine_for("torch", "fp32", converted))
        takes.append(joined_audio(load(folder, fresh).run(options, ReferenceClips({"a": VOICE}, tmp_path))))
    assert fresh.built.keys() == {"prior_v2Pro", "flow_v2Pro", "vocoder_v2Pro"}
    assert np.array_equal(*takes)


def test_nothing_stale_is_used_after_a_change_under_the_same_name(say, folder, tmp_path):
    contents, mine = torch.load(folder / SOVITS_FILES["v2"], weights_only=True), tmp_path / "mine.pth"
    torch.save(contents, mine)
    first = joined_audio(say(sovits_weights=str(mine)))
    assert np.array_equal(first, joined_audio(say()))
    assert not np.array_equal(first, joined_audio(say(tone(3, 16_000, level=0.1))))
    assert not np.array_equal(*(joined_audio(say(ref_text="山水花月。", ref_language=code)) for code in ("zh", "yue")))
    say(sovits_weights=str(mine))
    contents["weight"]["ref_enc.fc.fc.bias"] += 1
    torch.save(contents, tmp_path / "new.pth")
    (tmp_path / "new.pth").replace(mine)
    assert not np.array_equal(first, joined_audio(say(sovits_weights=str(mine))))


def test_a_copy_of_a_pro_file_keeps_its_speaker_branch_and_has_its_own_cache_entries(folder, tmp_path):
    published = WeightsFile(folder / SOVITS_FILES["v2Pro"], "v2Pro")
    torch.save(torch.load(published.path, weights_only=True), tmp_path / "mine.pth")
    outlines = [read_sovits_info(file) for file in (published, WeightsFile(tmp_path / "mine.pth", None))]
    assert all(info.is_pro for info in outlines)
    assert len({stages.vocoder(info).name for info in outlines}) == 2


def test_the_vocoder_gives_the_same_in_pieces(say, monkeypatch):
    whole = joined_audio(say(speed=0.6, max_tokens=11))
    monkeypatch.setattr(synthesis, "VOCODER_FRAMES", 10)
    assert error(joined_audio(say(speed=0.6, max_tokens=11)), whole) < 1e-5


@pytest.mark.parametrize(("peak", "scaled"), [(0.5, 0.5), (1.5, 1), (3, 1.5)])
def test_a_loud_reference_is_turned_down_by_at_most_half(peak, scaled):
    assert audio_features.timbre_wave(tone(0.1, 32_000, 1, peak), 32_000).abs().max() == pytest.approx(scaled)
