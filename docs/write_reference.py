"""Write docs/reference.md from the code's own declarations of commands, options and limits.

.venv/bin/python docs/write_reference.py
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import typer

from studio.audio import decoding, pictures
from studio.catalog.cards import Card, all_cards
from studio.catalog.tasks import all_tasks
from studio.cli.main import app
from studio.core import text_files
from studio.core.options import Options, Role
from studio.documents import archive, conversion, loading, subtitles
from studio.families.ace_step_15.options import MAX_SONG_S
from studio.families.gpt_sovits import pickles
from studio.jobs import queue
from studio.jobs.speech import preview
from studio.library import export_options, voices
from studio.library.narration_records import NarrationOptions
from studio.music import options as song_options
from studio.server import api_jobs, middleware, protocol, serving, socket_messages, speech_socket, uploads
from studio.speech.options import SpeechOptions
from studio.streaming import admission, stream
from studio.text import pauses, pronunciations

PAGE = Path(__file__).with_name("reference.md")
TEMPLATE = """\
# Reference

`write_reference.py` generates this page from the code, so edit the declarations and run that script.

## Commands

`./run.sh ARGS` is the same as `tonewright ARGS`, and works from any folder. Every command takes `--help`.
A group such as `voices` means `voices list` when it stands alone.

{commands}

## Flags

The tasks are {tasks}.
Each of a task's [options](#options) is a flag too, so `guidance_scale` becomes `--guidance-scale`, and a switch such as
`rewrite` also has `--no-rewrite`. `narrate` takes the speech options that apply passage by passage.

{flags}

## Options

{options}

## Limits

Input past a limit is refused with a message, before it has been read whole. A megabyte is a million bytes.

{limits}

## Environment variables

