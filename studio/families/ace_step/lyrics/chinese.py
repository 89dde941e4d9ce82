"""Spells out the numbers in Chinese lyrics, and turns their punctuation into commas."""

import re
import string

import cn2an

MARKS = string.punctuation + "".join(chr(ord(mark) + 0xFEE0) for mark in string.punctuation if mark != ".")
MARKS += "。｡、､〃〈〉《》「」『』【】〔〕〖〗〘〙〚〛｟｠｢｣〜〝〞〟〰〾〿–—‘’‛“”„‟…‧﹏·"
COMMAS = str.maketrans(MARKS, "," * len(MARKS))
# A long run of digits is a quantity only before a unit or measure word; otherwise it is a code, read digit by digit.
UNITS = (
    "亿万千百元块角毛分秒时刻天日夜周月季年岁世代纪个位名只条张首颗粒座场回件本页片面道根支层家户辆队双对口头"
    "杯瓶盒箱袋碗盘桶斤两里米尺寸丈升群堆棵枝曲"
)
NUMBER = r"[0-9]+(?:\.[0-9]+)?"
YEAR = re.compile(r"(?<![0-9.])(?:[089][0-9]|19[0-9]{2}|20[0-9]{2})(?=年)")
CODE = re.compile(rf"(?<![0-9.])[0-9]{{4,}}(?![0-9]|(?:\.[0-9]+)?[多余几]?[{UNITS}]|\.[0-9])")
MAX_QUANTITY_DIGITS = 16  # digits; cn2an has no larger unit


def spell_chinese(text: str) -> str:
    text = YEAR.sub(lambda year: _spell_digits(year[0]), text)
    text = re.sub(
        r"(?<![0-9])([0-9]+)/([0-9]+)",
        lambda parts: f"{_spell_quantity(parts[2])}分之{_spell_quantity(parts[1])}",
        text,
    )
    text = re.sub(rf"(?<![0-9])({NUMBER})[%％]", lambda share: f"百分之{_spell_quantity(share[1])}", text)
    text = CODE.sub(lambda code: _spell_digits(code[0]), text)
    text = re.sub(rf"(?!(?<=[a-z])2[a-z]){NUMBER}", lambda number: _spell_quantity(number[0]), text)  # "b2b" stays
    return text.translate(COMMAS)


def _spell_digits(digits: str) -> str:
    return cn2an.an2cn(digits, "direct")


def _spell_quantity(number: str) -> str:
    whole, _, fraction = number.partition(".")
    words = cn2an.an2cn(int(whole)) if len(whole) <= MAX_QUANTITY_DIGITS else _spell_digits(whole)
    words = re.sub("(?<![十零])二(?=[百千万亿])", "两", words)
    return f"{words}点{_spell_digits(fraction)}" if fraction else words
