"""Text that arrives in pieces."""

import pickle
import random
from itertools import pairwise

import pytest
import regex

from studio.text.passages import Markup, PassageRules
from studio.text.reading import PassageSplitter, prepare_speech
from tests.text.samples import TEXTS

ATOMS = regex.findall(r"\w+|\W", " ".join(TEXTS)) + ["\n", "\n\n", ". ", ", ", "[sigh]", "[R EH1 D]"] * 20


def spoken(passages):
    return [passage.spoken for passage in passages]


def passages_from(deltas, *settings):
    splitter = PassageSplitter(*settings)
    passages = [passage for delta in deltas for passage in splitter.feed(delta)] + splitter.flush()
    return [passage for passage in passages if passage.spoken]


def letters(passages):
    return "".join("".join(spoken(passages)).split())


@pytest.mark.parametrize(
    ("deltas", "words"),
    [
        (
            ["This is *", "*very imp", "ortant*", "*: set max", "_retry_count to three."],
            ["This is very important:", "set max retry count to three."],
        ),
        (["A ticket costs $", "7", ".", "25", " today"], ["A ticket costs seven dollars and twenty-five cents today"]),
        (["Done!", " 🎉🎉", "", "...", " Anything else?"], ["Done!", "Anything else?"]),
        (["🎉", "..."], []),
    ],
)
def test_marks_and_prices_survive_being_cut(deltas, words):
    assert spoken(passages_from(deltas, None, PassageRules())) == words


def test_the_first_clause_and_each_sentence_come_as_soon_as_they_are_certain():
    splitter = PassageSplitter(None, PassageRules(joins_sentences=True))
    deltas = ["Once upon a time,", " t", "here was a cat, and Dr.", " Lee had it.", " I", "t cost 3.", "5"]
    released = [spoken(splitter.feed(delta)) for delta in deltas]
    assert released == [[], ["Once upon a time,"], [], [], ["there was a cat, and Doctor Lee had it."], [], []]
    assert spoken(splitter.flush()) == ["It cost three point five"]


def test_an_opening_without_a_comma_is_cut_before_a_conjunction():
    text = "Tom and his old friend kept the lighthouse for years because nobody else would go there and do it."
    opening = "Tom and his old friend kept the lighthouse for years"
    assert spoken(PassageSplitter(None, PassageRules()).feed(text)) == [opening]
    assert spoken(prepare_speech(text, None, PassageRules()).passages) == [text]


def test_after_a_flush_it_starts_afresh_in_the_same_language():
    splitter = PassageSplitter(None, PassageRules())
    for _ in range(2):
        assert spoken(splitter.feed("Es war einmal ein König, d")) == ["Es war einmal ein König,"]
        assert spoken(splitter.feed("er hatte 3 Töchter") + splitter.flush()) == ["der hatte drei Töchter"]
        assert spoken(splitter.feed("2. Mit 4") + splitter.flush()) == ["Zwei, Mit vier"]
        assert splitter.flush() == []


def test_a_splitter_does_not_grow_with_what_it_has_read():
    splitter, sizes = PassageSplitter(None, PassageRules()), []
    for number in range(100, 300):
        splitter.feed(f"See [this](https://a.org/{number}) [sigh] and [R EH1 D] it 🎉. ")
        sizes.append(len(pickle.dumps(splitter)))
    assert sizes[-1] == sizes[20]
    assert "and more;" in splitter.warnings()[0]


def test_a_number_waits_until_its_language_is_known():
    splitter = PassageSplitter(None, PassageRules())
    assert not splitter.feed("Kapitel 1\n\nE")
    assert spoken(splitter.feed("s war einmal ein König, der hatte drei Töchter. D"))[0] == "Kapitel eins."


def test_text_without_punctuation_is_not_held_for_ever():
    assert PassageSplitter("en", PassageRules()).feed("and so on " * 70)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.slow
def test_the_words_are_the_same_however_the_deltas_fall(seed):
    chance = random.Random(seed)
    for _ in range(25):
        prose, jumble = chance.sample(TEXTS, 4), chance.choices(ATOMS, k=chance.choice([10, 60, 400]))
        text = chance.choice([" ".join(prose), "\n".join(prose), "".join(jumble)])
        rules = PassageRules(chance.choice([3, 15]), chance.random() < 0.5, chance.choice([Markup.NONE, ~Markup.NONE]))
        settings = chance.choice([None, None, "en", "zh", "de", "hi"]), rules, chance.random() < 0.8
        cuts = [0, *sorted(chance.sample(range(len(text)), chance.randint(0, len(text)))), len(text)]
        streamed = list(passages_from((text[start:end] for start, end in pairwise(cuts)), *settings))
        whole = prepare_speech(text, *settings).passages
        assert streamed == list(passages_from([text], *settings))
        assert letters(streamed) == letters(whole)
        assert "".join(passage.written for passage in whole) == (text if whole else "")
