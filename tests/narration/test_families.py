"""These tests narrate with the cloning models. Their weights are random, so only consistency can be checked."""

from contextlib import closing
from importlib import import_module

import pytest

from studio.app.services import Services
from studio.audio.excerpts import ExcerptCutter
from studio.catalog.cards import card_named
from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.speech.batches import LocalBatchRunner
from studio.speech.recitation import recite_passages
from tests.support.helpers import engine_for, error, tone
from tests.support.narration import babble, narrate
from tests.support.packs import Pack

pytestmark = pytest.mark.pack
TEXT = "The cat sleeps by the door. Please open it for her. We like warm soup in winter."
BRIEFLY = {
    "omnivoice": {"steps": 2},
    "gpt-sovits": {"version": "v2", "max_tokens": 6},
    "moss-realtime": {"max_frames": 6},
}


@pytest.mark.parametrize("model", BRIEFLY)
def test_a_passage_in_a_batch_is_what_it_is_alone(model, pack_root, tmp_path, monkeypatch):
    card = card_named(model)
    load = import_module(f"studio.families.{card.family}.pipeline").load
    pipeline = load(card.folder(pack_root(Pack(model))), engine_for("torch", "fp32", tmp_path))
    if model == "omnivoice":
        monkeypatch.setattr(pipeline.predictor, "positions_per_call", 10_000)  # as on a graphics card
    options = card.options("speak").parse(
        {"text": "Words", "seed": 3, "ref_audio": "a", "ref_text": "Good morning."} | BRIEFLY[model]
    )
    clips = ReferenceClips({"a": tone(3, 16_000, channels=1)}, tmp_path)
    passages = [options.model_copy(update={"text": f"{text}."}).reading().passages[0] for text in TEXT[:-1].split(". ")]

    def sounds(*passages):
        return [
            event.samples
            for event in recite_passages(pipeline, options.with_passages(*passages), clips)
            if isinstance(event, Audio)
        ]

    together = sounds(*passages)
    assert hasattr(pipeline, "recite")
    assert len(together) == 3
    assert error(together[2], sounds(passages[2])[0]) < 1e-3


@pytest.mark.slow
def test_each_speaker_keeps_one_recording_throughout(pack_root, tmp_path, monkeypatch):
    """Ann has a saved voice of her name. Ben has none, so he is cloned from his own first words."""
    batches, speak = [], LocalBatchRunner.speak
    monkeypatch.setattr(
        LocalBatchRunner, "speak", lambda runner, given, keep: batches.extend(given) or speak(runner, given, keep)
    )
    text = (
        "Ann: The cat sleeps by the door.\nBen: Please open it for her.\nAnn: It is open now.\nBen: Then come inside."
    )
    direction = {"model": "omnivoice", "speech": {"steps": 1}}
    with closing(
        Services(Paths(tmp_path, pack_root(Pack("omnivoice"))), PlanPreference("torch", "cpu", "fp32"))
    ) as services:
        memo = babble(4)
        services.voices.save(
            services.voices.create_draft(memo, ExcerptCutter(memo, "memo").cut_best(), "memo", []),
            "Ann",
            "Good morning, all of you.",
            "",
            True,
        )
        result, _ = narrate(services, text, **direction)
        audition, ann, ben = batches
        assert (audition.options.ref_audio, audition.options.text) == (
            None,
            "Please open it for her. Then come inside.",
        )
        assert [(len(batch.passages), batch.options.ref_text) for batch in (ann, ben)] == [
            (2, "Good morning, all of you."),
            (2, audition.options.text),
        ]
        assert [passage.speaker for passage in result.passages] == ["Ann", "Ben", "Ann", "Ben"]
        result, _ = narrate(services, text.replace("Please open", "Do not open"), **direction)
        assert [passage.is_new for passage in result.passages] == [False, True, False, False]
        assert [batch.options.ref_text for batch in batches[3:]] == [audition.options.text]
