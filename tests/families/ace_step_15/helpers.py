"""What ACE-Step 1.5's tests share."""

import numpy as np

from studio.audio.decoding import read_audio
from studio.core.events import Audio
from studio.families.ace_step_15.options import TASKS
from studio.library.loras import lora_file
from tests.support.packs import Pack

MODEL = "ace-step-1.5"
REPOSITORY = "ACE-Step/Ace-Step1.5"
PACK = Pack(MODEL)


def request_of(case, models):
    """Return the arguments of a raw run."""
    given = dict(case["options"])
    if "lora" in given:
        given["lora"] = str(lora_file(models / given["lora"]))
    if "reference" in given:
        given["reference"] = str(PACK.file(given["reference"]))
    options = TASKS[case["task"]].parse(given)
    if "source" not in given:
        return options, None, True
    source = read_audio(PACK.file(options.source)).audio
    return options.with_source(source.seconds), source, True


def join_audio(events):
    pieces = [event for event in events if isinstance(event, Audio)]
    return Audio(np.concatenate([piece.samples for piece in pieces], 1), pieces[0].rate)
