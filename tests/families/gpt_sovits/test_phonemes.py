import hashlib
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studio.families.gpt_sovits.phonemes import (
    LANGUAGES,
    MAX_BERT_CHARACTERS,
    add_end_mark,
    has_mandarin,
    phonemize,
    phonemize_language,
    split_sentences,
    unreadable_words,
)
from studio.families.gpt_sovits.phonemes.mandarin import initial_and_final
from studio.families.gpt_sovits.phonemes.symbols import SYMBOLS
from tests.support.packs import Pack


class TextPack(Pack):
    """The reference pack, with the text cases taken from its tiny size."""

    @property
    def folder(self):
        """Text needs no weights, so only the tiny pack has such cases."""
        return super().folder.with_name("tiny")


PACK = TextPack("gpt-sovits")
# The advisory cases that we read differently: the original is wrong, or it consults another dictionary or detector.
DIFFERENT = {
    *(f"en_{number}" for number in (19, 20, 21, 22, 23, 29, 30, 31, 33, 34, 35)),
    *("zh_26", "zh_34", "ja_08", "ja_09", "ja_10", "ja_11", "ja_14", "yue_08"),
    *(f"sentence_{number}" for number in (13, 14, 17, 18)),
}
FRAGMENTS = (
    *"aZ0125 \n.,!?-:/%$'[]()~…。，、ー々〇²é٣\0\ud800😀ж你好不一儿個嗯兙𠮩はっンヴ한읽다ㄱ",
    *("[R EH1 D]", "Dr.", "hello", "NASA", "'s", "km", "th", "9" * 20),
)
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.characters(), max_size=14).map("".join)


def ids(runs):
    return [symbol for run in runs for symbol in run.ids]


def said(text, language):
    return " ".join(SYMBOLS[symbol] for symbol in ids(phonemize_language(text, language)))


def cases(*steps):
    def keep(case):
        given = case["input"]
        return given["step"] in steps and given.get("method", "cut5") == "cut5" and case["name"] not in DIFFERENT

    return PACK.cases("text", keep)


def test_the_symbols_are_the_published_table():
    digest = hashlib.sha256("\n".join(SYMBOLS).encode()).hexdigest()
    assert digest == "0771f6cd6f6201e8c2b0de921dc69cc04caf3f346c599d4a41413967d5674da7"


@pytest.mark.pack
@pytest.mark.parametrize("case", cases("phonemize", "sentence"))
def test_text_has_the_originals_phonemes(case):
    given, expected = case["input"], case["expected"]
    runs = list((phonemize_language if given["step"] == "phonemize" else phonemize)(given["text"], given["language"]))
    assert ids(runs) == expected["ids"]
    if "word2ph" in expected:
        assert [(run.text, run.word2ph) for run in runs] == [(expected["normalized"], expected["word2ph"])]


@pytest.mark.pack
@pytest.mark.parametrize("case", cases("split"))
def test_text_is_cut_as_the_original_cuts_it(case):
    assert split_sentences(case["input"]["text"], case["input"]["language"]) == case["expected"]["sentences"]


