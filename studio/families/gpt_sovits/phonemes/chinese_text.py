"""Reduces written Mandarin or Cantonese to Chinese characters and punctuation, with its numbers spelled out."""

import re
from collections.abc import Callable
from functools import cache

import regex
from cn2an import an2cn
from opencc import OpenCC

from studio.families.gpt_sovits.phonemes.symbols import AS_MARKS, MARKS, collapse_marks

MAX_NUMBER_DIGITS = 10  # digits; a longer one is a telephone number or a code
DIGITS = str.maketrans("0123456789.", "零一二三四五六七八九点")
NUMBER = r"\d+(?:\.\d+)?"
MEASURE_WORD = (
    "[个個位名只隻条條张張本件次天周週岁歲年点點杯瓶碗台辆輛家种種份块塊元蚊斤米人双雙对對句篇首场場座倍秒千万萬亿億]"
    "|小[时時]|分[钟鐘]"
)
UNITS = {"km": "千米", "cm": "厘米", "mm": "毫米", "m": "米", "kg": "千克", "ml": "毫升"}
POWERS = {"": "", "²": "平方", "³": "立方"}
CURRENCIES = {"¥": "元", "$": "美元", "£": "英镑", "€": "欧元"}
OPERATORS = str.maketrans({"+": "加", "-": "减", "×": "乘", "÷": "除以", "=": "等于"})
SIGNS = str.maketrans({"~": "…", "～": "…", "〜": "…", "\n": ".", "〇": "零", "²": "的平方", "³": "的立方"})
NOT_SPOKEN = regex.compile(rf"[^\p{{Han}}{MARKS}]")


@cache
def converter(direction: str) -> OpenCC:
    return OpenCC(direction)


def normalize_chinese(text: str) -> str:
    for pattern, words in RULES:
        text = re.sub(pattern, words, text)
    return collapse_marks(NOT_SPOKEN.sub("", text.translate(AS_MARKS).translate(SIGNS)))


def _spell_digits(digits: str) -> str:
    return digits.translate(DIGITS)


def _spell_quantity(number: str) -> str:
    whole, point, fraction = number.partition(".")
    if len(whole) > MAX_NUMBER_DIGITS or (whole.startswith("0") and len(whole) > 1):
        return _spell_code(number)
    return an2cn(whole) + _spell_digits(point + fraction)


def _spell_code(digits: str) -> str:
    return _spell_digits(digits).replace("一", "幺").replace("-", ",")


def _spell_time(found: re.Match[str]) -> str:
    hour, minutes, seconds = (int(part) for part in found.groups("0"))
    words = f"{'两' if hour == 2 else an2cn(hour)}点"
    if minutes == 30 and not seconds:
        return f"{words}半"
    parts = [(minutes, "分"), (seconds, "秒")]
    return words + "".join(f"{'零' * (count < 10)}{an2cn(count)}{unit}" for count, unit in parts if count)


RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r" (?!\d)|(?<!\d) ", ""),
    (r"(.)々", r"\1\1"),
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),
    (r"(?<!\d)(\d{4})([-/.])(0?[1-9]|1[0-2])\2([0-3]?\d)(?!\d)", r"\1年\3月\4日"),
    (
        r"(?<![\d.])(\d{4}(?=年|[-~～]\d{4}年)|\d\d(?=年\d\d?月))[-~～]?",
        lambda f: _spell_digits(f[1]) + "到" * (f[0] != f[1]),
    ),
    (r"(?<![\d.])0(?=\d[月日号號])", ""),
    (r"(?<!\d)(0\d{2,3}-\d{7,8}|[48]00-\d{3}-\d{4}|1\d\d-\d{4}-\d{4})(?!\d)", lambda found: _spell_code(found[0])),
    (r"(?<=\d)(?:[+×÷=](?=-?\d)|-(?=[-+×÷\d.]{1,40}=))", lambda found: found[0].translate(OPERATORS)),
    (r"(?<=[\d%C℃mgl])[-~～](?=-?\d)", "到"),
    (r"(?<!\d)([01]?\d|2[0-4])[:：]([0-5]\d)(?:[:：]([0-5]\d))?(?!\d)", _spell_time),
    (r"(?<=\d):(?=\d)", "比"),
    (rf"-({NUMBER})(?=°|℃|度)", r"零下\1"),
    (r"°C?(?!F)|℃", "度"),
    (r"°F|℉", "华氏度"),
    (r"-(?=\d)", "负"),
    (r"-", ""),
    (rf"([¥$£€])({NUMBER}[万萬亿億]?|[零一二两三四五六七八九十百千万亿]+)元?", lambda f: f[2] + CURRENCIES[f[1]]),
    (rf"(?<=\d)({'|'.join(UNITS)})([²³]?)", lambda found: POWERS[found[2]] + UNITS[found[1]]),
    (rf"(?<!\d)({NUMBER})%", r"百分之\1"),
    (r"(?<!\d)(\d+)/(\d+)", r"\2分之\1"),
    (r"(?<=[元米克里次])/", "每"),
    (r"(?<!\d)\d+(?:\.\d+){2,}", lambda found: _spell_digits(found[0])),
    (rf"(?<![\d.第])2(?={MEASURE_WORD})(?!年[级級])", "两"),
    (NUMBER, lambda found: _spell_quantity(found[0])),
]
