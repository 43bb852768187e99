"""The mistakes of the sample's make-believe translation system."""

from random import Random

from mtqe.data.sample.words import THINGS, VERBS

_WRONG_WORDS = [
    *(noun.german for noun in THINGS),
    *(verb.infinitive for verb in VERBS),
    *("der", "die", "das", "den", "nicht", "und", "7", "42"),
]


def damage(source: str, translation: str, rng: Random) -> str:
    """Leave a quarter of translations alone, and make up to five mistakes in the others."""
    words = translation.split()
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3, 4, 5])):
        at = rng.randrange(len(words))
        match rng.choice(["wrong", "wrong", "wrong", "drop", "repeat", "swap", "english", "cut"]):
            case "wrong":
                words[at] = rng.choice(_WRONG_WORDS)
            case "drop" if len(words) > 2:
                del words[at]
            case "repeat":
                words.insert(at, words[at])
            case "swap" if at:
                words[at - 1], words[at] = words[at], words[at - 1]
            case "english":
                words[at] = rng.choice(source.split())
            case "cut" if at > len(words) // 2:
                del words[at:]
    return " ".join(words)
