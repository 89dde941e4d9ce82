import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.families.ace_step.lyrics import spelling
from studio.families.ace_step.lyrics.languages import detect_languages
from studio.families.ace_step.lyrics.spelling import normalise
from studio.families.ace_step.options import EditOptions, MusicOptions
from studio.families.ace_step.tokens import lines_with_languages
from studio.music import lyric_timing as timing

LINES = {  # a line in each language, and the model's spelling of it
    "ar": ("في قلبي 5 نجوم", "في قلبي خمسة نجوم"),
    "cs": ("Řeka zpívá 3 písně pro tebe", "řeka zpívá 3 písně pro tebe"),
    "de": ("Wir tanzen 2 Nächte für 5€", "wir tanzen zwei nächte für fünf Euro"),
    "en": (
        'Dr. Moon & I sang the "2nd" of 1,200 songs',
        "doctor moon and i sang the second of one thousand, two hundred songs",
    ),
    "es": ("La Sra. Luna tiene 2.000 canciones", "la señora luna tiene dos mil canciones"),
    "fr": ("Nous chantons à 100% pour la 2e fois", "nous chantons à cent pour cent pour la deuxième fois"),
    "hi": ("चाँद  और 2 तारे", "चाँद और 2 तारे"),
    "hu": ("Még 3 éjszakát várok rád", "még három éjszakát várok rád"),
    "it": ("Cantiamo insieme per 3 notti", "cantiamo insieme per tre notti"),
    "ja": ("海の歌を歌う", "umi no uta wo utau"),
    "ko": ("바다 노래 3", "bada nolae sam"),
    "nl": ("Wij zingen samen 12 liedjes voor jou", "wij zingen samen twaalf liedjes voor jou"),
    "pl": ("Śpiewamy 2 piosenki dla ciebie", "śpiewamy dwa piosenki dla ciebie"),
    "pt": ("Não há 3 canções sem você", "não há três canções sem você"),
    "ru": ("Д-р Луна поёт 5 песен", "доктор луна поёт пять песен"),
    "tr": ("İçimde 3 şarkı söylüyor", "içimde üç şarkı söylüyor"),
    "zh": ("1998年，2000个梦，房间3021！", "yi1jiu3jiu3ba1nian2,liang3qian1ge4meng4,fang2jian1san1ling2er4yi1,"),
}
STANZAS = (
    "[verse]\nSnow on the chimney, smoke in the lane\nBoots by the doorway are wet once again\n"
    "I wrote a letter and hid it away\nNobody found it until yesterday\n\n"
)


def test_every_language_on_the_card_has_a_line():
    assert tuple(LINES) == card_named("ace-step").languages


@pytest.mark.parametrize("language", LINES)
def test_spelling(language):
    line, spelled = LINES[language]
    assert normalise(line, language) == spelled


@given(st.sampled_from(list(LINES)), st.text("0123456789.,$€£%/年th 夜か한-", max_size=30) | st.text(max_size=20))
def test_any_line_can_be_spelled(language, line):
    assert "\t" not in normalise(" ".join(line.split()), language)


@pytest.mark.parametrize("language", LINES)
def test_a_number_too_large_to_spell_loses_no_words(language):
    assert normalise(f"la {'9' * 400} la", language).count("la") >= 2


def test_a_song_in_every_language_is_told_apart():
    assert detect_languages([line for line, _ in LINES.values()]) == list(LINES)


@pytest.mark.parametrize(
    ("line", "language"), [("The river is running home", "en"), ("Wir gehen über die Brücke", "de")]
)
def test_doubtful_lines_lean_on_the_song(line, language):
    assert detect_languages([line, "Oh oh oh", "La la la la", "1, 2, 3"]) == [language] * 4


def test_kanji_alone_is_japanese_in_a_japanese_song():
    assert detect_languages(["海の歌を歌う", "東京", "きみがすき"]) == ["ja"] * 3
    assert detect_languages(["東京"]) == ["zh"]


def test_words_after_a_tag_keep_their_language():
    assert list(lines_with_languages("[verse] 我们唱歌", "auto")) == [("[verse]", "en"), ("我们唱歌", "zh")]
    assert list(lines_with_languages("[verse] we sing", "auto")) == [("[verse] we sing", "en")]


