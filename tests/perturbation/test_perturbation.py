from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtqe.perturbation import lexicon
from mtqe.perturbation.kinds import BASIC_ERRORS, ERRORS
from mtqe.perturbation.language_data import word_classes
from mtqe.perturbation.lexicon import Lexicon
from mtqe.perturbation.neighbours import side_by_side
from mtqe.perturbation.perturber import Perturber, perturb_pairs
from mtqe.texts.segment import Segment
from tests.support import read_lines

ENGLISH = Lexicon("en", ["the", "in", "to"], {"dog": ["cat"]}, {}, {"dog": "Hund", "Anna": "Anna"})
GERMAN = Lexicon("de", ["der", "im"], {}, {"Hund": ["Hunde"]}, {"Hund": "dog", "Boris": "Boris"})


def marked(text, spans):
    for start, end in reversed(spans or ()):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    return text


def segments(*pairs):
    return [Segment(*pair) for pair in pairs]


def outcomes(kind, *pairs, in_source=0):
    """Every way in which this kind of error is made in the first pair, with its spans."""
    perturb = Perturber((ENGLISH, GERMAN), {kind: 1}, in_source)
    made = (perturb(segments(*pairs), 0, Random(seed)) for seed in range(200))
    return {
        f"{marked(one.bad.source, one.unmatched)} = {marked(one.bad.translation, one.spans)}"
        for one in made
        if one.kinds
    }


@pytest.mark.parametrize(
    ("kind", "pair", "expected"),
    [
        ("negation", "It does not fit. = Es passt nicht.", "It does[ not] fit. = Es passt[]."),
        ("negation", "It is no dog. = Es ist kein Hund.", "It is no dog. = Es ist [ein] Hund."),
        ("opposite", "Buy it. = Bitte kaufen.", "Buy it. = Bitte [verkaufen]."),
        ("modality", "He must go. = Er muss gehen.", "He must go. = Er [kann] gehen."),
        ("number", "Gate 12 = Tor 12", "Gate [12] = Tor [21]"),
        ("number_word", "two dogs = zwei Hunde", "two dogs = [elf] Hunde"),
        ("unit", "5 metres = 5 Meter", "5 metres = 5 [Kilometer]"),
        ("name", "Ask Anna. = Frag Anna.", "Ask [Anna]. = Frag [Boris]."),
        ("roles", "Ada saw Bob. = Ada sah Bob.", "[Ada] saw [Bob]. = [Bob] sah [Ada]."),
        ("omission", "Sit down. Stay. = Setz dich. Bleib.", "[Sit down. ]Stay. = []Bleib."),
        ("untranslated", "the dog = der Hund", "the [dog] = der [dog]"),
        ("form", "the dog = der Hund", "the [dog] = der [Hunde]"),
        ("repeated", "the dog = der Hund", "the dog = der Hund [Hund Hund]"),
        ("order", "I see it. = Ich sehe es.", "I see it. = Ich [es sehe]."),
        ("cut", "I see it well. = Ich sehe es gut.", "I see it well. = Ich sehe[]"),
        ("copied", "the dog = der Hund", "[the dog] = [the dog]"),
    ],
)
def test_each_kind_of_error_is_what_it_says(kind, pair, expected):
    assert expected in outcomes(kind, pair.split(" = "))


@pytest.mark.parametrize(
    ("kind", "pair", "expected"),
    [
        ("word", "See the dog. = Sieh den Hund.", {"See the [cat]. = Sieh den [Hund]."}),
        ("negation", "I can't go. = Ich kann nicht.", {"I [can] go. = Ich kann[ nicht]."}),
        (
            "negation",
            "It is red. = Es ist rot.",
            {"It [isn't] red. = Es ist rot.", "It is [not] red. = Es ist rot."},
        ),
        ("opposite", "an old hat = ein alter Hut", set()),
        ("roles", "Ada and Bob came. = Ada und Bob kamen.", set()),
    ],
)
def test_an_edit_of_the_source_is_fluent_and_changes_the_meaning(kind, pair, expected):
    source = pair.split(" = ")[0]
    made = outcomes(kind, pair.split(" = "), in_source=1)
    assert {one for one in made if not one.startswith(source)} == expected


def test_what_the_source_loses_is_an_addition():
    perturb = Perturber((ENGLISH, GERMAN), {"omission": 1}, in_source=1)
    made = perturb([Segment("We ate in the park.", "Wir aßen im Park.")], 0, Random(1))
    assert (made.bad.texts, made.kinds) == (("We ate.", "Wir aßen im Park."), ["addition"])


