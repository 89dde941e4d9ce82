"""The manual's pages, read into links, anchors and examples."""

import re
import shlex
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from tests.support.helpers import ROOT

PATTERNS = ("*.md", "docs/*.md", "benchmarks/*.md", "launcher/*.md", "studio/**/*.md")
PAGES = sorted(file.relative_to(ROOT).as_posix() for pattern in PATTERNS for file in ROOT.glob(pattern))
STUDIO = re.compile(r"(?:\w+=\S+ +)*(?:\./run\.sh|(?:\./)?tonewright|python app\.py)(?= |$)")
OTHER_PROGRAM = re.compile(r"(?:(?:\.venv/bin/)?python|pip) \S")
NAMED_FILE = re.compile(r"# (\S+\.(?:py|toml))\n")


@dataclass(frozen=True)
class Example:
    """A command, a Python snippet or a file that a page shows."""

    kind: str  # sh, inline (a command in a sentence), python, or file
    text: str
    result: str = ""  # what a command prints, or where a file goes


@cache
def _tokens(page):
    blocks = MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def links(page):
    return [link for token in _tokens(page) if (link := token.attrs.get("href") or token.attrs.get("src"))]


def anchors(page):
    """Return the page's anchors, spelled as GitHub spells them."""
    tokens = _tokens(page)
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def code_spans(page):
    return [token.content for token in _tokens(page) if token.type == "code_inline"]


def examples(page):
    for token in _tokens(page):
        text = token.content
        if token.type == "code_inline" and " " in text and (STUDIO.match(text) or OTHER_PROGRAM.match(text)):
            yield Example("inline", text)
        elif token.type not in ("fence", "code_block"):
            continue
        elif named := NAMED_FILE.match(text):
            yield Example("file", text, named[1])
        elif token.info == "python":
            yield Example("python", text)
        elif token.info == "console":
            yield Example("sh", *text.removeprefix("$ ").split("\n", 1))
        elif token.info == "sh" or STUDIO.match(text) or OTHER_PROGRAM.match(text):
            yield from (Example("sh", line) for line in text.replace("\\\n", "").splitlines() if line.strip())


def studio_arguments(example):
    """Return the arguments of an example that runs the studio, or None for any other example."""
    if example.kind in ("sh", "inline") and (program := STUDIO.match(example.text)):
        arguments = shlex.split(example.text[program.end() :], comments=True)
        return None if arguments[:1] in (["test"], ["ARGS"]) else arguments
    return None
