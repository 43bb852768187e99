import re
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtqe.datasets import reader
from mtqe.texts.parts import sentence_parts
from mtqe.texts.spans import Span

SENTENCES = [
    (
        "The council met on Monday, and talked for a very long time about the new bridge.",
        "Der Rat tagte am Montag und sprach sehr lange über die neue Brücke.",
    ),
    ("Nothing was decided.", "Nichts wurde entschieden."),
    (
        "It will meet again in 2031, when the report of the engineers has been written and read.",
        "Er tagt wieder im Jahr 2031, wenn der Bericht der Ingenieure geschrieben und gelesen ist.",
    ),
    ("Why so late?", "Warum so spät?"),
    (
        "Nobody in Hamburg would say, although we asked several times.",
        "Niemand in Hamburg wollte es sagen, obwohl wir mehrmals nachgefragt haben.",
    ),
]
ENGLISH, GERMAN = map(list, zip(*SENTENCES, strict=True))


def texts_of(source, translation):
    return [(one.text, other.text) for one, other in sentence_parts(source, translation)]


def parts_of(sources, translations):
    return texts_of(" ".join(sources), " ".join(translations))


def test_a_paragraph_is_read_by_its_sentences():
    assert parts_of(ENGLISH, GERMAN) == SENTENCES


# A bar stands at each place where the pair is to be cut.
@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("", ""),
        ("One sentence. Another one.", ""),
        (" A single sentence. ", "Ein einzelner Satz.\n"),
        (
            "Dr. J. Smith of Acme Inc. paid 3.5% on Jan. 3 in person. |The U.S. Senate agreed.",
            "Dr. J. Smith von Acme Inc. zahlte am 3. Januar 3,5 % selbst. |Der Senat stimmte zu.",
        ),
        (
            '"Why not?" he asked. |"It is late. |Go home."',
            "« Pourquoi pas ? » demanda-t-il. |« Il est tard. |Rentrez chez vous. »",
        ),
        (
            'He said: "We open in 2027." |Is that too late? |Nobody in the town knows.',
            "他说：“我们2027年开业。”|这是不是太晚了？|镇上没有人知道。",
        ),
        (
            'She said "It is raining." and left. |The train came at 9.',
            "彼女は「雨が降っている。」と言って去った。|電車は9時に来た。",
        ),
        (
            "Where is the station? |It is behind the park.",
            "Πού είναι ο σταθμός; |Είναι πίσω από το πάρκο.",
        ),
        ("Where is the station? |It is behind the park.", "أين المحطة؟ |إنها خلف الحديقة."),
        ("The shop is closed. |We will come back tomorrow.", "दुकान बंद है। |हम कल वापस आएँगे।"),
        ("The shop is closed. |We will come tomorrow.", "Խանութը փակ է։ |Մենք վաղը կգանք։"),
        (
            "thanks a lot! |my order is 4711. |can you check it?",
            "vielen dank! |meine bestellung ist die 4711. |kannst du sie prüfen?",
        ),
        (
            'he said " it is over . " |the fans went home .',
            'er sagte " es ist vorbei . " |die Fans gingen nach Hause .',
        ),
        (
            "Steps\n|1. Open the lid\n|2. Pour in the water",
            "Schritte\n|1. Den Deckel öffnen\n|2. Das Wasser einfüllen",
        ),
        (
            "Removes every file of the\nProject that has not been\nsaved since then.",
            "Entfernt alle seither nicht\ngespeicherten Dateien aus dem\nProjekt.",
        ),
        (
            "@lena\nThanks for the help! |Read it here:\nexample.org/news",
            "@lena\nDanke für die Hilfe! |Lies es hier:\nexample.org/news",
        ),
        (
            "The shop opens at 9 in the morning. |Is the station far from Central Park?",
            "ร้านเปิดเวลา 9 โมงในตอนเช้า\n|สถานีอยู่ไกลจาก Central Park ไหม",
        ),
        ("They met Dr . Smith in Rome .", "Sie trafen Dr . Smith in Rom ."),
        ("See example.com or call os.Exit now.", "Siehe example.com oder rufe os.Exit auf."),
    ],
)
def test_pairs_are_cut_where_both_sides_end_a_sentence(source, translation):
    found = texts_of(source.replace("|", ""), translation.replace("|", ""))
    expected = list(zip(source.split("|"), translation.split("|"), strict=True))
    if len(expected) > 1:
        expected = [(one.strip(), other.strip()) for one, other in expected]
    assert found == expected