def test_real_pairs_lend_their_translations():
    good = "I like tea.", "Ich mag Tee."
    near, same = ("I like milk.", "Ich mag Milch."), ("I like tea.", "Tee schmeckt mir.")
    far = "Go home now.", "Geh heim."
    assert outcomes("near_miss", good, near) == {"I like [tea]. = Ich mag [Milch.]"}
    assert outcomes("near_miss", good, far) == outcomes("near_miss", good, same) == set()
    particle = ("I like the tea.", "Ich liebe Tee.")
    synonym = ("the dog", "der Köter"), ("the hound", "der Hund")
    assert outcomes("near_miss", good, particle) == outcomes("near_miss", *synonym) == set()
    assert outcomes("unrelated", good, same) == set()
    made = Perturber((ENGLISH, GERMAN), {"reference": 1})(segments(good, same), 0, Random(0))
    assert (made.bad.texts, made.badness, made.spans, made.unmatched) == (same, 0, (), ())


def test_near_misses_go_side_by_side_unless_they_translate_alike():
    pairs = [
        ("I like tea.", "Ich mag Tee."),
        ("He is glad.", "Er ist froh."),
        ("I don't like tea.", "Ich mag keinen Tee."),
        ("He is happy.", "Er ist froh."),
    ]
    assert side_by_side(pairs) == [[0, 2], [1], [3]]


def test_substitutes_fit_the_place_and_are_no_synonyms():
    nouns = {"car": "Auto", "automobile": "Auto", "house": "Haus", "boat": "Boot"}
    verbs = {"sell": "verkaufen", "paint": "streichen", "clean": "putzen"}
    pairs = [
        (
            f"We {verb} the {noun} on day {day}.",
            f"Wir {verbs[verb]} das {nouns[noun]} am Tag {day}.",
        )
        for noun in nouns
        for verb in verbs
        for day in range(5)
    ]
    pairs += [(f"x{n} is so", f"y{n} ist so") for n in range(300)]
    english, german = lexicon.learn(pairs, lexicon.languages_of(pairs[:60], None))
    assert (english.language, german.language) == ("en", "de")
    assert english.translations["car"] == english.translations["automobile"] == "Auto"
    assert "automobile" not in english.substitutes.get("car", ())
    assert set(english.substitutes["house"]) <= {"car", "automobile", "boat"}


def test_the_sample_gets_the_same_errors_from_the_same_seed(text):
    pairs = list(map(Segment, read_lines(text / "parallel.src"), read_lines(text / "parallel.pe")))
    lexicons = lexicon.of_corpus(pairs, "en-de")
    first, again, other = (
        perturb_pairs(pairs, lexicons, Random(seed), ERRORS) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert max(Counter(made.kinds[0] for made in first).values()) < 0.4 * len(pairs)


@pytest.mark.parametrize("code", ["en", "de", "es", "fr", "ru", "zh", "ja"])
def test_every_languages_word_classes_are_kinds_of_error(code):
    classes = word_classes(code)
    assert classes.drop_negation and classes.add_negation
    assert set(classes.replacements) <= set(ERRORS)


WORDS = [
    "the",
    "dog",
    "not",
    "12",
    "0",
    "two",
    "Anna",
    "Boris",
    ",",
    ".",
    "!",
    "der",
    "Hund",
    "nicht",
    "不是",
    "桥",
    "。",
    "(",
    "\u200d",
    "\n",
]
TEXTS = st.lists(st.sampled_from([*WORDS, " ", " ", " "]), max_size=40).map("".join) | st.text()


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4), st.booleans())
def test_any_text_gets_spans_that_lie_inside_it(pairs, paragraph):
    perturb = Perturber((ENGLISH, GERMAN), dict.fromkeys([*BASIC_ERRORS, "reference"], 1), 0.5, 0.5)
    for seed in range(40):
        made = perturb(segments(*pairs), 0, Random(seed), paragraph)
        assert 0 <= made.badness <= 1
        assert sum(old != new for old, new in zip(made.good, made.bad, strict=True)) <= 1
        for text, spans in zip(made.bad.texts, (made.unmatched, made.spans), strict=True):
            assert all(0 <= start <= end <= len(text) for start, end in spans or ())