{variables}
"""
UNITS = {"GiB": 2**30, "MB": 10**6, "minutes": 60, "hours": 3600}
MAX_SAFETENSORS_HEADER_BYTES = 10**8  # the format's own limit


class Limit(NamedTuple):
    """A row of the table of limits. The value is in bytes, seconds or things, and is shown in `unit`."""

    subject: str
    value: float
    unit: str
    note: str = ""


def max_length(options: type[Options], name: str) -> int:
    return options.model_json_schema()["properties"][name]["maxLength"]


LIMITS = [
    Limit(
        "A file uploaded in the web UI or to the API",
        uploads.MAX_UPLOAD_BYTES,
        "GiB",
        "The command line takes any size.",
    ),
    Limit("An audio file's length", decoding.MAX_AUDIO_S, "minutes", "A file to transcribe has no limit."),
    Limit("An audio file's sample rate", decoding.MAX_RATE, "Hz"),
    Limit("A recipe, or a file of text or lyrics", text_files.MAX_TEXT_BYTES, "MB"),
    Limit("The text of one speech take", max_length(SpeechOptions, "text"), "characters", "Narrate a longer one."),
    Limit("The text that `text` previews", preview.MAX_PREVIEW_CHARACTERS, "characters"),
    Limit("A song's tags", song_options.MAX_TAGS_CHARS, "characters"),
    Limit("A song's lyrics", song_options.MAX_LYRICS_CHARS, "characters"),
    Limit("A song or a source for ACE-Step 1.5", MAX_SONG_S, "minutes"),
    Limit("An export's title or artist", export_options.MAX_TAG_CHARS, "characters"),
    Limit("A cover picture's file", pictures.MAX_PICTURE_BYTES, "MB"),
    Limit("A cover picture", pictures.MAX_PICTURE_PIXELS, "pixels"),
    Limit("A voice's name", voices.MAX_NAME_CHARS, "characters"),
    Limit("A voice's transcript", voices.MAX_TRANSCRIPT_CHARS, "characters"),
    Limit("A book, script or subtitle file in text or HTML", loading.MAX_FILE_BYTES, "MB"),
    Limit("A narration's text", loading.MAX_TEXT_CHARS, "characters", "That is about a hundred hours."),
    Limit("An EPUB's or DOCX's pages, unpacked", archive.MAX_UNPACKED_BYTES, "MB", "Pictures and fonts do not count."),
    Limit("A book's markup", archive.MAX_TAGS, "tags"),
    Limit("A PDF or DOCX file", conversion.MAX_DOCUMENT_BYTES, "MB"),
    Limit("The memory to open a PDF or DOCX", conversion.MAX_MEMORY_BYTES, "MB"),
    Limit("The processor time to open one", conversion.MAX_PROCESSOR_S, "seconds"),
    Limit("A subtitle's cue", subtitles.MAX_CUE_CHARS, "characters"),
    Limit("A subtitle's time", subtitles.MAX_CUE_END_S, "hours"),
    Limit("A marked pause", pauses.MAX_PAUSE_S, "seconds", "That is also the limit for all of a take's together."),
    Limit("A narration's pronunciations", pronunciations.MAX_ENTRIES, "entries"),
    Limit("The list of pronunciations", max_length(NarrationOptions, "pronunciations"), "characters"),
    Limit("A LoRA's header", MAX_SAFETENSORS_HEADER_BYTES, "MB"),
    Limit("A fine-tuned GPT-SoVITS file, unpacked", pickles.MAX_UNPACKED_BYTES, "MB"),
    Limit("Any other request to the API", protocol.MAX_BODY_BYTES, "MB", "The answer is 413."),
    Limit("Any other request by the web UI", middleware.MAX_PAGE_REQUEST_BYTES, "MB", "The answer is 413."),
    Limit("A message on the WebSocket", serving.MAX_FRAME_BYTES, "MB", "It closes with 1009."),
    Limit("The audio in a `user` message", socket_messages.MAX_USER_AUDIO_S, "seconds"),
    Limit(
        "Text that waits to be spoken on a WebSocket",
        stream.MAX_BACKLOG_CHARS,
        "characters",
        "It closes with 1009. A second of `user` audio counts as 100.",
    ),
    Limit("Unfinished jobs from the API", api_jobs.MAX_ACTIVE_JOBS, "jobs", "The answer is 429."),
    Limit("Waiting jobs from anywhere", queue.MAX_WAITING_JOBS, "jobs"),
    Limit("Open streams", admission.MAX_STREAMS, "streams", "The answer is 429."),
    Limit(
        "Streams that speak with one model",
        admission.MAX_TURNS_PER_FAST_MODEL,
        "streams",
        "A turn that has been idle for 10 s does not count.",
    ),
    Limit("The same with MOSS, or a real-time factor over 0.25", admission.MAX_TURNS_PER_SLOW_MODEL, "streams"),
    Limit("Open WebSockets", speech_socket.MAX_SOCKETS, "sockets", "The next closes with 1013."),
]

# Variables are read where they are used, so they are described here. A test finds any that is missing.
VARIABLES = {
    "TONEWRIGHT_HOME": "It names the [home](install.md#the-data-folder).",
    "TONEWRIGHT_MODELS": "It names the models folder, which is otherwise `models` in the data folder.",
    "TONEWRIGHT_TOKEN": "It sets the [token](api.md#http) for a host other than loopback.",
    "TONEWRIGHT_ALLOW_HOSTS": "It lists hosts for the [allow-list](api.md#http), with commas.",
    "TONEWRIGHT_ALLOW_ORIGINS": "It lists origins for the same.",
    "TONEWRIGHT_CACHE_GB": "It limits the [cache](hardware.md#the-cache-of-compiled-models).",
    "TONEWRIGHT_TORCH_INDEX": "It says where [set-up](install.md#proxies-and-mirrors) gets PyTorch.",
    "TONEWRIGHT_VNNI": "`0` or `1` treats the CPU as one [without or with VNNI](../benchmarks/README.md#without-vnni).",
    "TONEWRIGHT_PREPARE": "`0` keeps models from being [prepared ahead](hardware.md#the-first-take).",
    "TONEWRIGHT_CUDA_GRAPHS": "`0` turns CUDA graphs off.",
    "TONEWRIGHT_MLX_KV_CACHE": "`int8` makes MLX's KV cache smaller.",
    "HF_ENDPOINT": "It names a mirror of the model hub.",
    "HF_TOKEN": "It holds your token for the model hub.",
    "HF_HUB_OFFLINE": "It forbids downloads.",
}


def reference() -> str:
    """Return the page's text."""
    limits = [(row.subject, f"{row.value / UNITS.get(row.unit, 1):,.0f} {row.unit}", row.note) for row in LIMITS]
    return TEMPLATE.format(
        commands=table(["Command", "What it does"], command_rows()),
        tasks=code_list(task.name for task in all_tasks()),
        flags=table(["Flag", "Commands", "Meaning"], flag_rows()),
        options="\n\n".join(option_sections()),
        limits=table(["What", "At most", "Note"], limits),
        variables=table(["Variable", "Meaning"], [(f"`{name}`", text) for name, text in VARIABLES.items()]),
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    lines.insert(1, "|---" * len(headings) + "|")
    return "\n".join(lines)


def code_list(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def commands() -> dict[str, Any]:
    """Return each command by its words. The first, which opens the studio, is named after the program."""
    root: Any = typer.main.get_command(app)
    found = {"tonewright": root}
    for name, command in root.commands.items():
        subcommands = getattr(command, "commands", {"": command})
        found |= {f"{name} {subname}".strip(): subcommand for subname, subcommand in subcommands.items()}
    return found


def command_rows() -> Iterator[tuple[str, str]]:
    for name, command in commands().items():
        arguments = [argument_usage(one) for one in command.params if one.param_type_name == "argument"]
        summary = command.help.split("\n\n")[0]
        yield f"`{' '.join([name, *arguments])}`", " ".join(summary.split())


def argument_usage(argument: Any) -> str:
    name = argument.name.upper() + ("..." if argument.nargs < 0 else "")
    return name if argument.required else f"[{name}]"


def flag_rows() -> Iterator[tuple[str, str, str]]:
    """Yield each flag that is not an option once, with the commands that share it."""
    tasks = [task.name for task in all_tasks()]
    options = {name for card in all_cards().values() for task in card.tasks for name in card.options(task).model_fields}
    narration_only = set(NarrationOptions.model_json_schema()["properties"]) - {"model", "pronunciations"}
    users: dict[tuple[str, str], list[str]] = {}
    for name, command in commands().items():
        described_elsewhere = options if name in tasks else options | narration_only if name == "narrate" else set()
        for flag in command.params:
            if flag.param_type_name == "option" and flag.name not in described_elsewhere:
                users.setdefault((flag_usage(flag), flag_meaning(flag)), []).append(name)
    for (spellings, meaning), names in sorted(users.items(), key=lambda item: item[0][0].lstrip("`-")):
        if len(names) >= len(commands()) - 1:
            yield spellings, "all", meaning
        elif set(tasks) <= set(names):
            others = [f"`{name}`" for name in names if name not in tasks]
            yield spellings, ", ".join(["every task", *others]), meaning
        else:
            yield spellings, code_list(names), meaning


def flag_usage(flag: Any) -> str:
    spellings = flag.opts + flag.secondary_opts
    if not flag.is_flag:
        spellings[-1] += " " + (flag.metavar or flag.name.upper())
    return code_list(spellings)


def flag_meaning(flag: Any) -> str:
    has_default = not flag.is_flag and flag.default is not None
    return f"{flag.help} The default is {flag.default}." if has_default else flag.help


def option_sections() -> Iterator[str]:
    """Yield a table of the options that several models share, one for each model, and one for narration."""
    headings = ["Option", "Values", "Default", "Meaning"]
    cards = [card for card in all_cards().values() if not card.size_of]
    rows_by_model = {card.id: rows_with_tasks(card) for card in cards}
    models_by_row: dict[tuple[str, ...], list[str]] = {}
    for model, tasks_by_row in rows_by_model.items():
        for row in tasks_by_row:
            models_by_row.setdefault(row, []).append(model)

    def describe_models(row: tuple[str, ...], models: list[str]) -> str:
        """List a shared option's models, each with its tasks unless all of them have the option."""
        tasks = {model: describe_tasks(rows_by_model[model][row], all_cards()[model]) for model in models}
        names = [model if own == "all" else f"{model} ({own})" for model, own in tasks.items()]
        return "all" if len(models) == len(cards) else ", ".join(names)

    shared = {row: models for row, models in models_by_row.items() if len(models) > 1}
    rows = [(*row, describe_models(row, models)) for row, models in shared.items()]
    yield "### Shared by several models\n\n" + table([*headings, "Models"], rows)
    for card in cards:
        own = {row: tasks for row, tasks in rows_by_model[card.id].items() if row not in shared}
        if len(card.tasks) > 1:
            rows = [(*row, describe_tasks(tasks, card)) for row, tasks in own.items()]
            yield f"### {card.name}\n\n" + table([*headings, "Tasks"], rows)
        elif own:
            yield f"### {card.name}\n\n" + table(headings, own)
    flags = {flag.name for flag in commands()["narrate"].params} - {"model", "pronunciations"}
    yield "### Narration\n\n" + table(headings, option_rows(NarrationOptions, only=flags))


def rows_with_tasks(card: Card) -> dict[tuple[str, ...], list[str]]:
    tasks_by_row: dict[tuple[str, ...], list[str]] = {}
    for task in card.tasks:
        options = card.options(task)
        for row in option_rows(options, only=options.model_fields.keys()):
            tasks_by_row.setdefault(row, []).append(task)
    return tasks_by_row


def describe_tasks(tasks: list[str], card: Card) -> str:
    others = [task for task in card.tasks if task not in tasks]
    if not others:
        return "all"
    return f"not {others[0]}" if len(others) == 1 else ", ".join(tasks)


def option_rows(options: type[Options], only: Iterable[str]) -> Iterator[tuple[str, ...]]:
    for name, schema in options.model_json_schema(by_alias=False)["properties"].items():
        field = options.model_fields[name]
        if (spelling := field.alias or name) in only:
            default = "required" if field.is_required() else describe_default(schema.get("default"))
            note = " It has no flag." if options.role_of(name) & Role.RECIPE_ONLY else ""
            yield f"`{spelling}`", describe_values(schema), default, f"{field.description}{note}"


def describe_default(value: Any) -> str:
    if value in (None, "", []):
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def describe_values(schema: dict[str, Any]) -> str:
    """Describe an option's choices, range or type, from its JSON schema."""
    schema = schema.get("anyOf", [schema])[0]  # the other alternative is always null
    if "enum" in schema:
        return ", ".join(map(str, schema["enum"]))
    if "minimum" in schema:
        return f"{schema['minimum']} to {schema['maximum']}" if "maximum" in schema else f"{schema['minimum']} or more"
    if "maxItems" in schema:
        return f"up to {schema['maxItems']}"
    return {"string": "text", "boolean": "switch", "array": "list"}.get(schema["type"], schema["type"])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
