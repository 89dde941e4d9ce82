"""Tests of speaking while the text arrives, over several turns."""

import weakref
from itertools import islice
from random import Random

import numpy as np
import pytest
import torch

from studio.core.errors import InputError
from studio.core.events import Audio, Progress, WarningEvent
from studio.families.moss_realtime import prompt, turn_text
from studio.families.moss_realtime.conversation import MIN_OWN_VOICE_FRAMES
from studio.families.moss_realtime.options import SpeakOptions
from studio.speech.conversation import TurnChunk
from tests.families.moss_realtime.helpers import (
    FRAME_SAMPLES,
    PACK,
    TINY_ONLY,
    joined_audio,
    random_deltas,
    read_recording,
    reference_clips,
    speak_options,
)
from tests.support.helpers import error

pytestmark = [pytest.mark.pack, TINY_ONLY, pytest.mark.slow]
SHORT, LONG = "Good night, red one.", "The train leaves at one from platform two, so please bring your ticket."
ENDLESS = "When the wind turned north the river froze, and the children went home to read by the fire. " * 3
CLOSE = 1e-5


def requests(*names):
    return PACK.cases("requests", lambda case: case["name"] in names)


def say_deltas(conversation, deltas, **user):
    yield from conversation.say(TurnChunk("", True, False, **user))
    for delta in deltas:
        yield from conversation.say(TurnChunk(delta, False, False))
    yield from conversation.say(TurnChunk("", False, True))


def say_whole(conversation, text, **user):
    return joined_audio(conversation.say(TurnChunk(text, True, True, **user)))


def interrupt(events, after):
    assert len(list(islice(events, after))) == after
    events.close()


@pytest.mark.parametrize("case", requests("text_in_pieces", "voice_partial_frame", "max_frames", "second_turn"))
def test_a_stream_cut_anywhere_gives_the_originals_whole(placed, case, encodings, request):
    options = SpeakOptions.parse(case["options"])
    conversation = placed.converse(options.model_copy(update={"text": "Unsaid."}), reference_clips(options, encodings))
    ours = joined_audio(say_deltas(conversation, random_deltas(options.text, Random(request.node.name))))
    assert error(ours, read_recording(case["expected"]).samples[0]) < CLOSE


@pytest.mark.parametrize("case", requests("second_turn"))
def test_each_turn_brings_what_the_user_said(model, case, encodings):
    given = case["options"]
    options = speak_options(ref_audio=given["ref_audio"], seed=given["seed"])
    conversation = model.converse(options, reference_clips(options, encodings))
    for one in *given["history"], given:
        ours = say_whole(
            conversation, one["text"], user_text=one["user_text"], user_audio=read_recording(one["user_audio"])
        )
    assert error(ours, read_recording(case["expected"]).samples[0]) < CLOSE


def test_the_options_context_is_for_the_first_turn_only(model, read):
    options = speak_options(user_audio="user_b.wav", max_frames=1)
    conversation, ends = model.converse(options, reference_clips(options)), []
    for text in "", SHORT, SHORT:
        read.clear()
        say_whole(conversation, text)
        ends.append(sum(int((rows[..., 1] == prompt.END).sum()) for rows in read))
    assert ends == [0, 1, 0]


def test_a_users_text_needs_its_sound_and_the_conversation_goes_on(model):
    conversation = model.converse(speak_options(max_frames=1))
    with pytest.raises(InputError, match="user_audio"):
        say_whole(conversation, SHORT, user_text="Hello?")
    assert len(say_whole(conversation, SHORT)) == FRAME_SAMPLES


def test_all_the_sound_that_the_text_allows_comes_at_once(model):
    conversation, text, events = model.converse(speak_options()), "", []
    for word in LONG.split():
        tokens = len(model.parts.prompter.ids(text))
        events += conversation.say(TurnChunk(delta := f" {word.strip(',.')}", not text, False))
        assert len(joined_audio(events)) == max(tokens - prompt.TEXT_LEAD_TOKENS + 1, 0) * FRAME_SAMPLES
        text += delta
    assert events.count(Progress("speak", "Speaking")) == len(joined_audio(events)) / FRAME_SAMPLES > 0


@pytest.mark.parametrize("text", ["", " \n", "… " * 20])
def test_a_turn_with_no_words_is_silent(model, text):
    assert all(isinstance(event, Progress) for event in say_deltas(model.converse(speak_options()), text))


