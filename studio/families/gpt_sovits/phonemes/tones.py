"""Applies Mandarin's tone sandhi. A clause is split into words, and each rule edits a word's list of tones."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from jieba.posseg import POSTokenizer
from pypinyin import Style, lazy_pinyin

from studio.text.chinese_words import chinese_tokenizer

NEUTRAL = 5
PARTICLES = "的地得吧呢啊嘛啦哦哈呐哟喽啰哩喔耶诶哒噻嗨吖额滴"
# Everyday words whose second syllable is neutral by custom and not by rule.
CUSTOMARY = re.compile(
    "[什怎这那多]么|[石木骨舌拳枕馒罐念里前后上丫]头|[父母]亲|[先学]生|[认知见意]识|[意心]思|[老结踏扎]实|[故本]事|"
    "[客力脾运福小]气|[衣舒佩]服|姑娘|[丈大功工姐]夫|[尾嘴下哑]巴|[消休出]息|名字|[脑口]袋|[月漂]亮|"
    "打[算扮听量发]|招[呼牌]|收[拾成]|[暖软]和|[凉痛勤爽]快|[厉利]害|"
    "朋友|喜欢|东西|事情|麻烦|时候|告诉|明白|清楚|地方|关系|便宜|眼睛|耳朵|头发|眉毛|胳膊|屁股|指甲|"
    "豆腐|葡萄|萝卜|蘑菇|核桃|芝麻|点心|月饼|粮食|玫瑰|棉花|狐狸|骆驼|苍蝇|玻璃|钥匙|窗户|灯笼|风筝|行李|喇叭|"
    "兄弟|亲戚|媳妇|老婆|师傅|护士|和尚|家伙|队伍|生意|买卖|合同|主意|规矩|学问|笑话|精神|动静|"
    "热闹|聪明|糊涂|马虎|活泼|困难|委屈|商量|答应|耽误|欺负|照顾|咳嗽|折腾|讲究|称呼|多少|部分|"
    "[老少大姥]爷|人家|衣裳|戒指|包袱|扫帚|篱笆|窟窿|疙瘩|蛤蟆|石榴|甘蔗|馄饨|烧饼|在乎|哆嗦|嘀咕|吓唬|凑合|溜达|机灵|冤枉"
)
# 子 is a full syllable where it means a person, a particle or a seed.
FULL_ZI = re.compile("[男女学君才弟孝天王太电原分量粒离质光因孢精卵莲瓜松棋石]子")
# Doubled for emphasis or to mean "every", so both syllables keep their tones.
FULL_DOUBLES = re.compile("人人|家家户户|哈哈|想想|整整|冉冉|袅袅|青青|熙熙|攘攘")
# 儿 is a syllable of its own where it means a child or a creature.
FULL_ER = re.compile("[一我女男婴幼孤患胎少孙侄妻健宠弃血鸟马虫猫狗花]儿$")
TAGS_WITHOUT_ERHUA = ("a", "j", "nr")  # adjectives, abbreviations and names
ERHUA_DESPITE_TAG = re.compile("(院|胡同|媳妇|范)儿$")


class MandarinWord(NamedTuple):
    """A word as jieba segments it, with its part of speech."""

    text: str
    tag: str


class PinyinSyllable(NamedTuple):
    """One character's pinyin and tone."""

    sound: str
    tone: int  # 5 is the neutral tone; 0 for a mark, or a character that has no reading


@cache
def _tagger() -> POSTokenizer:
    return POSTokenizer(chinese_tokenizer())


@lru_cache(maxsize=4096)
def pinyin(text: str) -> tuple[PinyinSyllable, ...]:
    """Return the dictionary's reading, before any tone has changed."""
    one_each: Any = list  # pypinyin takes a list for what it cannot read, though its types do not say so
    readings = lazy_pinyin(text, Style.TONE3, neutral_tone_with_five=True, errors=one_each)
    return tuple(PinyinSyllable(r[:-1], int(r[-1])) if r[-1].isdigit() else PinyinSyllable(r, 0) for r in readings)


def segment_words(clause: str) -> list[MandarinWord]:
    """Split a clause into the words within which tones change: jieba's words, with some neighbours joined."""
    found = [MandarinWord(pair.word, pair.flag) for pair in _tagger().cut(clause)]
    found = _join(found, lambda left, _: left == "不", tag_of_right=True)
    found = _join(_join_repeated_verbs(found), lambda left, _: left == "一")
    found = _join(found, lambda left, right: left == right)
    found = _join(found, _all_third_tones, chains=False)
    found = _join(found, _third_tones_meet, chains=False)
    return _join(found, lambda _, right: right == "儿")


def first_part_length(text: str) -> int:
    """Return where a word divides in two. Its shortest sub-word is one of the halves."""
    shortest = min(_tagger().tokenizer.cut_for_search(text), key=len)
    return len(shortest) if text.startswith(shortest) else len(text) - len(shortest)


