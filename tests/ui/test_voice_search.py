"""Tests of how the voice picker finds voices."""

import pytest

from studio.ui.voice_search import find_voices, list_languages
from tests.support.takes import add_voice


def names(services, search="", language="", gender=""):
    return [voice.name for voice in find_voices(services.voice_catalog, search, language, gender)]


@pytest.mark.parametrize("search", ["British man", "a british man's voice", "UK male"])
def test_a_voice_is_found_by_the_words_that_people_use(bare_services, search):
    found = names(bare_services, search, "en")
    assert found == names(bare_services, language="en-GB", gender="male")
    assert {"bm_george", "en_GB-alan-medium"} <= set(found)
    assert not {"bf_emma", "am_adam", "en_GB-cori-high"} & set(found)


def test_saved_voices_come_first_and_a_search_reaches_past_the_filters(bare_services):
    add_voice(bare_services, "Old man")
    assert names(bare_services, language="de")[0] == "Old man"
    assert names(bare_services, "old man") == ["Old man"]
    assert {name[:2] for name in names(bare_services, "German woman", "en")} == {"de"}
    assert names(bare_services, "af_heart+af_bella", "de") == ["af_heart+af_bella"]
    assert names(bare_services, "af_heart+nobody") == []


def test_a_language_with_several_regions_lists_them(bare_services):
    languages = dict(list_languages(bare_services.voice_catalog.built_in()))
    assert (languages["en"], languages["en-GB"], languages["de"]) == ("English", "English (United Kingdom)", "German")
    assert "de-DE" not in languages
