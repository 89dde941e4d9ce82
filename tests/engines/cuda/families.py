"""These helpers run the requests of each family's reference pack on any engine."""

from importlib import import_module

import numpy as np
import pytest
import soundfile

from studio.catalog.cards import all_cards, card_named
from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from tests.families.ace_step.helpers import raw_run_arguments
from tests.families.ace_step_15 import helpers as ace_step_15
from tests.families.gpt_sovits import helpers as sovits
from tests.families.moss_realtime import helpers as moss
from tests.families.omnivoice import helpers as omnivoice
from tests.support.helpers import ACE_STEP, error
from tests.support.packs import Pack

FOLDERS = {
    "ace-step": ACE_STEP,
    "ace-step-1.5": ace_step_15.REPOSITORY,
    "gpt-sovits": sovits.REPOSITORY,
    "moss-realtime": "OpenMOSS-Team/MOSS-TTS-Realtime",
    "omnivoice": "k2-fsa/OmniVoice",
}


def requests(**names):
    """Return the parameters `family, case` for the named cases of each family, or for all if none is named."""
    ids = {card.family: card.id for card in all_cards().values()}
    return [
        pytest.param(family, *case.values, marks=case.marks, id=f"{family}-{case.id}")
        for family, own in ((ids[key], own) for key, own in names.items())
        for case in Pack(family).cases("requests", lambda case, own=own: not own or case["name"] in own)
    ]


def load(family, root, engine):
    return import_module(f"{card_named(family).package}.pipeline").load(root / FOLDERS[family], engine)


def arguments(family, case, root):
    if family == "ace-step":
        return raw_run_arguments(case, root)[:2]
    if family == "ace-step-1.5":
        return ace_step_15.request_of(case, root)[:2]
    if family == "gpt-sovits":
        return sovits.run_arguments(case, root, None)
    helpers = moss if family == "moss-realtime" else omnivoice
    options = helpers.SpeakOptions.parse(case["options"])
    return options, ReferenceClips({name: helpers.read_recording(name) for name in options.clip_names()})


def sound(events):
    return np.concatenate([event.samples for event in events if isinstance(event, Audio)], 1)


def distance(family, case, root, model):
    """Return the distance from the audio that the original implementation made."""
    expected, _ = soundfile.read(Pack(family).file(case["expected"]), dtype="float32", always_2d=True)
    return error(sound(model.run(*arguments(family, case, root), raw=True)), expected.T)


CASES = requests(
    ace_step=["edit"],
    ace_step_15=["cover"],
    gpt_sovits=["speak_en"],
    moss_realtime=["top_k_only"],
    omnivoice=["chunked_clone_seeded"],
)
