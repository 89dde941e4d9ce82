"""What `docs/public-surface.txt` lists stays as it is, and whatever becomes public is listed."""

import shutil

import pytest

from studio.catalog.cards import card_named
from tests.e2e.manual.declared import declared
from tests.e2e.manual.observed import observed
from tests.support.helpers import ROOT

LISTING = ROOT / "docs" / "public-surface.txt"
INDENT, BETWEEN, WIDTH = "    ", " | ", 120


def read(text):
    """A heading is followed by indented lines of facts."""
    facts, heading = [], None
    for line in text.splitlines():
        if line.startswith(INDENT):
            facts += [(heading, fact) for fact in line.strip().split(BETWEEN)]
        elif line and not line.startswith("#"):
            heading = line
    return facts


def written(facts):
    sections = {}
    for heading, fact in dict.fromkeys(facts):
        lines = sections.setdefault(heading, [])
        if lines and len(lines[-1] + BETWEEN + fact) <= WIDTH:
            lines[-1] += BETWEEN + fact
        else:
            lines.append(INDENT + fact)
    return "".join("\n".join(["", heading, *lines, ""]) for heading, lines in sections.items())


@pytest.fixture
def present(home, real_models, tmp_path, monkeypatch):
    piper = card_named("piper")
    shutil.copytree(piper.folder(real_models), piper.folder(home / "models"))
    monkeypatch.chdir(tmp_path)
    return [(heading, fact) for source in (declared, observed) for heading, facts in source() for fact in facts]


@pytest.mark.filterwarnings("ignore:Duplicate Operation ID")
def test_nothing_public_is_removed_or_changed_and_what_is_added_is_recorded(present, tmp_path):
    text = LISTING.read_text(encoding="utf-8")
    listed = read(text)
    lost, added = sorted(set(listed) - set(present)), sorted(set(present) - set(listed))
    assert not lost, f"Programs rely on these, so bring them back:\n{written(lost)}\nNew:\n{written(added)}"
    preamble = text.partition("\n\n")[0]
    (updated := tmp_path / LISTING.name).write_text(f"{preamble}\n{written(listed + present)}", encoding="utf-8")
    assert not added, f"If these are to be public for good, copy {updated} to docs/:\n{written(added)}"
