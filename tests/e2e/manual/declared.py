"""The part of the public surface that the code declares, as headings with their facts."""

import inspect
import json
import re
from dataclasses import fields, is_dataclass
from typing import get_args, get_type_hints

import typer

import studio
from studio.audio import encoding, long_files
from studio.catalog.cards import all_cards
from studio.cli.main import app
from studio.core.plan import ENGINES, PRECISIONS
from studio.diagnostics import bench
from studio.diagnostics.doctor import describe_computer
from studio.library.narration_records import NarrationOptions
from studio.server.job_routes import JobWithFile
from studio.server.openai_requests import DEFAULT_VOICE_ALIASES, SpeechRequest
from studio.server.protocol import ERROR_CODES
from studio.server.socket_messages import ClientMessage
from studio.server.transcription_routes import TranscriptionRequest
from studio.server.voice_routes import NewVoice
from tests.support.helpers import ROOT

LIMITS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "maxLength": "length <=", "maxItems": "length <="}
INTERNAL = {"with_note"}  # of a public class


def declared_surface():
    yield from _python()
    yield from _commands("tonewright", typer.main.get_command(app))
    yield "--engine", ENGINES
    yield "--precision", PRECISIONS
    yield "-o of a take", encoding.SUFFIXES
    yield "-o of a narration", long_files.FORMATS
    yield "output of bench --json", [*_nested(bench.BenchmarkResult), *describe_computer()]  # a real run takes too long
    yield "models", all_cards()
    for card in all_cards().values():
        for task in card.tasks:
            yield f"options of {task} with {card.id}", _members(card.options(task))
    yield "options of a narration", _members(NarrationOptions)
    yield "request to POST /v1/audio/speech", _members(SpeechRequest)
    yield "request to POST /v1/audio/transcriptions", _members(TranscriptionRequest)
    yield "request to POST /v1/audio/voices", _members(NewVoice)
    yield "form of POST /v1/jobs", _members(JobWithFile)
    yield "voices that stand for the default", DEFAULT_VOICE_ALIASES
    yield "error codes", [f"{status} {code}" for _, status, code in ERROR_CODES]
    for message in get_args(ClientMessage):
        for kind in get_args(message.model_fields["type"].annotation):
            yield (
                f"socket takes {kind}",
                ["type", *(fact for fact in _members(message) if not fact.startswith("type:"))],
            )
    sources = [
        file.read_text(encoding="utf-8") for top in ("studio", "launcher") for file in (ROOT / top).rglob("*.py")
    ]
    yield "environment", sorted(set(re.findall(r'"(TONEWRIGHT_[A-Z_]+|HF_ENDPOINT)"', "".join(sources))))


def _python():
    yield "python studio", studio.__all__
    for name in studio.__all__:
        kind = getattr(studio, name)
        facts = [f"extends {base.__name__}" for base in kind.__bases__ if base is not object]
        facts += [field.name for field in fields(kind) if field.repr] if is_dataclass(kind) else []  # no internal ones
        for member, value in vars(kind).items():
            if isinstance(value, property) and not member.startswith("_"):
                facts.append(member)
            elif inspect.isfunction(value) and _is_public(name, member):
                facts.append(member + _signature(value))
        yield f"python studio.{name}", facts


def _is_public(owner, member):
    if member.startswith("_"):
        return owner == "Studio" and member in ("__init__", "__enter__", "__exit__")
    return member not in INTERNAL


def _signature(function):
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))


def _commands(path, command):
    yield f"command {path}", [fact for parameter in command.params for fact in _spellings(parameter)]
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", inner)


def _spellings(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.name.upper() + "..." * (parameter.nargs < 0)
        return [name if parameter.required else f"[{name}]"]
    value = "" if parameter.is_flag else " X..." if parameter.multiple else " X"
    default = "" if parameter.default is None or parameter.default is False else f" = {parameter.default}"
    return [f"{flag}{value}{default}" for flag in parameter.opts] + parameter.secondary_opts


def _members(model):
    schema = model.model_json_schema()
    for owner, shape in {"": schema, **{f"{name}.": one for name, one in schema.get("$defs", {}).items()}}.items():
        for name, member in shape.get("properties", {}).items():
            default = "required" if name in shape.get("required", ()) else f"= {json.dumps(member.get('default'))}"
            yield f"{owner}{name}: {_kind(member)} {default}"


def _kind(schema):
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "enum" in schema:
        return "/".join(map(str, schema["enum"]))
    limits = [f"{sign} {schema[key]}" for key, sign in LIMITS.items() if key in schema]
    return schema.get("type", "object") + (f" ({', '.join(limits)})" if limits else "")


def _nested(kind):
    for name, inner in get_type_hints(kind).items():
        yield name
        if is_dataclass(inner):
            yield from (f"{name}.{field}" for field in _nested(inner))
