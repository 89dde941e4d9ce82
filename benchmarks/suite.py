"""Time each family against our torch float32, against the original if you can run it, and stage by stage.

    .venv/bin/python benchmarks/suite.py [MODEL…] [--real] [--original 'COMMAND {model} {recipe}'] [--keep FOLDER]

The requests are short enough for two cores. `--real` is for a graphics card: real lengths, at the makers' default
settings. The original's command must answer as compare.py describes. The models and Piper must be downloaded.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

SPOKEN = "A small boat drifted past the old stone bridge just before the rain began."
VERSE = (
    "Morning light is on the water\nAll the boats are coming home\n"
    "Sing it softly to the harbor\nYou will never walk alone"
)
VOICE = {"ref_audio": "voice.wav", "ref_text": "The morning train was late again so we walked to the harbor."}
SPEECH = {"text": SPOKEN, "language": "en", **VOICE}
LONG_SPEECH = {"text": " ".join([SPOKEN] * 5)}
Options = Mapping[str, object]
# Each entry has the task, its options, the extra options for a short request, and those for a real one.
REQUESTS: dict[str, tuple[str, Options, Options, Options]] = {
    "ace-step": (
        "music",
        {"tags": "pop, piano, female vocal, warm, 100 bpm"},
        {"lyrics": VERSE, "duration": 10, "steps": 4},
        {"lyrics": "\n\n".join([VERSE] * 3), "duration": 60},
    ),
    "omnivoice": ("speak", SPEECH, {"duration": 4, "steps": 8, "preprocess": False, "postprocess": False}, LONG_SPEECH),
    "gpt-sovits": ("speak", SPEECH | {"ref_language": "en", "version": "v2ProPlus"}, {"max_tokens": 100}, LONG_SPEECH),
    "moss-realtime": ("speak", {"text": SPOKEN}, {"max_frames": 12}, LONG_SPEECH),
}


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True)


def measure(model: str, folder: Path, real: bool, original: str | None) -> None:
    task, options, short, long = REQUESTS[model]
    recipe = folder / f"{model}.json"
    here = Path(__file__).parent
    recipe.write_text(
        json.dumps({"task": task, "model": model, "options": {**options, **(long if real else short), "seed": 1}})
    )
    python("-m", "studio", "render", recipe, "-o", folder / f"{model}.wav")  # converts and checks it
    python(here / "compare.py", recipe, "torch fp32", "auto")
    if original:
        python(here / "compare.py", recipe, "!" + original.format(model=model, recipe=recipe), "auto")
    python(here / "stages.py", recipe)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(REQUESTS), metavar="MODEL")
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--original", metavar="COMMAND")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the recipes and their sound")
    given = parser.parse_args()
    if unknown := set(given.models) - set(REQUESTS):
        parser.error(f"there is no request for {min(unknown)}; choose from {', '.join(REQUESTS)}")
    with tempfile.TemporaryDirectory() as scratch:
        (kept := given.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        python(
            "-m", "studio", "speak", "--model", "piper", "--text", VOICE["ref_text"], "-o", kept / VOICE["ref_audio"]
        )
        for name in given.models:
            measure(name, kept, given.real, given.original)