def test_sentences_that_were_merged_or_split_stay_together():
    split = "Der Rat tagte am Montag. Er sprach sehr lange über die neue Brücke."
    assert parts_of(ENGLISH, [split, *GERMAN[1:]]) == [(ENGLISH[0], split), *SENTENCES[1:]]
    english_split = "The council met on Monday. It talked for a very long time about the bridge."
    merged = parts_of([english_split, *ENGLISH[1:]], GERMAN)
    assert merged == [(english_split, GERMAN[0]), *SENTENCES[1:]]


@pytest.mark.parametrize("lost", range(5))
@pytest.mark.parametrize("is_added", [False, True])
def test_a_dropped_or_added_sentence_joins_a_neighbour_and_shifts_no_other(lost, is_added):
    sides = [ENGLISH, GERMAN[:lost] + GERMAN[lost + 1 :]]
    parts = [part[::-1] for part in parts_of(*sides[::-1])] if is_added else parts_of(*sides)
    assert len(parts) >= 3 and all(all(part) for part in parts)
    for english, german in SENTENCES[:lost] + SENTENCES[lost + 1 :]:
        assert any(english in one and german in other for one, other in parts)


def test_decomposed_letters_are_cut_as_composed_ones_are():
    sources = ["The meeting starts at 9.", "Nobody knows why it was moved to the other building."]
    korean = ["회의는 9시에 시작합니다.", "왜 다른 건물로 옮겨졌는지 아무도 모릅니다."]
    for translations in korean, [unicodedata.normalize("NFD", one) for one in korean]:
        assert parts_of(sources, translations) == list(zip(sources, translations, strict=True))


def test_reordered_sentences_stay_in_one_part():
    parts = parts_of(ENGLISH, [GERMAN[0], GERMAN[2], GERMAN[1], *GERMAN[3:]])
    assert parts[1] == (" ".join(ENGLISH[1:3]), f"{GERMAN[2]} {GERMAN[1]}")


def test_a_long_text_is_aligned_past_a_block_that_it_lacks():
    pairs = [(f"Room {n} is free today.", f"Zimmer {n} ist heute frei.") for n in range(300)]
    kept = pairs[:100] + pairs[115:]
    parts = parts_of([one for one, _ in pairs], [other for _, other in kept])
    assert len(set(parts) & set(kept)) >= 275
    assert all(set(re.findall(r"\d+", other)) <= set(one.split()) for one, other in parts)


@pytest.mark.parametrize("sentence", ["A. ", "好。", "a\n", "1."])
def test_thousands_of_tiny_sentences_lose_no_text(sentence):
    text = sentence * (10_000 // len(sentence))
    for side in zip(*texts_of(text, text), strict=True):
        assert "".join("".join(side).split()) == "".join(text.split())


PIECES = ["word", "Word ", "7", ". ", "? ", "。", "好", "ไทย ", "\n", " ", '"', "”"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(TEXTS, TEXTS)
def test_parts_cover_both_texts_in_order(source, translation):
    parts = sentence_parts(source, translation)
    for text, excerpts in zip((source, translation), zip(*parts, strict=True), strict=True):
        places = [one.to_original(Span(0, len(one.text))) for one in excerpts]
        assert [text[start:end] for start, end in places] == [one.text for one in excerpts]
        assert all(one.end <= following.start for one, following in pairwise(places))
        assert "".join("".join(one.text for one in excerpts).split()) == "".join(text.split())
        assert len(parts) == 1 or all(one.text for one in excerpts)


@pytest.mark.real_data
@pytest.mark.parametrize(("pair", "least"), [("en-de", 0.9), ("en-zh", 0.8), ("en-hi", 0.9)])
def test_real_paragraphs_are_read_by_their_lines(pair, least):
    lines = [
        (one.strip(), other.strip())
        for one, other in list(reader.Corpus(data=f"ntrex/{pair}/all").pairs())[:400]
        if one.strip().endswith(".")
    ]
    parts = set()
    for start in range(0, len(lines), 5):
        parts.update(parts_of(*zip(*lines[start : start + 5], strict=True)))
    assert len(parts & set(lines)) >= least * len(lines)
