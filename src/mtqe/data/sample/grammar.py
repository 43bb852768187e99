"""Sentences of a software manual, in English and in German."""

from random import Random

from mtqe.data.sample.words import ADJECTIVES, BUTTONS, PLACES, THINGS, TIMES, VERBS

# {a} and {b} are objects, {s} a subject, {v} and {w} verbs, and {how} a place, a time or nothing.
_FRAMES = [
    ("{v.english} {a} {how}.", "{v.stem} Sie {a} {how} {v.particle}."),
    ("Do not {v.english} {a} {how}.", "{v.stem} Sie {a} nicht {how} {v.particle}."),
    ("You can {v.english} {a} {how}.", "Sie können {a} {how} {v.infinitive}."),
    ("Do you want to {v.english} {a} {how}?", "Möchten Sie {a} {how} {v.infinitive}?"),
    ("{s} {is} {v.english_participle} {how}.", "{s} {is} {how} {v.participle}."),
    (
        "{s} could not be {v.english_participle} {how}.",
        "{s} {could} nicht {how} {v.participle} werden.",
    ),
    (
        'To {v.english} {a} {how}, click "{button}".',
        "Um {a} {how} {v.with_zu}, klicken Sie auf „{button}“.",
    ),
    (
        "{v.english} {a} before you {w.english} {b} {how}.",
        "{v.stem} Sie {a} {v.particle}, bevor Sie {b} {how} {w.infinitive}.",
    ),
    (
        "If you {v.english} {a}, {s} {is} {w.english_participle} {how}.",
        "Wenn Sie {a} {v.infinitive}, {is} {s} {how} {w.participle}.",
    ),
    (
        "Press Ctrl+{key} to {v.english} {a} {how}.",
        "Drücken Sie Strg+{key}, um {a} {how} {v.with_zu}.",
    ),
    (
        "Error {number}: you may not {v.english} {a}.",
        "Fehler {number}: Sie dürfen {a} nicht {v.infinitive}.",
    ),
    (
        'Choose "{button}", and then {v.english} {a} {how}.',
        "Wählen Sie „{button}“ und {v.stem} Sie dann {a} {how} {v.particle}.",
    ),
    (
        "After {number} seconds, {s} {is} {v.english_participle}.",
        "Nach {number} Sekunden {is} {s} {v.participle}.",
    ),
]


def _noun_phrase(rng: Random, accusative: bool) -> tuple[str, str, bool]:
    """The English, the German, and whether it is plural."""
    noun, plural = rng.choice(THINGS), rng.random() < 0.35
    if plural:
        count = str(rng.randint(2, 20))
        articles = [("the", "die", "en"), ("all", "alle", "en"), (count, count, "e")]
    elif accusative and noun.gender == "m":
        articles = [("the", "den", "en"), ("a", "einen", "en"), ("this", "diesen", "en")]
    else:
        the, a, ending, this = {
            "m": ("der", "ein", "er", "dieser"),
            "f": ("die", "eine", "e", "diese"),
            "n": ("das", "ein", "es", "dieses"),
        }[noun.gender]
        articles = [("the", the, "e"), ("a", a, ending), ("this", this, "e")]
    article, german_article, ending = rng.choice(articles)
    english, german = (noun.english_plural, noun.german_plural) if plural else noun[::3]
    if rng.random() < 0.5:
        adjective, stem = rng.choice(ADJECTIVES)
        english, german = f"{adjective} {english}", f"{stem}{ending} {german}"
    if article == "a" and english[0] in "aeiou":
        article = "an"
    return f"{article} {english}", f"{german_article} {german}", plural


def _tidy(text: str) -> str:
    text = " ".join(text.split()).replace(" .", ".").replace(" ,", ",").replace(" ?", "?")
    return text[0].upper() + text[1:]


def sentence(rng: Random) -> tuple[str, str]:
    *subject, plural = _noun_phrase(rng, accusative=False)
    by_language = {
        "a": _noun_phrase(rng, accusative=True),
        "b": _noun_phrase(rng, accusative=True),
        "s": subject,
        "is": ("are", "werden") if plural else ("is", "wird"),
        "could": ("could", "konnten" if plural else "konnte"),
        "how": rng.choice(rng.choice([PLACES, TIMES, [["", ""]]])),
        "button": rng.choice(BUTTONS),
    }
    v, w = rng.sample(VERBS, 2)
    shared = {"v": v, "w": w, "key": rng.choice("ACDEFKNOPRSTW"), "number": rng.randint(2, 99)}
    english, german = (
        _tidy(frame.format(**shared, **{slot: both[side] for slot, both in by_language.items()}))
        for side, frame in enumerate(rng.choice(_FRAMES))
    )
    return english, german
