"""Converts the `*_input_params.json` files that ACE-Step's own app writes beside each song into recipes."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from studio.core.errors import InputError
from studio.families.ace_step.options import TASKS

OFFICIAL_LORA = "ACE-Step/ACE-Step-v1-chinese-rap-LoRA"
OPTION_NAMES = {
    "prompt": "tags",
    "audio_duration": "duration",
    "infer_step": "steps",
    "scheduler_type": "scheduler",
    "cfg_type": "guidance",
    "omega_scale": "omega",
    "use_erg_tag": "erg_tag",
    "use_erg_lyric": "erg_lyric",
    "use_erg_diffusion": "erg_diffusion",
    "actual_seeds": "seed",
    "retake_seeds": "retake_seed",
    "retake_variance": "variance",
    "repaint_start": "start",
    "repaint_end": "end",
    "edit_n_min": "edit_min",
    "edit_n_max": "edit_max",
    "edit_n_avg": "edit_average",
    "edit_target_prompt": "target_tags",
    "edit_target_lyrics": "target_lyrics",
    "ref_audio_strength": "strength",
    "lora_name_or_path": "lora",
}


def to_recipe(params: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the recipe for the app's settings, or None if the data is something else.

    The file holds every setting of every task, and only those of its own task are kept.
    """
    if "infer_step" not in params or "options" in params:
        return None
    restyles = params.get("audio2audio_enable") and params.get("ref_audio_input")
    task = "audio2audio" if restyles else params.get("task", "text2music")
    task = "music" if task == "text2music" else task
    if not isinstance(task, str) or task not in TASKS:
        raise InputError("These ACE-Step settings are for a task that the studio lacks; check their 'task'.")
    try:
        options = _translate_options(params, task)
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
        raise InputError(
            "These ACE-Step settings hold a value of the wrong kind; use the file as it was saved."
        ) from None
    kept = {name: value for name, value in options.items() if name in TASKS[task].model_fields and value is not None}
    return {"task": task, "model": "ace-step", "options": kept}


def _translate_options(params: Mapping[str, Any], task: str) -> dict[str, Any]:
    options = {OPTION_NAMES.get(name, name): value for name, value in params.items()}
    for name in ("seed", "retake_seed"):  # one for each song of a batch, of which the app makes one
        options[name] = next(iter(options.get(name) or ()), None)
    if task == "edit":
        options["seed"] = options["retake_seed"]
    if task == "extend":  # a span that reaches beyond the song
        options["before"] = -float(options["start"])
        options["after"] = round(float(options["end"]) - float(options["duration"]), 3)
    if float(options.get("duration") or 0) <= 0:
        options["duration"] = None
    if task != "retake":
        options["source"] = params.get("ref_audio_input" if task == "audio2audio" else "src_audio_path")
    return options | {"lora": _local_lora_name(options.get("lora") or "none")}


def _local_lora_name(name: str) -> str | None:
    """Return the LoRA's name here. A path from another computer is cut to its last part, to look for by name."""
    if "ace-step-v1-chinese-rap-lora" in name.lower().replace("_", "-"):
        return OFFICIAL_LORA
    path = PureWindowsPath(name)  # which understands both kinds of slash
    if name == "none":
        return None
    return path.name if path.anchor or len(path.parts) > 2 else name
