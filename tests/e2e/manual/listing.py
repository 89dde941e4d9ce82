"""The file that lists the public surface. Each heading in it is followed by indented lines of facts."""

from pathlib import Path

LISTING = Path(__file__).with_name("public-surface.txt")
INDENT = "    "
SEPARATOR = " | "
MAX_LINE_CHARS = 120


def parse_listing(text):
    """Return a (heading, fact) pair for each fact."""
    facts, heading = [], None
    for line in text.splitlines():
        if line.startswith(INDENT):
            facts += [(heading, fact) for fact in line.strip().split(SEPARATOR)]
        elif line and not line.startswith("#"):
            heading = line
    return facts


def format_listing(facts):
    sections = {}
    for heading, fact in dict.fromkeys(facts):
        lines = sections.setdefault(heading, [])
        if lines and len(lines[-1] + SEPARATOR + fact) <= MAX_LINE_CHARS:
            lines[-1] += SEPARATOR + fact
        else:
            lines.append(INDENT + fact)
    return "".join("\n".join(["", heading, *lines, ""]) for heading, lines in sections.items())
