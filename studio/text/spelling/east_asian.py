"""Spelling rules for Mandarin, Cantonese, Japanese and Korean."""

import regex

from studio.text.spelling.patterns import END, START, Match
from studio.text.spelling.rules import Rule
from studio.text.spelling.speller import Speller

CHINESE_COUNTERS = (
    "[个個只隻位本张張条條件次天周週岁歲人名种種杯瓶台辆輛块塊蚊份家双雙把场場倍斤米吨噸碗支句部首千万萬亿億元]"
    "|年(?![级級])|小[时時]|分[钟鐘]|秒|公[里斤]|千克|[点點]|美元|[欧歐]元|英[镑鎊]"
)
TRADITIONAL = str.maketrans("万亿两点", "萬億兩點")
KOREAN_COUNTERS = r"개(?![월국년])|명|살|시간|시(?![즌리])|마리|권|잔|병|장|사람|가지|번째|켤레|그루|송이|곳|달(?!러)"
KOREAN_UNITS = ["", "한", "두", "세", "네", "다섯", "여섯", "일곱", "여덟", "아홉"]
KOREAN_TENS = ["", "열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔"]


class EastAsianSpeller(Speller):
    """Holds the rules that Chinese, Japanese and Korean share. Their numbers are written without spaces."""

    SPACE = ""

    def language_rules(self) -> list[Rule]:
        return [
            (r"(?<=\d)：(?=\d\d)", ":"),
            (rf"{START}(\d\d?):([0-5]\d):([0-5]\d){END}", self._with_seconds),
            (r"(?<!\d)0(?=\d ?[月日号號时時点點월일시])", ""),
        ]

    def spell_out(self, text: str) -> str:
        return super().spell_out(regex.sub(r"(?<=\d) (?=[\p{Han}\p{Hiragana}])|(?<=\p{Han}) (?=\d)", "", text))

    def capitals(self, text: str) -> str:
        return text

    def date(self, day: int, month: int, year: str) -> str:
        return self.words["date"].format(year=year, month=month, day=day)

    def over(self, above: int, below: int) -> str:
        return self.cardinal(below) + self.words["over"] + self.cardinal(above)

    def _with_seconds(self, found: Match) -> str:
        hour, minute, second = map(int, found.groups())
        return self.time(hour, minute) + (self.cardinal(second) + self.words["second"] if second else "")


class ChineseSpeller(EastAsianSpeller):
    """Spells out Mandarin and Cantonese. Cantonese has its own words for signs, and traditional characters."""

    def language_rules(self) -> list[Rule]:
        to, minus = self.words["to"], self.words["minus"]
        return [
            *super().language_rules(),
            (rf"{START}({self.pattern})(?={to}{self.pattern}%)", r"\1%"),
            (rf"{minus}(?={self.pattern} ?(?:°|度))", "零下"),
            (
                rf"{START}(?!1000)[12]\d{{3}}(?=(?:[{to}至、]\d{{4}})?年)(?!(?<=000)年[的前]|(?<=00)年[历歷多])",
                lambda found: self.digits(found[0]),
            ),
            (rf"{START}1[3-9]\d{{9}}{END}", lambda found: self.telephone(found[0])),
            (
                rf"(?<=(?:[电電][话話]|[号號密][码碼]|[拨撥]打|[邮郵][编編]|[验驗][证證][码碼])[是为為係：:]?)\d{{3,}}{END}",
                lambda found: self.telephone(found[0]),
            ),
            (rf"{START}\d{{3,4}}(?=[号號]?房[间間]|室)", lambda found: self.telephone(found[0])),
            (rf"{START}(?<!第)2(?=(?:{to}\d+)?(?:{CHINESE_COUNTERS}))", lambda found: self._in_own_script("两")),
        ]

    def cardinal(self, value: int) -> str:
        from cn2an import an2cn

        return self._in_own_script(regex.sub("^二(?=[千万亿])|(?<=[万亿])二(?=千)", "两", an2cn(value)))

    def count(self, typed: str, noun: str) -> str:
        return self._in_own_script("两") if typed == "2" and noun else self.number(typed)

    def time(self, hour: int, minute: int) -> str:
        minutes = f"{'零' * (minute < 10)}{self.cardinal(minute)}分" if minute else ""
        return self._in_own_script(f"{self.count(str(hour), '点')}点{minutes}")

    def telephone(self, typed: str) -> str:
        return super().telephone(typed).replace("一", "幺" if self.language == "zh" else "一")

    def _in_own_script(self, words: str) -> str:
        return words.translate(TRADITIONAL) if self.language == "yue" else words


class JapaneseSpeller(EastAsianSpeller):
    """Spells out Japanese, in which a zero among digits is read as "zero" and not as "rei"."""

    def digits(self, typed: str) -> str:
        return super().digits(typed).replace("零", "ゼロ")


class KoreanSpeller(EastAsianSpeller):
    """Spells out Korean, choosing between native and Sino-Korean numerals by the counter that follows."""

    def language_rules(self) -> list[Rule]:
        return [
            *super().language_rules(),
            (rf"{START}6(?=월)", "유"),
            (rf"{START}10(?=월)", "시"),
            (rf"{START}1 ?(?=번째)", "첫 "),
            (rf"{START}(\d\d?)(?=에서 ?\d\d? ?({KOREAN_COUNTERS}))", r"\1\2"),
            (rf"{START}(?<!제 ?)([1-9]\d?) ?(?=(?:{KOREAN_COUNTERS}))(?!(?<=1[3-9]|2\d)시(?!간))", self._counting),
        ]

    def time(self, hour: int, minute: int) -> str:
        hours = _native_korean_number(hour) if 0 < hour <= 12 else self.cardinal(hour)
        return f"{hours} 시" + (f" {self.cardinal(minute)} 분" if minute else "")

    def telephone(self, typed: str) -> str:
        return super().telephone(typed).replace("영", "공")

    def _counting(self, found: Match) -> str:
        return f"{_native_korean_number(int(found[1]))} "


def _native_korean_number(value: int) -> str:
    """Return the native numeral, which counts things, and not the Sino-Korean one."""
    return "스무" if value == 20 else KOREAN_TENS[value // 10] + KOREAN_UNITS[value % 10]
