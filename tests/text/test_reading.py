"""Whole texts: their words, passages, pauses and warnings."""

import pytest

from studio.text.languages import language_code
from studio.text.passages import ITEM_S, PARAGRAPH_S, SENTENCE_S, Markup, PassageRules
from studio.text.reading import prepare_speech
from tests.text.samples import ENGLISH, LAYOUT, OTHER_LANGUAGES, TEXTS

CHINESE = "天刚亮，码头上已经有人在整理渔网。风从海面吹过来，带着一点咸味，也带着远处汽笛的声音。"
HINDI = "सुबह नदी के किनारे ठंडी हवा चल रही थी। बच्चे नाव का इंतज़ार कर रहे थे। "
TAGGED = "Ha [laughter] I [R EH1 D] 2 of them. 这条路很CHANG2，有A4纸。"


def passages(text, language=None, rewrite=True, **rules):
    return prepare_speech(text, language, PassageRules(**rules), rewrite).passages


def said(text, *arguments, **rules):
    return "|".join(passage.spoken for passage in passages(text, *arguments, **rules))


@pytest.mark.parametrize(("text", "words"), (ENGLISH | LAYOUT).items())
def test_english_is_read_as_a_person_would(text, words):
    assert said(text) == said(text, "en") == words


@pytest.mark.parametrize(("language", "text", "words"), OTHER_LANGUAGES)
def test_other_languages_given_or_detected(language, text, words):
    assert said(text) == said(text, language) == words
    assert {passage.language for passage in passages(text)} == {language}


def test_each_part_of_a_mixed_text_is_read_in_its_own_language():
    text = "It said 第3号 and 3 people left. Er sagte, dass er mit 3 Freunden kommt. And then 3 more came."
    assert said(text) == (
        "It said 第三号 and three people left.|Er sagte, dass er mit drei Freunden kommt.|And then three more came."
    )
    assert [passage.language for passage in passages(text)] == ["en", "de", "en"]


def test_digits_stay_in_a_language_without_rules_whatever_its_script():
    assert said("Ja imam 3 psa. У мене су 3 пса.", "sr") == "Ja imam 3 psa.|У мене су 3 пса."


@pytest.mark.parametrize(
    "text",
    ["Done!", "Total: 42", "Chapter 1", "Rio de Janeiro", "CO₂, E=mc², x² + y² = z².", "Hello, 2 tickets please", "7"],
)
def test_a_short_text_is_english(text):
    assert passages(text)[0].language == "en"


@pytest.mark.parametrize("text", TEXTS)
def test_without_rewriting_no_word_changes(text):
    kept = "".join(passage.spoken for passage in passages(text, rewrite=False))
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))
    assert all(passage.spoken in " ".join(text.split()) for passage in passages(text, rewrite=False))


def test_headings_items_and_paragraphs_end_with_a_pause():
    pauses = [passage.pause_s for passage in passages("# Top\n- One\n- Two\n\nThe end. Or not.\n\n---\n\nMore.")]
    assert pauses == [PARAGRAPH_S, ITEM_S, PARAGRAPH_S, SENTENCE_S, PARAGRAPH_S, SENTENCE_S]


def test_sentences_are_joined_within_a_paragraph_only():
    assert said("One. Two.\n\nThree. Four.", joins_sentences=True) == "One. Two.|Three. Four."


@pytest.mark.parametrize("rules", [{}, {"joins_sentences": True}, {"max_s": 4}])
def test_chinese_passages_end_at_punctuation_and_add_up_to_the_text(rules):
    found = passages(CHINESE * 6, **rules)
    assert "".join(passage.spoken for passage in found) == CHINESE * 6
    assert all(passage.spoken[-1] in "，。" and passage.seconds <= PassageRules(**rules).max_s for passage in found)


def test_hindi_is_split_at_the_danda_and_sized_by_time():
    assert len(passages(HINDI * 10)) == 20
    joined = passages(HINDI * 10, joins_sentences=True)
    assert " ".join(passage.spoken for passage in joined) == (HINDI * 10).strip()
    assert all(passage.spoken.endswith("।") and passage.seconds <= 15 for passage in joined)
    assert 3 <= len(joined) <= 6


def test_thai_is_split_at_its_spaces():
    sentence = "วันนี้อากาศดีมากเราจึงออกไปเดินเล่นที่สวนสาธารณะ"
    assert said(f"{sentence} {sentence}") == f"{sentence}|{sentence}"


def test_an_overlong_sentence_is_cut_at_clauses_then_between_words():
    clause = "the boats came in with 25 kg of fish"
    assert all(passage.spoken.endswith("fish,") for passage in passages(f"{clause}, " * 30, max_s=8)[:-1])
    run_on = passages(f"{clause} " * 30, max_s=8)
    assert " ".join(passage.spoken for passage in run_on) == " ".join([said(clause)] * 30)
    assert max(passage.seconds for passage in run_on) <= 8


def test_a_model_gets_its_own_tags_untouched():
    reading = prepare_speech(TAGGED, None, PassageRules(markup=~Markup.NONE))
    assert [p.spoken for p in reading.passages] == [
        "Ha [laughter] I [R EH1 D] two of them.",
        "这条路很CHANG2，有A四纸。",
    ]
    assert not reading.warnings
    assert "[R EH1 D]" in said(TAGGED, markup=Markup.ARPABET, max_s=0.1)


def test_another_model_keeps_the_words_and_says_what_it_did():
    sounds, pronunciations = prepare_speech(TAGGED, None, PassageRules()).warnings
    assert said(TAGGED) == "Ha I red two of them.|这条路很肠，有A四纸。"
    assert "[laughter]" in sounds
    assert "[R EH1 D] as red" in pronunciations


def test_what_is_left_out_is_named():
    (warning,) = prepare_speech("I ❤️ [it](http://a.b/c)[12] ♞ <b>\n```python\nx", None, PassageRules()).warnings
    assert all(thing in warning for thing in ("❤", "http://a.b/c", "[12]", "♞", "<b>", "python"))


@pytest.mark.parametrize("unit", ["7", "*", "[", "](", "a", "好", "A. ", "1,", "1-", "a@", " ", "\n", "🎉", "\ud800"])
def test_a_long_run_of_anything_is_read_in_passages_of_the_right_size(unit):
    text = f"Go {unit * (5000 // len(unit))} on."
    found = passages(text)
    assert "".join(passage.written for passage in found) == text
    assert max(passage.seconds for passage in found) <= 15


@pytest.mark.parametrize("language", ["en", "zh", "yue", "ja", "ko", "de", "nl", "fr", "es", "it", "pt", "pl", "ru"])
def test_no_digit_is_left_in_a_language_that_has_rules(language):
    figures = ["0", "00", "1", "21", "100", "1000", "2000", "9" * 15, "9" * 40, "1.5", "1,5", "0:00", "1/7", "1.2.3"]
    forms = ["{}", "-{} km", "${}", "{} €", "{}%", "{}th", "{}e", "{}º", "{}-й", "{} г", "{} r.", "der {}. Mai"]
    words = said("; ".join(form.format(figure) for figure in figures for form in forms), language)
    assert not any(character.isdigit() for character in words)


def test_languages_go_by_code_tag_or_name():
    names = {"EN": "en", "pt_BR": "pt", "German": "de", "deu": "de", "Cantonese": "yue", "Greek": "el", "auto": None}
    assert {name: language_code(name) for name in names} == names
    with pytest.raises(ValueError, match="no language 'elvish'"):
        language_code("Elvish")
