"""The manual names only what exists. `test_examples.py` runs it."""

import json
import os
import re
from urllib.parse import unquote, urlsplit

import pytest
import typer

from docs import write_reference
from studio.catalog.cards import card_for
from studio.cli.main import app
from studio.core.recipe import Recipe
from studio.narration.recipes import NARRATE_TASK, options_schema
from tests.e2e.manual.listing import LISTING, parse_listing
from tests.e2e.manual.pages import PAGES, anchors, code_spans, examples, links, studio_arguments
from tests.support.helpers import ROOT

CLI = typer.main.get_command(app)
SURFACE = parse_listing(LISTING.read_text(encoding="utf-8"))
SOURCES = [
    file
    for top in ("studio", "launcher", "benchmarks", "tests", "assets", "models", "docs")
    for file in (ROOT / top).rglob("*.*")
]


def parse(command, arguments, parent=None):
    """Parse a command line, without running it."""
    context = command.make_context(command.name, arguments, parent)
    if hasattr(command, "commands") and (rest := [*context._protected_args, *context.args]):
        _, inner, rest = command.resolve_command(context, rest)
        parse(inner, rest, context)


def targets(page):
    for link in links(page):
        if not (parts := urlsplit(link)).scheme:
            file = (ROOT / page).parent / unquote(parts.path) if parts.path else ROOT / page
            yield os.path.relpath(file, ROOT).replace(os.sep, "/"), unquote(parts.fragment)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_anchor_resolves(page):
    for file, anchor in targets(page):
        assert (ROOT / file).exists(), file
        assert not anchor or anchor in anchors(file), f"{file}#{anchor}"


def test_every_page_and_picture_is_linked_from_another_page():
    linked = {file for page in PAGES for file, _ in targets(page) if file != page}
    pictures = {f"docs/images/{file.name}" for file in (ROOT / "docs" / "images").iterdir()}
    assert {*PAGES, *pictures} - linked == {"README.md"}


@pytest.mark.parametrize("page", [page for page in PAGES if page != "docs/contributing.md"])  # which adds flags
def test_every_command_line_parses(page):
    for example in examples(page):
        if (arguments := studio_arguments(example)) is not None:
            parse(CLI, [argument for argument in arguments if argument != "--help"])


@pytest.mark.parametrize("line", ["sing", "speak --txt Hi", "voices add Gran", "models prefer", "--port many"])
def test_a_wrong_command_line_does_not_parse(line):
    with pytest.raises(typer.TyperException):
        parse(CLI, line.split())


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_and_source_file_that_is_named_exists(page):
    ours = {fact.split()[0] for heading, fact in SURFACE if heading.startswith("command ")} | {"--help"}
    tools = "".join(
        file.read_text("utf-8") for file in SOURCES if file.match("benchmarks/*.py") or file.match("conftest.py")
    )
    for span in code_spans(page):
        if span.startswith("--"):
            assert [flag for flag in re.findall(r"--[\w-]+", span) if flag not in ours and flag not in tools] == []
    for name in re.findall(r"(?<=[ `\n])[\w/-]+\.(?:py|js)\b", (ROOT / page).read_text(encoding="utf-8")):
        is_there = (ROOT / name).exists() or any(file.as_posix().endswith(f"/{name}") for file in SOURCES)
        assert is_there or "/hum/" in name, name


def test_every_recipe_is_valid():
    text = "".join((ROOT / page).read_text(encoding="utf-8") for page in PAGES)
    recipes = [Recipe.from_mapping(json.loads(line)) for line in re.findall(r'(?m)^\{"task".*', text)]
    assert recipes
    for recipe in recipes:
        if recipe.task == NARRATE_TASK:
            assert recipe.options.keys() <= options_schema()["properties"].keys()
        else:
            card_for(recipe.task, recipe.model).options(recipe.task).parse(recipe.options)


def test_the_reference_names_every_command_and_variable():
    names = {heading.removeprefix("command tonewright ") for heading, _ in SURFACE if "command tonewright " in heading}
    names |= {fact for heading, fact in SURFACE if heading == "environment"}
    named = {re.sub(r" \[?[A-Z].*", "", span) for span in code_spans("docs/reference.md")}
    groups = {name.removesuffix(" list") for name in named}  # a group alone means its list
    assert names <= named | groups


def test_the_reference_is_current():
    page = write_reference.PAGE.read_text(encoding="utf-8")
    assert page == write_reference.reference(), "Run docs/write_reference.py."


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/contributing.md", "studio/engines/README.md"])
def test_every_class_that_is_named_exists(page):
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "studio").rglob("*.py"))
    named = {match[1] for span in code_spans(page) if (match := re.match(r"((?:[A-Z][a-z]+)+)($|[.(])", span))}
    assert named <= set(re.findall(r"(?m)^class (\w+)", source))
