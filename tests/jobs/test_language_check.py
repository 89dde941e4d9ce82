"""Text in a language that the model lacks is refused before any wait, and text that it can read never is."""

import re
from contextlib import closing

import pytest

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.language_check import LanguageGate
from studio.jobs.speech.preview import preview_speech
from studio.library.recipe_files import parse_options
from studio.text.foreign import find_unsupported_text
from tests.support import packs
from tests.support.helpers import is_one_sentence

GERMAN = "Der Zug fährt um 7 Uhr ab."
FINNISH = "Tänään on kaunis päivä, ja me menemme rannalle."
RUSSIAN = "Сегодня хорошая погода."
THAI = "[verse]\nฉันรักเธอมากกว่าใคร\nอยากอยู่ใกล้เธอทุกวัน"
ENGLISH = "The kettle began to whistle just as the guests arrived, and she went to open the door."
ANY_OTHER = "piper, moss-realtime or omnivoice (not for commercial use)"
JOHN = {"voice": "en_US-john-medium"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """Open services with no models, so that whatever they refuse is refused before a download."""
    home = tmp_path_factory.mktemp("home")
    with closing(Services(Paths(home, home / "models"), PlanPreference())) as opened:
        yield opened


def resolve(services, model, words, raw=False, **options):
    task, name = ("music", "lyrics") if model == "ace-step" else ("speak", "text")
    voice = {"voice": "any"} if model == "gpt-sovits" else {}
    return services.resolver.resolve(Recipe(task, model, {name: words} | voice | options), raw=raw)


@pytest.mark.parametrize(
    ("model", "words", "options", "language", "way_out"),
    [
        (None, GERMAN, JOHN, "German", "such as de_DE-thorsten-medium"),
        ("piper", GERMAN, JOHN | {"rewrite": False}, "German", "such as de_DE"),
        ("piper", "Ja.\nNein, danke.\nWarum nicht?\nKomm her!\nSehr gut.", JOHN, "German", "such as de_DE"),
        ("piper", RUSSIAN, JOHN, "Russian", "such as ru_RU"),
        ("piper", RUSSIAN, {"language": "en"}, "Russian", "such as ru_RU"),
        ("piper", "ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ", {}, "Cherokee", "no other model"),
        ("piper", "Hallo", JOHN | {"language": "de"}, "German", "such as de_DE"),
        (None, ENGLISH, {"voice": "ef_dora"}, "English", "such as af_heart"),
        ("kokoro", GERMAN, {}, "German", ANY_OTHER),
        ("gpt-sovits", RUSSIAN, {}, "Russian", ANY_OTHER),
        ("gpt-sovits", "Hallo", {"language": "German"}, "German", ANY_OTHER),
        ("moss-realtime", FINNISH, {}, "Finnish", "model piper or omnivoice"),
        ("moss-realtime", "Hei", {"language": "fi"}, "Finnish", "model piper or omnivoice"),
        ("moss-realtime", "Сьогодні гарна погода, і ми йдемо до річки.", {}, "Ukrainian", "model piper or omnivoice"),
        ("moss-realtime", "我哋今日去邊度食飯呀，你想唔想飲茶？", {}, "Cantonese", "model gpt-sovits"),
        ("ace-step", THAI, {}, "Thai", "model ace-step-1.5"),
        ("ace-step", "La la", {"language": "th"}, "Thai", "model ace-step-1.5"),
    ],
)
def test_a_language_that_the_model_lacks_is_refused_and_a_model_is_named(
    services, model, words, options, language, way_out
):
    with pytest.raises(InputError) as refusal:
        resolve(services, model, words, **options)
    assert language in str(refusal.value)
    assert way_out in str(refusal.value)
    assert is_one_sentence(refusal.value)
    assert "moss-realtime" not in refusal.value.ui_message


@pytest.mark.parametrize(
    ("model", "words", "options"),
    [
        ("piper", "A naïve café", {}),
        ("piper", "Leonardo da Vinci", {}),
        ("piper", "Kimi Räikkönen\nMika Häkkinen\nValtteri Bottas\nHeikki Kovalainen", {}),
        ("piper", "It has a certain je ne sais quoi.", {}),
        ("piper", "See https://beispiel.de/der-zug-faehrt-nicht-ab for π.", {}),
        ("piper", "Hasta la vista, baby", {"language": "en"}),
        ("moss-realtime", f"{GERMAN} {RUSSIAN}", {}),
        ("omnivoice", f"{FINNISH} صباح الخير يا صديقي", {}),
        ("omnivoice", "ⴰⵣⵓⵍ ⴼⵍⴰⵡⵏ ⴰⵢⵜⵎⴰ ⴷ ⵉⵙⵜⵎⴰ", {"language": "kab"}),
        ("ace-step", "[intro]\nSha la la, doo wop, shoo be doo\nNa na na, hey hey\nBa da bum, la la la", {}),
        ("ace-step", "[instrumental]", {}),
    ],
)
def test_names_phrases_and_a_stated_language_pass_without_a_word(services, model, words, options):
    assert resolve(services, model, words, **options).warnings == ()


@pytest.mark.parametrize(
    ("model", "words", "named"),
    [
        ("piper", "Hello 世界", "Chinese, so words such as '世界'"),
        ("piper", f"{ENGLISH} Il pleut depuis ce matin.", "French, so words such as 'Il pleut"),
        ("moss-realtime", f"{ENGLISH} สวัสดี", "Thai, so words such as 'สวัสดี'"),
        ("ace-step", f"{ENGLISH}\nสวัสดี", "Thai, so words such as 'สวัสดี'"),
    ],
)
def test_a_few_foreign_words_bring_a_warning(services, model, words, named):
    assert named in services.resolver.warnings(resolve(services, model, words))[0]


def test_lyrics_that_their_lines_language_cannot_read_do_not_vanish_silently(services):
    with pytest.raises(InputError, match="cannot be read as English"):
        resolve(services, "ace-step", "我们在河边唱歌", language="en")
    for lyrics, language in [(f"{ENGLISH}\n你好", "en"), ("사랑해요 你好", "auto")]:
        assert "'你好'" in services.resolver.warnings(resolve(services, "ace-step", lyrics, language=language))[0]
    assert not services.resolver.warnings(resolve(services, "ace-step", "사랑해요\n你好\n学校へ行きます"))


def test_a_raw_take_is_only_warned_of(services):
    resolved = resolve(services, "piper", GERMAN, raw=True, **JOHN)
    assert "does not speak German" in services.resolver.warnings(resolved)[0]


@pytest.mark.parametrize("model", ["piper", "moss-realtime"])
def test_the_recipe_of_a_take_that_would_now_be_refused_still_opens(model):
    assert parse_options(Recipe("speak", model, {"text": FINNISH, "language": "fi"})).text == FINNISH


def test_a_preview_follows_the_rule_only_for_a_model():
    assert "sieben" in preview_speech(GERMAN, "de").passages[0].spoken
    assert "sieben" in preview_speech(GERMAN, None, "piper").passages[0].spoken
    with pytest.raises(InputError, match="mostly in German"):
        preview_speech(GERMAN, None, "kokoro")


def gate():
    card = card_named("piper")
    return LanguageGate(card, card.options("speak").parse({"text": "Ready"}))


def test_a_stream_passes_its_own_language_at_once():
    turn, deltas = gate(), re.findall(r"\S+ ?", " ".join([ENGLISH] * 4))
    assert [turn.feed(delta) for delta in deltas] == deltas


def test_a_stream_may_open_with_a_foreign_greeting():
    turn = gate()
    assert turn.feed("Привет, ") == ""
    assert turn.feed("she said to them.") == "Привет, she said to them."


def test_a_foreign_stream_is_refused_at_its_end_or_once_there_is_enough_of_it():
    short, long = gate(), gate()
    assert short.feed(RUSSIAN) == long.feed(RUSSIAN) == ""
    with pytest.raises(InputError, match="mostly in Russian"):
        short.flush()
    with pytest.raises(InputError, match="mostly in Russian"):
        long.feed(RUSSIAN * 10)


@pytest.mark.parametrize(
    ("book", "encoding", "least", "most"), [("alice.txt", "utf-8", 0, 0), ("verwandlung-latin1.txt", "latin-1", 0.9, 1)]
)
def test_the_share_of_a_real_books_sentences_that_an_english_model_refuses(book, encoding, least, most):
    if not (path := packs.REFERENCE.parent / "books" / book).is_file():
        pytest.skip(packs.ABSENT)
    sentences = re.split(r"(?<=[.!?]) ", " ".join(path.read_text(encoding).split()))[20:520]
    found = [find_unsupported_text(sentence, lambda language: language == "en") for sentence in sentences]
    assert least <= sum(bool(foreign and foreign.share > 0.5) for foreign in found) / len(found) <= most
