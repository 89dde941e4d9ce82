"""Helpers for ACE-Step's tests."""

from studio.audio.decoding import read_audio
from studio.families.ace_step.options import TASKS
from studio.library.loras import lora_file
from tests.support.packs import Pack

PACK = Pack("ace-step")


def raw_run_arguments(case, models):
    """Return the arguments of `run` that reproduce a reference case."""
    lora = {"lora": str(lora_file(models / case["options"]["lora"]))} if case["options"].get("lora") else {}
    options = TASKS[case["task"]].parse(case["options"] | lora)
    if "source" not in case["options"]:
        return options, None, True
    source = read_audio(PACK.file(options.source)).audio
    return options.with_source(source.seconds), source, True
