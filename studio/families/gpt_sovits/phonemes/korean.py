"""Phonemises Korean as the jamo that are pronounced."""

import re
import string

from num2words import num2words

from studio.families.gpt_sovits.phonemes.hangul import apply_sound_changes
from studio.families.gpt_sovits.phonemes.symbols import AS_MARKS, KOREAN, MARKS

SPACE = "空"
OTHER = "停"
MAX_NUMBER_DIGITS = 16  # digits
LETTERS = "에이 비 시 디 이 에프 지 에이치 아이 제이 케이 엘 엠 엔 오 피 큐 아르 에스 티 유 브이 더블유 엑스 와이 제트"
NAMES = str.maketrans(dict(zip(string.ascii_lowercase, LETTERS.split(), strict=True)))
DIGITS = str.maketrans("0123456789.", "영일이삼사오육칠팔구점")
UNITS = {"%": "퍼센트", "°c": "도", "℃": "도", "km": "킬로미터", "cm": "센티미터", "mm": "밀리미터", "m": "미터"}
UNITS |= {"kg": "킬로그램", "ml": "밀리리터"}
CURRENCIES = {"$": "달러", "₩": "원", "¥": "엔", "€": "유로", "£": "파운드"}
# Up to 99, these are counted with native numerals.
COUNTER = "개(?![월국년])|명|사람|마리|살|시|번째|권|잔|병|장|벌|가지|달(?!러)|켤레|그루|송이|군데|채|척|통"
NATIVE_ONES = ("", "한", "두", "세", "네", "다섯", "여섯", "일곱", "여덟", "아홉")
NATIVE_TENS = ("", "열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔")
IRREGULAR = {"6월": "유월", "10월": "시월", "1번째": "첫번째"}
VOWEL_PAIRS = ("ㅘㅗㅏ", "ㅙㅗㅐ", "ㅚㅗㅣ", "ㅝㅜㅓ", "ㅞㅜㅔ", "ㅟㅜㅣ", "ㅢㅡㅣ")
GLIDES = {glide: f"ㅣ{vowel}" for glide, vowel in zip("ㅑㅒㅕㅖㅛㅠ", "ㅏㅐㅓㅔㅗㅜ", strict=True)}
SIMPLE_VOWELS = str.maketrans({pair[0]: pair[1:] for pair in VOWEL_PAIRS} | GLIDES)


def normalize(text: str) -> str:
    text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text.lower())
    text = re.sub(
        r"(?<!\d)(\d\d?):([0-5]\d)(?!\d)", lambda f: f"{int(f[1])}시" + f" {int(f[2])}분" * (f[2] != "00"), text
    )
    text = re.sub(r"([$₩¥€£])(\d+(?:\.\d+)?)", lambda found: found[2] + CURRENCIES[found[1]], text)
    text = re.sub(rf"(?<=\d)({'|'.join(UNITS)})", lambda found: UNITS[found[0]], text)
    text = re.sub(r"(?<!\w)-(?=\d)", "마이너스 ", text)
    text = re.sub(rf"(?<![\d.])({'|'.join(IRREGULAR)})", lambda found: IRREGULAR[found[0]], text)
    text = re.sub(rf"(?<![\d.제])[1-9]\d?(?= ?(?:{COUNTER}))", lambda found: _spell_native(int(found[0])), text)
    return re.sub(r"(\d+)((?:\.\d+)*)", _spell_sino_korean, text).translate(NAMES)


def pronounce(text: str) -> list[str]:
    jamo = apply_sound_changes(text.replace("\n", ".")).translate(SIMPLE_VOWELS).translate(AS_MARKS)
    jamo = re.sub("(?<=[ㅇㄹ]ㅡㄹ )ㄹ", "ㄴ", jamo)  # the particle 을/를 does not run into the next word
    jamo = re.sub("(?<=[ㄱ-ㅣ])$", ".", jamo)
    return [SPACE if sign == " " else sign if sign in MARKS or sign in KOREAN - {SPACE} else OTHER for sign in jamo]


def _spell_native(count: int) -> str:
    return "스무" if count == 20 else NATIVE_TENS[count // 10] + NATIVE_ONES[count % 10]


def _spell_sino_korean(found: re.Match[str]) -> str:
    whole, fraction = found.groups()
    if len(whole) > MAX_NUMBER_DIGITS or (whole.startswith("0") and len(whole) > 1):
        return found[0].replace("0", "공").translate(DIGITS)
    return num2words(int(whole), lang="ko").replace(" ", "") + fraction.translate(DIGITS)