def test_an_interrupted_turn_leaves_no_trace_wherever_it_stops(placed, encodings):
    options = speak_options(ref_audio="voice_a.wav", history=[{"text": "Good morning."}], max_frames=3)
    calm, harried = (placed.converse(options, reference_clips(options, encodings)) for _ in range(2))
    for _ in "in the voice and the history", "in the speech":
        for after in 1, 2, 3, 5:
            interrupt(harried.say(TurnChunk(ENDLESS, True, True)), after)
        list(harried.say(TurnChunk("Never mind", True, False)))
        assert error(say_whole(harried, SHORT), say_whole(calm, SHORT)) < CLOSE


def test_a_voice_of_its_own_survives_an_interruption(model, read):
    conversation = model.converse(speak_options())
    interrupt(conversation.say(TurnChunk(ENDLESS, True, True)), 3)
    list(conversation.say(TurnChunk("", True, False)))
    assert conversation.voice is None  # too little was heard to be a voice
    read.clear()
    interrupt(conversation.say(TurnChunk(ENDLESS, True, True)), 20)
    said = torch.cat([rows[0, :, 1:] for rows in read if rows.shape[1] == 1])
    read.clear()
    list(conversation.say(TurnChunk("", True, False)))
    assert len(conversation.voice) >= MIN_OWN_VOICE_FRAMES
    assert torch.equal(conversation.voice[: len(said)], said)
    assert torch.equal(read[0][0], model.parts.prompter.prefix(conversation.voice))


def test_a_long_turn_is_said_whole_however_it_arrives(model, read, monkeypatch):
    monkeypatch.setattr(turn_text, "LINE_S", 2)
    sentences = [LONG, "We will meet in the red garden at one.", SHORT]
    events = list(model.converse(speak_options()).say(TurnChunk(" ".join(sentences), True, True)))
    fed = torch.cat(read, 1)[0]
    assert " ".join(model.parts.prompter._tokenizer.decode(fed[:, 0].tolist()).split("assistant\n")[1:]).split() == (
        " ".join(sentences).split()
    )
    assert (fed[:, 1] == prompt.BEGIN).sum() == 3
    assert not any(isinstance(event, WarningEvent) for event in events)
    assert (
        error(
            joined_audio(say_deltas(model.converse(speak_options()), random_deltas(" ".join(sentences), Random(3)))),
            joined_audio(events),
        )
        < CLOSE
    )


def test_a_long_session_forgets_old_turns_but_not_its_voice(model, monkeypatch):
    for name, value in {"MAX_HISTORY_ROWS": 70, "REMEMBERED_ROWS": 30, "MAX_OWN_VOICE_FRAMES": 4}.items():
        monkeypatch.setattr(f"studio.families.moss_realtime.conversation.{name}", value)
    conversation, lengths, prompter = model.converse(speak_options(max_frames=2)), [], model.parts.prompter
    for _ in range(2):
        say_whole(conversation, LONG)
    voice = conversation.voice
    for event in conversation.say(TurnChunk(ENDLESS * 20, True, True)):
        if isinstance(event, Audio):
            lengths.append(conversation._speaker.memory._context.length - len(prompter.prefix(voice)))
    assert len(lengths) > 20
    assert max(lengths) < 100
    assert torch.equal(conversation.voice, voice)

    kept, row, backbone = conversation._speaker.memory, prompt.rows([7])[None], model.parts.model
    rows = torch.cat([prompter.prefix(voice), *kept.lines, row[0]])
    expected = backbone.read(backbone.backbone.open(1, 256), rows[None])[:, -1:]
    assert error(backbone.read(kept._context, row), expected) < CLOSE


def test_conversations_that_take_turns_leave_each_other_alone(placed):
    def started(seed):
        return placed.converse(speak_options(seed=seed, max_frames=4)).say(TurnChunk(ENDLESS, True, True))

    alone = [joined_audio(started(seed)) for seed in (1, 2)]
    for events, expected in zip(zip(*zip(started(1), started(2), strict=True), strict=True), alone, strict=True):
        assert np.array_equal(joined_audio(events), expected)


def test_a_conversation_that_is_dropped_in_mid_turn_frees_its_cache_at_once(model):
    conversation = model.converse(speak_options())
    assert len(joined_audio(conversation.say(TurnChunk(ENDLESS[:70], True, False))))
    context = weakref.ref(conversation._speaker.memory._context)
    del conversation
    assert context() is None


def test_text_that_ends_at_once_still_leads_by_twelve_tokens(model, read):
    say_whole(model.converse(speak_options(max_frames=1)), LONG)
    assert (
        read[-1][0, -prompt.TEXT_LEAD_TOKENS :, 0].tolist() == model.parts.prompter.ids(LONG)[: prompt.TEXT_LEAD_TOKENS]
    )