@pytest.mark.pack
@pytest.mark.parametrize("case", PACK.cases("requests", lambda case: "trace" in case))
def test_a_request_has_the_phonemes_of_its_trace(case):
    options, trace = case["options"], PACK.arrays(case, "trace")
    (sentence,) = split_sentences(options["text"], options["language"])
    assert ids(phonemize(sentence, options["language"])) == trace["phones"].flatten().tolist()
    if "ref_text" in options:
        language = options["ref_language"]
        assert (
            ids(phonemize(add_end_mark(options["ref_text"], language), language))
            == trace["ref_phones"].flatten().tolist()
        )


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("en", "Wait; listen: nothing，sir — no.", "Wait, listen, nothing, sir, no."),
        ("en", "I am 25. She is 30.", "I am twenty-five. She is thirty."),
        ("en", "DO NOT OPEN THE GATE. The BBC is filming.", "do not open the gate. The B B C is filming."),
        ("en", "THIS IS A TEST", "this is a test"),
        ("en", "DON'T touch NASA's CPUs", "don't touch nasa's C P U's"),
        ("en", "Dr. Smith and Mrs. Jones", "doctor smith and [M IH1 S IH0 Z] jones"),
        ("en", "I don’t say 'yes' & go", "I don't say yes and go"),
        ("en", "v3.2.1, e.g. from the U.S. mirror", "v three point two point one, for example from the U S mirror"),
        ("en", "4172 and 1,234", "four thousand, one hundred seventy-two and one thousand, two hundred thirty-four"),
        ("en", "in 1905 or the 1980s", "in nineteen oh five or the nineteen eighties"),
        ("en", "$0.50, £1.01 or €2.5 million", "fifty cents, one pound and one penny or two point five million euros"),
        ("en", "at 9:05, agent 007", "at nine oh five, agent zero zero seven"),
        ("en", "Ｓøren ate 1/2", "Soren ate one half"),
        ("zh", "标价268，只卖95！", "标价二百六十八，只卖九十五！"),
        ("zh", "￥5，好^的，对", "五元，好的，对"),
        ("zh", "第2名有2个，2月2日", "第二名有两个，二月二日"),
        ("zh", "2024-03-05的8:30-9:05", "二零二四年三月五日的八点半到九点零五分"),
        ("zh", "5-3=2，1,200元，二〇二四", "五减三等于二，一千二百元，二零二四"),
        ("zh", "乾淨的頭髮", "干净的头发"),
        ("yue", "我有2個，20000蚊", "我有兩個，二萬蚊"),
        ("yue", "医生", "醫生"),
        ("ja", "¥1,000の5%、9:05", "1000円の5パーセント、9時5分"),
        ("ko", "3시 10분에 2명", "세시 십분에 두명"),
        ("ko", "10월 15,000원 2.5%", "시월 만오천원 이점오퍼센트"),
    ],
)
def test_text_is_read_as_a_person_would(language, written, spoken):
    assert said(written, language) == said(spoken, language)


@pytest.mark.parametrize(
    ("language", "text", "sounds"),
    [
        ("en", "We live here.", "L IH1 V"),
        ("en", "The wind is cold.", "W IH1 N D"),
        ("en", "Please close it.", "K L OW1 Z"),
        ("en", "It is close.", "K L OW1 S"),
        ("en", "I object to it.", "AH0 B JH EH1 K T"),
        ("en", "a separate room", "S EH1 P ER0 IH0 T"),
        ("en", "She had never read it.", "R EH1 D"),
        ("en", "I [R EH1 D] it.", "AY1 R EH1 D IH1 T"),
        ("en", "a [BIG] one", "B IH1 G"),
        ("en", "the flump's nest", "F L AH1 M P S N"),
        ("en", "the zorblax's nest", "K S AH0 Z N"),
        ("en", "a moonkettle", "M UW1 N K EH1 T AH0 L"),
        ("en", "an AI", "EY1 AY1"),
        ("zh", "银行行长", "h ang2 h ang2"),
        ("zh", "纸老虎", "zh ir3 l ao2 h u3"),
        ("zh", "看不懂", "b u5"),
        ("zh", "量子", "z i03"),
        ("zh", "婴儿", "EE er2"),
        ("yue", "牙醫", "Yj Yi1"),
        ("ja", "3.5", "s a [ N t e N UNK g o"),
        ("ja", "[あ]", "UNK a UNK"),
    ],
)
def test_a_word_is_pronounced_rightly(language, text, sounds):
    assert f" {sounds} " in f" {said(text, language)} "


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("국물, 신라, 독립, 학교", "궁물, 실라, 동닙, 학꾜"),
        ("같이, 닫히다, 좋다, 많이, 놓는, 입학", "가치, 다치다, 조타, 마니, 논는, 이팍"),
        ("앉다, 읽다, 밟다, 없어, 부엌", "안따, 익따, 밥따, 업써, 부억"),
        ("희망, 가져, 꽃잎", "히망, 가저, 꼰닙"),
        ("갈게요, 먹을 수, 할 곳", "갈께요, 머글 쑤, 할 꼳"),
    ],
)
def test_korean_sounds_change_where_syllables_meet(written, spoken):
    assert said(written, "ko") == said(spoken, "ko")


