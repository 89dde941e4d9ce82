"""Parses the voice traits in `instruct`, which come from a closed vocabulary."""

import re
from difflib import get_close_matches

from studio.core.formatting import join_words, shorten
from studio.families.omnivoice.text_rules import HAN

ACCENTS = "american australian british canadian chinese indian japanese korean portuguese russian"
DIALECTS = {
    "gansu": "甘肃", "guilin": "桂林", "guizhou": "贵州", "henan": "河南", "jinan": "济南", "ningxia": "宁夏",
    "northeastern": "东北", "qingdao": "青岛", "shaanxi": "陕西", "shijiazhuang": "石家庄", "sichuan": "四川",
    "yunnan": "云南",
}  # fmt: skip
# By group: each trait's English name, and its Chinese one if it has any. A voice takes at most one from a group.
TRAITS: dict[str, dict[str, str]] = {
    "gender": {"male": "男", "female": "女"},
    "age": {"child": "儿童", "teenager": "少年", "young adult": "青年", "middle-aged": "中年", "elderly": "老年"},
    "pitch": {
        "very low pitch": "极低音调",
        "low pitch": "低音调",
        "moderate pitch": "中音调",
        "high pitch": "高音调",
        "very high pitch": "极高音调",
    },
    "style": {"whisper": "耳语"},
    "accent": {f"{place} accent": "" for place in ACCENTS.split()},
    "dialect": {f"{place} dialect": f"{chinese}话" for place, chinese in DIALECTS.items()},
}
GROUP_OF = {trait: group for group, traits in TRAITS.items() for trait in traits}
CHINESE = {trait: chinese for traits in TRAITS.values() for trait, chinese in traits.items() if chinese}
ENGLISH = {trait: trait for trait in GROUP_OF} | {chinese: trait for trait, chinese in CHINESE.items()}
MENTION = re.compile(rf"(?<![a-z])(?:{'|'.join(sorted(ENGLISH, key=len, reverse=True))})(?![a-z])")
DENIAL = re.compile(r"(\b(no|not|never|without|avoid)\b|n['’]t\b|不)[^,.;，。\n]*")


def parse_traits(instruct: str) -> dict[str, str]:
    """Return the English name of the trait in each group that `instruct` mentions, in its order."""
    chosen: dict[str, str] = {}
    for trait in (_parse_trait(item.strip().lower()) for item in re.split("[,，]", instruct) if item.strip()):
        if (group := GROUP_OF[trait]) in chosen:
            raise ValueError(
                f"A voice has one {group}, but 'instruct' gives '{chosen[group]}' and '{trait}'; keep one."
            )
        chosen[group] = trait
    if {"accent", "dialect"} <= chosen.keys():
        raise ValueError("A voice cannot have both an English accent and a Chinese dialect; keep one in 'instruct'.")
    return chosen


def mentioned_traits(prose: str) -> list[str]:
    """Return the first trait of each group that free text asks for."""
    chosen: dict[str, str] = {}
    for trait in (ENGLISH[name] for name in MENTION.findall(DENIAL.sub("", prose.lower()))):
        chosen.setdefault(GROUP_OF[trait].replace("dialect", "accent"), trait)
    return list(chosen.values())


def format_instruct(instruct: str, text: str) -> str | None:
    """Word `instruct` as the model learnt it: dialects in Chinese, accents in English, and the rest as `text` is."""
    chosen = parse_traits(instruct)
    if "dialect" in chosen or ("accent" not in chosen and HAN.search(text)):
        return "，".join(CHINESE[trait] for trait in chosen.values()) or None
    return ", ".join(chosen.values()) or None


def _parse_trait(item: str) -> str:
    if item in ENGLISH:
        return ENGLISH[item]
    near = get_close_matches(item, ENGLISH, n=1) or [trait for trait in ENGLISH if item in trait.split()]
    example = f"name its {join_words(TRAITS, 'or')} between commas, as in 'female, elderly, british accent'."
    hint = f"did you mean '{near[0]}'?" if near else example
    raise ValueError(f"OmniVoice cannot design a voice that is {shorten(item, 40)!r}; {hint}")