def _join(
    found: list[MandarinWord], belong: Callable[[str, str], bool], *, chains: bool = True, tag_of_right: bool = False
) -> list[MandarinWord]:
    """Join each word to the one before it if they belong together. Without `chains`, a word is joined only once."""
    joined: list[MandarinWord] = []
    is_open = False
    for word in found:
        if is_open and belong(joined[-1].text, word.text):
            joined[-1] = MandarinWord(joined[-1].text + word.text, word.tag if tag_of_right else joined[-1].tag)
            is_open = chains
        else:
            joined.append(word)
            is_open = True
    return joined


def _join_repeated_verbs(found: list[MandarinWord]) -> list[MandarinWord]:
    """Join a verb that is repeated around 一, as in 看一看."""
    joined: list[MandarinWord] = []
    for word in found:
        joined.append(word)
        if word.tag == "v" and len(joined) > 2 and joined[-2].text == "一" and joined[-3] == word:
            joined[-3:] = [MandarinWord(f"{word.text}一{word.text}", "v")]
    return joined


def _third_tones_meet(left: str, right: str) -> bool:
    is_doubled = len(left) == 2 and left[0] == left[1]  # its second syllable will be neutral
    return len(left + right) <= 3 and not is_doubled and pinyin(left)[-1].tone == pinyin(right)[0].tone == 3


def _all_third_tones(left: str, right: str) -> bool:
    return _third_tones_meet(left, right) and all(syllable.tone == 3 for syllable in pinyin(left) + pinyin(right))


def spoken_tones(word: MandarinWord) -> list[int]:
    tones = [syllable.tone for syllable in pinyin(word.text)]
    for rule in (_bu_rule, _yi_rule, _doubling_rule, _neutral_ending_rule, _third_tone_rule, _erhua_rule):
        rule(word, tones)
    return tones


def _bu_rule(word: MandarinWord, tones: list[int]) -> None:
    if len(word.text) == 3 and word.text[1] == "不":
        tones[1] = NEUTRAL
        return
    for position, character in enumerate(word.text[:-1]):
        if character == "不" and tones[position + 1] == 4:
            tones[position] = 2


def _yi_rule(word: MandarinWord, tones: list[int]) -> None:
    text = word.text
    if text.isnumeric():
        return
    if len(text) == 3 and text[1] == "一" and text[0] == text[2]:
        tones[1] = NEUTRAL
    elif text.startswith("第一"):
        tones[1] = 1
    else:
        for position, character in enumerate(text[:-1]):
            if character == "一" and tones[position + 1]:
                tones[position] = 2 if tones[position + 1] == 4 else 4


def _doubling_rule(word: MandarinWord, tones: list[int]) -> None:
    text = word.text
    if word.tag[0] not in "nva" or FULL_DOUBLES.fullmatch(text):
        return
    for position in range(1, len(text)):
        is_seam = 2 <= position <= len(text) - 2  # two words meet, as in 银行行长
        if text[position] == text[position - 1] and not is_seam:
            tones[position] = NEUTRAL


def _neutral_ending_rule(word: MandarinWord, tones: list[int]) -> None:
    text = word.text
    if _has_neutral_ending(word):
        tones[-1] = NEUTRAL
    elif (ge := text.find("个")) > 0 and (text[ge - 1].isnumeric() or text[ge - 1] in "几两半多各每整有是做这那"):
        tones[ge] = NEUTRAL
    for end in (first_part_length(text), len(text)):
        if CUSTOMARY.fullmatch(text[:end][-2:]):
            tones[end - 1] = NEUTRAL


def _has_neutral_ending(word: MandarinWord) -> bool:
    text, tag = word
    last = text[-1]
    if last in PARTICLES:
        return True
    if len(text) == 1:
        return last == "个" or (last in "了着过" and tag in ("ul", "uz", "ug"))
    return (
        (last in "们子" and tag in ("r", "n") and not FULL_ZI.fullmatch(text))
        or (last in "上下里" and tag in ("s", "l", "f"))
        or (last in "来去" and text[-2] in "上下进出回过起开")
    )


def _third_tone_rule(word: MandarinWord, tones: list[int]) -> None:
    """Turn a third tone into a second before another third tone."""
    rising = {2: [0], 3: [0, 1], 4: [0, 2]}.get(len(tones), [])
    if len(tones) == 3 and tones[1:] == [3, 3]:
        starts_with_pair = first_part_length(word.text) == 2
        if tones[0] == 3 and not starts_with_pair:
            rising = [1]  # 纸|老虎
        elif tones[0] != 3 and starts_with_pair:
            rising = []  # 如果|你
    for position in rising:
        if tones[position] == tones[position + 1] == 3:
            tones[position] = 2


def _erhua_rule(word: MandarinWord, tones: list[int]) -> None:
    """Give the suffix 儿 the tone of the syllable before it. For this model it stays a syllable of its own."""
    text, tag = word
    is_suffix = not FULL_ER.search(text) and (tag not in TAGS_WITHOUT_ERHUA or ERHUA_DESPITE_TAG.search(text))
    if len(text) > 1 and text[-1] == "儿" and is_suffix and tones[-2]:
        tones[-1] = tones[-2]
