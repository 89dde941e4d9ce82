"""Tests of which options are accepted, and which are refused before the model loads."""

import subprocess
import sys

import pytest

from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.families.omnivoice.languages import find_language_id, language_names
from studio.families.omnivoice.voice_design import TRAITS, format_instruct
from studio.library.presets import shipped_presets
from tests.families.omnivoice.helpers import speak_options
from tests.support.helpers import ROOT, is_one_sentence

SENTENCE = "The ferry leaves at dawn, so pack your bags tonight."


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *[(spelling, "en") for spelling in ("EN", "eng", "en-US", "en_GB", " english ")],
        *[(spelling, "arb") for spelling in ("ar", "Arabic", "ara", "ar-SA")],
        *[(spelling, "zh") for spelling in ("cmn", "Mandarin", "zh-Hans-CN", "chi")],
        *[
            ("ne", "npi"),
            ("or", "ory"),
            ("Tagalog", "fil"),
            ("ku", "kmr"),
            ("mg", "plt"),
            ("ger", "de"),
            ("auto", None),
        ],
    ],
)
def test_a_language_has_many_spellings(given, expected):
    assert speak_options(language=given).language == expected


def test_every_language_is_found_by_its_id_and_by_its_name():
    names = language_names()
    assert len(names) == len(set(names.values())) == 646
    assert all(find_language_id(code) == find_language_id(name.upper()) == code for code, name in names.items())


@pytest.mark.parametrize(("given", "code"), [("Standard Arabic", "ar"), ("French", "fr"), ("yue", "yue"), (None, None)])
def test_text_is_read_in_the_languages_usual_code(given, code):
    assert speak_options(language=given).text_language() == code


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"language": "Frnch"}, "did you mean 'French'"),
        ({"language": "xx"}, "ISO 639"),
        ({"language": "la"}, "no language 'la'"),
        ({"instruct": "femal"}, "did you mean 'female'"),
        ({"instruct": "british"}, "did you mean 'british accent'"),
        ({"instruct": "grumpy"}, "gender, age"),
        ({"instruct": "male, 女"}, "one gender"),
        ({"instruct": "british accent, sichuan dialect"}, "both"),
        ({"text": " \n"}, "nothing to say"),
        ({"steps": 0}, "from 1 to 64"),
        ({"t_shift": 0}, "t_shift"),
        ({"duration": 0}, "duration"),
        ({"duration": 600}, "cannot fill 600 s"),
        ({"num_steps": 8}, "did you mean 'steps'"),
    ],
)
def test_a_bad_option_gets_one_sentence(options, words):
    with pytest.raises(InputError, match=words) as refusal:
        speak_options(**options)
    assert is_one_sentence(refusal.value)


def test_every_listed_trait_can_be_asked_for():
    for trait in (trait for traits in TRAITS.values() for trait in traits):
        assert speak_options(instruct=trait).instruct == trait
    assert format_instruct("female, Sichuan dialect", "Hello") == "女，四川话"


@pytest.mark.parametrize(("seconds", "options"), [(0.03, {}), (61, {"ref_text": "Hi."}), (61, {"preprocess": False})])
def test_a_recording_of_a_useless_length_is_refused(seconds, options):
    with pytest.raises(InputError, match="3 to 10 s") as refusal:
        speak_options(**options).check_reference(seconds)
    assert is_one_sentence(refusal.value)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"text": "Thanks"}, ["garbles"]),
        ({"text": "Thanks", "voice": "Ada"}, []),
        ({"text": SENTENCE}, []),
        ({"text": SENTENCE, "duration": 3.5}, []),
        ({"text": SENTENCE, "duration": 1}, ["skipped"]),
        ({"text": SENTENCE, "duration": 20}, ["repeated"]),
    ],
)
def test_warnings(options, words):
    warnings = speak_options(**options).warnings()
    assert len(warnings) == len(words)
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))


def test_the_workload_follows_what_costs_time():
    def cost(**options):
        workload = speak_options(SENTENCE, **options).workload()
        assert workload.keys() == card_named("omnivoice").pace.keys()
        return workload["speak"]

    assert cost(steps=8) < cost(guidance_scale=0) < cost() < cost(voice="Ada")
    assert speak_options(SENTENCE, speed=2).expected_s() == pytest.approx(speak_options(SENTENCE).expected_s() / 2)
    assert speak_options(SENTENCE, speed=2, duration=4).expected_s() == 4


def test_the_presets_need_no_file_and_draw_no_warning():
    recipes = [recipe for recipe in shipped_presets("speak").values() if recipe.model == "omnivoice"]
    assert recipes
    for options in (speak_options(**recipe.options) for recipe in recipes):
        assert options.instruct
        assert not options.clip_names()
        assert not options.warnings()


def test_the_card_states_both_licences():
    licence = card_named("omnivoice").licence
    assert all(words in licence for words in ("CC-BY-NC", "no commercial use", "Boson Higgs Audio 2", "100,000"))


def test_the_options_import_no_framework():
    code = "import sys, studio.families.omnivoice.options; print({'torch', 'pycountry'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"
