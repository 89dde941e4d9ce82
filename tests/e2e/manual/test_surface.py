"""What `public-surface.txt` lists stays as it is, and whatever becomes public is listed."""

import shutil
from itertools import chain

import pytest

from studio.catalog.cards import card_named
from tests.e2e.manual.declared import declared_surface
from tests.e2e.manual.listing import LISTING, format_listing, parse_listing
from tests.e2e.manual.observed import observed_surface


@pytest.fixture
def present(home, real_models, tmp_path, monkeypatch):
    piper = card_named("piper")
    shutil.copytree(piper.folder(real_models), piper.folder(home / "models"))
    monkeypatch.chdir(tmp_path)
    sections = chain(declared_surface(), observed_surface())
    return [(heading, fact) for heading, facts in sections for fact in facts]


@pytest.mark.filterwarnings("ignore:Duplicate Operation ID")
def test_nothing_public_is_removed_or_changed_and_what_is_added_is_recorded(present, tmp_path):
    text = LISTING.read_text(encoding="utf-8")
    listed = parse_listing(text)
    lost = sorted(set(listed) - set(present))
    added = sorted(set(present) - set(listed))
    assert not lost, (
        f"Programs rely on these, so bring them back:\n{format_listing(lost)}\nNew:\n{format_listing(added)}"
    )
    preamble = text.partition("\n\n")[0]
    updated = tmp_path / LISTING.name
    updated.write_text(f"{preamble}\n{format_listing(listed + present)}", encoding="utf-8")
    assert not added, f"If these are to be public for good, copy {updated} over the listing:\n{format_listing(added)}"