@pytest.mark.parametrize(
    ("sound", "symbols"), [("yuan", "y van1"), ("zhi", "zh ir1"), ("ou", "OO ou1"), ("lve", "l ve1"), ("", "UNK UNK")]
)
def test_pinyin_is_divided_as_it_is_written(sound, symbols):
    assert initial_and_final(sound, 1) == symbols.split()


@pytest.mark.parametrize(
    ("text", "language", "runs"),
    [
        ("東京へ行く，你好", "auto", [("ja", "東京へ行く，"), ("zh", "你好")]),
        ("他说 안녕", "zh", [("zh", "他说"), ("ko", "안녕")]),
        ("喝 tea 3杯", "zh", [("zh", "喝"), ("en", "tea"), ("zh", "三杯")]),
        ("用GPT-4写", "all_zh", [("zh", "用"), ("en", "G P T-"), ("zh", "四写")]),
        ("气温-5°C，长5cm", "zh", [("zh", "气温零下五度,长五厘米")]),
        ("我[R EH1 D]了", "all_zh", [("zh", "我"), ("en", "[R EH1 D]"), ("zh", "了")]),
        ("12345", "zh", [("zh", "一万二千三百四十五")]),
    ],
)
def test_each_part_of_a_mixture_is_read_in_its_own_language(text, language, runs):
    assert [(run.language, run.text) for run in phonemize(text, language)] == runs


def test_letters_that_no_language_reads_are_named():
    assert unreadable_words("Say привет, café 你好 नमस्ते привет 😀 42", "en") == ["привет", "नमस्ते"]
    assert unreadable_words("漢字 한글", "ko") == ["漢字"]


def test_numbers_and_abbreviations_are_not_cut():
    first = "Dr. Lee paid 12,000 for v3.2.1 e.g. in the U.S. office."
    assert split_sentences(f"{first} Then 3.5\nHi\nthere you are", "en") == [first, " Then 3.5.", "Hi.there you are."]


def test_text_without_marks_is_cut_to_what_the_networks_take():
    pieces = split_sentences("I [R EH1 D] it " * 100, "en")
    assert len(pieces) == 3
    assert sum(piece.count("[R EH1 D]") for piece in pieces) == 100
    assert [len(run.text) for run in phonemize("天气" * 300, "zh")] == [MAX_BERT_CHARACTERS, 90]


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(TEXTS, st.sampled_from(LANGUAGES))
def test_any_text_is_cut_without_loss_and_read_without_error(text, language):
    pieces = split_sentences(text, language)
    assert re.findall(r"[^\W_]", "".join(pieces)) == re.findall(r"[^\W_]", text)
    for run in (run for piece in [text, *pieces] for run in phonemize(piece, language)):
        assert run.ids
        if run.language == "zh":
            assert has_mandarin(text, language)
            assert (len(run.word2ph), sum(run.word2ph)) == (len(run.text), len(run.ids))
        else:
            assert run.word2ph is None


@pytest.mark.slow
def test_english_loads_no_other_language_and_no_language_prints():
    script = (
        "import sys; from studio.families.gpt_sovits.phonemes import phonemize; phonemize('Hello there.', 'en');"
        "assert not {'torch', 'jieba', 'pyopenjtalk', 'ToJyutping', 'piper'} & set(sys.modules);"
        f"phonemize({'你好，雨です，안녕，zorblax'!a}, 'auto')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
