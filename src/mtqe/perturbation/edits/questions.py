"""Errors that turn a question into its answer, or into a statement."""

import re

from mtqe.perturbation.editor import Edit, Editor
from mtqe.perturbation.language_data import ENGLISH, chat_phrases
from mtqe.perturbation.sides import Side, capitalised, difference, pair_of

_AUXILIARY = "is|are|was|were|can|will|should|could|would|am"
_PRONOUN = "I|you|he|she|it|we|they|there"
_STATEMENT = re.compile(
    rf"(?P<subject>(?i:{_PRONOUN}|this|that|(?:the|this|that|my|his|her|our) \w+)|[A-Z][a-z]+)"
    rf" (?P<verb>{_AUXILIARY}|(?:has|have)(?= been| \w+ed\b)) (?P<rest>[^,.;:!?\"]+)\."
)
_PLAIN_STATEMENT = re.compile(
    r"(?P<subject>I|We|You|They) (?P<rest>(?:like|love|want|need|know|live|work|think|speak|play"
    r"|understand|remember|have (?:a|an|to))\b[^,.;:!?\"]*)\."
)
_QUESTION = re.compile(
    rf"(?P<verb>(?i:{_AUXILIARY}|do|did|has|have)) "
    rf"(?P<subject>{_PRONOUN}|(?:the|your|his|her) \w+(?= \w+\?)|[A-Z][a-z]+) "
    r"(?P<rest>[^,.;:!?\"]+)\?"
)
_NO_PLAIN_QUESTION = re.compile(r"\b(?:not|never|no|or|please|mind|ever|any\w*|yet)\b|n['’]t")
_SECOND_SUBJECT = re.compile(r"\b(?:you|I) ")  # Its verb would have to change too.
_LONGEST_QUESTION = 14  # Words.
_OTHER_PERSON = {"I": "you", "me": "you", "my": "your", "you": "me", "your": "my"}
_OTHER_PERSON |= {"myself": "yourself", "yourself": "myself", "mine": "yours", "yours": "mine"}
_AGREEING = {("I", "are"): "am", ("I", "were"): "was", ("you", "am"): "are", ("you", "was"): "were"}
# A question and its answer, each in quotation marks.
_DIALOGUE = re.compile(
    r"""["«„“「] ?([^"«»„“”「」]+[?？؟]) ?["»“”」][ ,–—-]*"""
    r"""["«„“「] ?([^"«»„“”「」]+?) ?["»“”」]\.?"""
)


def _turned(subject: str, verb: str, rest: str) -> tuple[str, str, str]:
    """The parts of an English sentence, as the other speaker would say them."""
    subject, *words = (_OTHER_PERSON.get(word, word) for word in [subject, *rest.split(" ")])
    subject = "I" if subject == "me" else subject
    return subject, _AGREEING.get((subject, verb), verb), " ".join(words)


def _as_question(english: Side, turned: bool) -> str | None:
    """The question that an English statement answers, or None if it has no simple one."""
    match = _STATEMENT.fullmatch(english.text) or _PLAIN_STATEMENT.fullmatch(english.text)
    if not match or _NO_PLAIN_QUESTION.search(english.text):
        return None
    subject = english.within_a_sentence()[: match.end("subject")]
    verb, rest = match.groupdict().get("verb", "do"), match["rest"]
    if turned:
        if _SECOND_SUBJECT.search(rest):
            return None
        subject, verb, rest = _turned(re.sub("^my ", "your ", subject), verb, rest)
    return f"{capitalised(verb)} {subject} {rest}?"


def _as_statement(english: Side, turned: bool) -> str | None:
    """The statement that affirms an English question, or None if it has no simple one."""
    match = _QUESTION.fullmatch(english.text)
    if not match or _NO_PLAIN_QUESTION.search(english.text):
        return None
    subject, verb, rest = match["subject"], match["verb"].lower(), match["rest"]
    if turned:
        if _SECOND_SUBJECT.search(rest):
            return None
        subject, verb, rest = _turned(re.sub("^your ", "my ", subject), verb, rest)
    return f"{subject} {rest}." if verb == "do" else f"{subject} {verb} {rest}."


def mood(editor: Editor) -> list[Edit]:
    """Turn an English question into a statement, or a statement into a question."""
    own = editor.own
    if own is not editor.english or len(own.words) > _LONGEST_QUESTION:
        return []
    if own.is_question != editor.other.is_question:
        return []
    new = _as_statement(own, turned=False) if own.is_question else _as_question(own, turned=False)
    if not new:
        return []
    # The first words and the last mark change, and on the other side only that mark is wrong.
    changed, end = Side(capitalised(new), own.lexicon), len(editor.other.text)
    kept = min(difference(own, changed).tail, len(own.words) - 1, len(changed.words) - 1)
    if not kept:
        return []
    return [
        Edit(0, own.ends[-kept - 1], changed.text[: changed.ends[-kept - 1]], (end - 1, end)),
        Edit(len(own.text) - 1, len(own.text), new[-1], (end - 1, end)),
    ]


def _from_dialogue(editor: Editor) -> list[Edit]:
    """Split a pair that holds a question and its answer, and give the answer for the question."""
    own, other = _DIALOGUE.fullmatch(editor.own.text), _DIALOGUE.fullmatch(editor.other.text)
    if not (own and other):
        return []
    good = pair_of(editor.side, own[1], other[1])
    return [Edit(0, len(own.string), own[2], loses=True, other=other[1], good=good)]


def answer(editor: Editor) -> list[Edit]:
    """Answer the source's question in place of translating it."""
    own, other, rng = editor.own, editor.other, editor.rng
    if edits := _from_dialogue(editor):
        return edits
    if len(own.words) > _LONGEST_QUESTION:
        return []
    if own.lexicon.language == ENGLISH and other.is_question:
        statement = _as_statement(own, turned=True)
        if not statement:
            return []
        new = f"Yes, {statement}" if rng.random() < 0.8 else capitalised(statement)
        return [Edit(0, len(own.text), new, (0, len(other.text)))]
    phrases = chat_phrases(own.lexicon.language)
    question = _as_question(other, turned=True) if other.lexicon.language == ENGLISH else None
    if not (question and phrases) or own.is_question:
        return []
    new = phrases["answer"][0] + own.lexicon.space + own.within_a_sentence()
    good = pair_of(editor.side, new, f"Yes, {other.within_a_sentence()}")
    return [Edit(0, len(own.text), new, (0, len(question)), other=question, good=good)]