def test_a_named_language_overrides_detection_but_not_tags():
    assert list(lines_with_languages("[Verse 2]\nWe sing", "de")) == [("[Verse 2]", "en"), ("We sing", "de")]


def test_duration_follows_from_the_lyrics():
    short, long = (MusicOptions(lyrics=STANZAS * repeats).make_repeatable() for repeats in (1, 8))
    assert (short.duration, long.duration) == (30, 170)
    assert not long.warnings()
    assert MusicOptions(lyrics="[instrumental]").make_repeatable().duration == 60


def test_lyrics_that_cannot_fit_bring_a_warning():
    (warning,) = MusicOptions(lyrics=STANZAS * 8, duration=30).warnings()
    assert "cannot fit in 30 s" in warning
    assert "170 s" in warning
    assert MusicOptions(lyrics=STANZAS * 40).warnings()


@pytest.mark.parametrize("language", LINES)
def test_every_script_has_syllables(language):
    assert 4 <= timing.count_syllables(LINES[language][0]) <= 20


def test_a_draft_sings_the_opening_but_keeps_the_lyrics():
    draft = MusicOptions(lyrics=STANZAS * 8, draft=True).make_repeatable()
    assert (draft.duration, len(draft.passes()), draft.lyrics, draft.warnings()) == (20, 20, STANZAS * 8, [])
    assert 2 <= len(timing.sung_lines(draft.sung()[1])) <= 4
    assert STANZAS.startswith(draft.sung()[1])


def test_a_count_in_is_not_read_as_decimals():
    assert (
        normalise(MusicOptions(lyrics="1,2,3,4 and 1,000").clean_text().lyrics, "en")
        == "one, two, three, four and one thousand"
    )


def test_lyrics_as_people_save_them_equal_a_clean_copy():
    typed = MusicOptions(
        lyrics="\ufeff\r\n[verse] \r\nWe’re\u00a0at the cafe\u0301\u200b\r\n\r\n\r\n\r\n\x1b[32mHome\x1b[0m\r\n"
    )
    assert typed.clean_text().lyrics == "[verse]\nWe're at the café\n\nHome"


def test_japanese_without_its_library_gets_a_plain_message(monkeypatch):
    monkeypatch.setitem(sys.modules, "cutlet", None)
    spelling._japanese_romaniser.cache_clear()
    with pytest.raises(InputError, match="Japanese lyrics need the cutlet package"):
        normalise("夜の街", "ja")
    assert normalise("The night", "en") == "the night"


PASTED = "**Verse 1:**\nAm   F\n[G]Rain on the roof (x2) 🎵"
SUNG = "[verse]\nRain on the roof\nRain on the roof"


def resolve(services, raw=False, **options):
    return services.resolver.resolve(Recipe("music", "ace-step", options), raw=raw)


def test_pasted_lyrics_give_the_recipe_of_the_clean_sheet(services):
    pasted = resolve(services, lyrics=PASTED, seed=1)
    assert pasted.recipe == resolve(services, lyrics=SUNG, seed=1).recipe
    assert resolve(services, **pasted.recipe["options"]).recipe == pasted.recipe
    assert resolve(services, lyrics=PASTED, raw=True).options.lyrics == PASTED


def test_both_lyrics_of_an_edit_are_cleaned():
    edit = EditOptions(source="a.wav", lyrics=PASTED, target_lyrics=f"{PASTED}\nHome").clean_text()
    assert (edit.lyrics, edit.target_lyrics) == (SUNG, f"{SUNG}\nHome")


def test_only_the_sung_words_count_towards_the_language(services):
    resolved = resolve(services, lyrics="作词 : 河边的歌手\n编曲 : 夜晚的街道\n副歌：\nRow me", language="en")
    assert (resolved.options.lyrics, resolved.warnings) == ("[chorus]\nRow me", ())


def test_lyrics_that_clean_down_to_nothing_are_refused(services):
    with pytest.raises(InputError, match="no words to sing"):
        resolve(services, lyrics="[Am] [F]\n🎵")
