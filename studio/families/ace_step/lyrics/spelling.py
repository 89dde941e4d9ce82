"""Puts a line of lyrics into the model's spelling: lower case, numbers as words, and CJK scripts romanised.

Each script's library is imported when a song first needs it, since each loads a dictionary.
"""

import re
from functools import cache
from typing import Any

from studio.core.errors import InputError
from studio.families.ace_step.lyrics.numbers import spell_numbers

# The words that stood for symbols and abbreviations in the training text. Odd spellings are the model's.
SYMBOLS = "&@%#$£°"
SYMBOL_WORDS = {
    "ar": "و|على|في المئة|رقم|دولار|جنيه|درجة",
    "cs": "a|na|procento|křížek|dolar|libra|stupně",
    "de": "und|at|prozent|raute|dollar|pfund|grad",
    "en": "and|at|percent|hash|dollar|pound|degree",
    "es": "y|arroba|por ciento|numeral|dolar|libra|grados",
    "fr": "et|arobase|pour cent|dièse|dollar|livre|degrés",
    "hu": "és|kukac|százalék|kettőskereszt|dollár|font|fok",
    "it": "e|chiocciola|per cento|cancelletto|dollaro|sterlina|gradi",
    "ko": "그리고|에|퍼센트|번호|달러|파운드|도",
    "nl": "en|bij|procent|hekje|dollar|pond|graden",
    "pl": "i|małpa|procent|krzyżyk|dolar|funt|stopnie",
    "pt": "e|arroba|por cento|cardinal|dólar|libra|graus",
    "ru": "и|собака|процентов|номер|доллар|фунт|градус",
    "tr": "ve|at|yüzde|diyez|dolar|sterlin|derece",
    "zh": "和|在|百分之|号|美元|英镑|度",
}

ABBREVIATIONS = {
    "cs": "dr.=doktor, ing.=inženýr, p.=pan",
    "de": "co.=firma, dr.=doktor, fr.=frau, jr.=junior, st.=sankt",
    "en": "capt.=captain, co.=company, col.=colonel, dr.=doctor, drs.=doctors, esq.=esquire, ft.=fort, gen.=general, "
    "hon.=honorable, jr.=junior, lt.=lieutenant, ltd.=limited, maj.=major, mr.=mister, mrs.=misess, rev.=reverend, "
    "sgt.=sergeant, st.=saint",
    "es": "co.=compañía, dr.=doctor, dra.=doctora, jr.=junior, ltd.=limitada, sr.=señor, sra.=señora, st.=santo",
    "fr": "co.=compagnie, dr.=docteur, jr.=junior, ltd.=limitée, mme.=madame, mr.=monsieur, st.=saint",
    "hu": "b.=bácsi, dr.=doktor, nőv.=nővér",
    "it": "co.=compagnia, dr.=dottore, jr.=junior, ltd.=limitata, sig.=signore, st.=santo",
    "nl": "dhr.=de heer, dr.=dokter, jhr.=jonkheer, mevr.=mevrouw",
    "pl": "dr.=doktor, jr.=junior, m.=pan, p.=pani, sw.=święty",
    "pt": "co.=companhia, dr.=doutor, dra.=doutora, jr.=júnior, ltd.=limitada, sr.=senhor, sra.=senhora, st.=santo",
    "ru": "г-жа=госпожа, г-н=господин, д-р=доктор",
    "tr": "b.=bay, byk.=büyük, dr.=doktor",
}


def normalise(line: str, language: str) -> str:
    if language == "ja":
        return _japanese_romaniser().romaji(line).lower()
    if language == "hi":
        return " ".join(line.lower().split())
    line = (line.replace("İ", "i") if language == "tr" else line).replace('"', "").lower()
    if language == "zh":
        return _to_pinyin(line)
    line = _spell_symbols(_expand_abbreviations(spell_numbers(line, language), language), language)
    return _romanise_hangul(line) if language == "ko" else line


def _expand_abbreviations(line: str, language: str) -> str:
    for entry in ABBREVIATIONS[language].split(", ") if language in ABBREVIATIONS else ():
        short, full = entry.split("=")
        line = re.sub(rf"\b{re.escape(short)}" + ("" if short.endswith(".") else r"\b"), full, line)
    return line


def _spell_symbols(line: str, language: str) -> str:
    words = zip(SYMBOLS, SYMBOL_WORDS[language].split("|"), strict=True)
    return " ".join(line.translate({ord(symbol): f" {word} " for symbol, word in words}).split())


def _to_pinyin(line: str) -> str:
    from pypinyin import Style, lazy_pinyin

    from studio.families.ace_step.lyrics.chinese import spell_chinese

    hanzi = _spell_symbols(spell_chinese(line), "zh")
    return "".join(lazy_pinyin(hanzi, Style.TONE3, neutral_tone_with_five=True))


def _romanise_hangul(line: str) -> str:
    from hangul_romanize import Transliter, rule

    return Transliter(rule.academic).translit(line)


@cache
def _japanese_romaniser() -> Any:
    try:
        import cutlet
    except ModuleNotFoundError:
        raise InputError(
            "Japanese lyrics need the cutlet package, which has no ready-made build for Python 3.13 or later; "
            "use Python 3.12, or install cutlet with a C++ compiler at hand."
        ) from None
    return cutlet.Cutlet()
