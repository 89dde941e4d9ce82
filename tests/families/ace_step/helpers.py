"""What ACE-Step's tests share."""

from studio.audio.decoding import read_audio
from studio.families.ace_step.options import TASKS
from studio.library.loras import lora_file
from tests.support.packs import Pack

PACK = Pack("ace-step")


def request_of(case, models):
    """The arguments of a raw run."""
    lora = {"lora": str(lora_file(models / case["options"]["lora"]))} if case["options"].get("lora") else {}
    options = TASKS[case["task"]].parse(case["options"] | lora)
    if "source" not in case["options"]:
        return options, None, True
    source = read_audio(PACK.file(options.source)).audio
    return options.with_source(source.seconds), source, True
