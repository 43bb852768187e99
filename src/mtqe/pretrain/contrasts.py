"""An encoder's pretraining batches: each good pair beside the same pair with errors in it.

The shards hold only the good pairs. Their ids are turned back into text, perturbed, and tokenised
again, so an error is tokenised as any text is and leaves no trace in the choice of tokens.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtqe.data import lexicon
from mtqe.data.lexicon import Lexicon
from mtqe.data.perturbation import KINDS, Pair, Perturbed, Perturber
from mtqe.data.ragged import Ints, Ragged
from mtqe.data.spans import Spans
from mtqe.models.batches import Layout
from mtqe.models.encoder.tokenizer import EncoderTokenizer, Sequences, Texts
from mtqe.models.heads import GAP, UNLABELLED, WORD
from mtqe.pretrain.recipe import CorpusSettings, ErrorSettings
from mtqe.pretrain.stream import LaneBatch, Window
from mtqe.shards import Shards, TextPair
from mtqe.training.task import Microbatch

LEXICON_FILE = "lexicon.json"
_LEXICON_PAIRS = 60_000  # A language pair's lexicon is learnt from at most this many.
_PARAGRAPH_PAIRS = 3  # A paragraph has about this many pairs, so a batch has fewer paragraphs.


def learn_lexicons(settings: CorpusSettings, sample: Iterable[TextPair]) -> bytes:
    """The content of the lexicon file: each corpus's languages, and those languages' lexicons."""
    pairs, by_corpus, by_languages = list(sample), defaultdict(list), defaultdict(list)
    for pair in pairs:
        by_corpus[pair.corpus].append(pair[:2])
    languages = [
        lexicon.languages_of(by_corpus[number], corpus.lang_pair)
        for number, corpus in enumerate(settings.all_corpora)
    ]
    for pair in pairs:
        by_languages[languages[pair.corpus]].append(pair[:2])
    lexicons = {
        "-".join(codes): [*map(asdict, lexicon.learn(by_languages[codes][:_LEXICON_PAIRS], codes))]
        for codes in dict.fromkeys(languages)
    }
    content = {"corpora": ["-".join(codes) for codes in languages], "lexicons": lexicons}
    return json.dumps(content, ensure_ascii=False).encode()


@dataclass(frozen=True)
class ContrastBatch(Microbatch):
    """Good pairs, and then their perturbed copies in the same order."""

    texts: Texts
    badness: Tensor  # [contrasts]
    counted: Tensor  # [contrasts]: 0 for a filler, or where the window has cut a pair short.
    word_targets: Tensor  # [tokens, 2], for the tokens of both sides.


class _DecodedPairs(Sequence[Pair]):
    """One corpus's pairs in a window, which are decoded only when they are asked for."""

    def __init__(self, sides: Sequence[Ragged], rows: Ints, tokenizer: EncoderTokenizer) -> None:
        self.sides, self.rows, self._decode = sides, rows, tokenizer.decode

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, number: int) -> Pair:  # type: ignore[override]
        row = self.rows[number]
        return [self._decode(side[row].tolist()) for side in self.sides]


class _Side(NamedTuple):
    """A text's ids, with the tokens that are wrong and those that follow an omission."""

    ids: list[int]
    wrong: Sequence[int] | None = ()  # None if it is not known which are.
    after_gaps: Sequence[int] = ()


class _Contrast(NamedTuple):
    made: Perturbed
    good_ids: list[list[int]] | None  # Of the two sides, unless they were joined into paragraphs.


class Contrasts:
    """Makes the errors of an encoder's batches and of its dev set."""

    def __init__(
        self, shards: Shards, tokenizer: EncoderTokenizer, settings: ErrorSettings
    ) -> None:
        self._tokenizer, self._template, self._settings = tokenizer, tokenizer.template(), settings
        stored = json.loads(shards.file(LEXICON_FILE))
        weights = {name: kind.weight for name, kind in KINDS.items()} | settings.weights
        shares = settings.in_source, settings.several
        both_ways = {}
        for name, sides in stored["lexicons"].items():
            source, target = (Lexicon(**side) for side in sides)
            orders = (source, target), (target, source)
            both_ways[name] = [Perturber(order, weights, *shares) for order in orders]
        self._perturbers = [both_ways[name] for name in stored["corpora"]]

    def _contrast(
        self, pairs: Window, row: int, rng: Random, backwards: bool, paragraph: bool
    ) -> _Contrast:
        corpus = int(pairs.corpora[row])
        sides = (pairs.targets, pairs.sources) if backwards else (pairs.sources, pairs.targets)
        rows = pairs.rows_by_corpus[corpus]
        decoded = _DecodedPairs(sides, rows, self._tokenizer)
        perturb = self._perturbers[corpus][backwards]
        made = perturb(decoded, int(rows.searchsorted(row)), rng, paragraph)
        return _Contrast(made, None if paragraph else [side[row].tolist() for side in sides])

    def dev(self, pairs: Window) -> list[Perturbed]:
        """A contrast for each dev pair. They do not depend on the seed, so runs can be compared."""
        rng, rows = Random(0), range(len(pairs.corpora))
        return [self._contrast(pairs, row, rng, False, False).made for row in rows]

    def _marked(self, text: str, spans: Spans | None) -> _Side:
        ids, marked = self._tokenizer.encode_marked(text, spans or ())
        if spans is None:
            return _Side(ids, None)
        wrong = [token for first, last in marked for token in range(first, last)]
        return _Side(ids, wrong, [first for first, last in marked if first == last])

    def _rows(self, contrast: _Contrast) -> tuple[list[_Side], list[_Side]]:
        """The two sides of the good pair, and those of the bad one."""
        made, ids = contrast
        good = [_Side(side) for side in ids or map(self._tokenizer.encode_text, made.good)]
        bad = [
            _Side(side.ids, None if spans is None else ())
            if new == old and not spans
            else self._marked(new, spans)
            for side, old, new, spans in zip(good, made.good, made.bad, made.spans, strict=True)
        ]
        return good, bad

    def microbatch(self, batch: LaneBatch, rows: Ints) -> ContrastBatch:
        """The contrasts of these `rows` of the batch, which are the same whichever rank asks."""
        rng, settings = Random(repr(list(map(int, batch.seed)))), self._settings
        paragraph = rng.random() < settings.paragraphs
        every = _PARAGRAPH_PAIRS if paragraph else 1
        contrasts = [
            self._contrast(batch.window, row, rng, rng.random() < settings.backwards, paragraph)
            for row in batch.rows[::every].tolist()
        ]
        own = [contrasts[row // every] for row in rows.tolist() if row % every == 0]
        # Every rank must run each pass, so one with no contrast of its own gets a filler.
        return self._packed(own or contrasts[:1], len(own))

    def _packed(self, contrasts: Sequence[_Contrast], weight: int) -> ContrastBatch:
        before, between, after, segment, window = self._template
        room = window - len(before) - len(between) - len(after)
        good, bad = zip(*map(self._rows, contrasts), strict=True)
        fits = np.array(
            [len(source.ids) + len(target.ids) <= room for source, target in good + bad]
        )
        counted = fits.reshape(2, -1).all(0) & (weight > 0)
        ids: list[int] = []
        lengths, known, wrong, after_gaps = [], [], [], []
        for (source, target), is_counted in zip(good + bad, np.tile(counted, 2), strict=True):
            ids += before
            for side, special in ((source, between), (target, after)):
                has_labels = is_counted and side.wrong is not None
                if has_labels and (side.wrong or side.after_gaps):
                    wrong += [len(ids) + token for token in side.wrong or ()]
                    after_gaps += [len(ids) + token for token in side.after_gaps]
                tokens = side.ids if is_counted else side.ids[: room // 2]
                ids += tokens + special
                lengths.append(len(tokens) + len(special))
                known.append(has_labels)
        parts = np.reshape(lengths, (-1, 2)) + np.array([len(before), 0])
        targets = np.where(np.repeat(known, parts.ravel()), 0, UNLABELLED).astype(np.int8)
        targets = np.column_stack([targets, targets])
        targets[wrong, WORD] = targets[after_gaps, GAP] = 1
        segments = np.repeat([0, segment] * len(parts), parts.ravel())
        tensors = torch.from_numpy(np.array(ids)), torch.from_numpy(segments)
        texts = Texts((Sequences(*tensors, Layout.of(parts.sum(1))),))
        badness = np.array([contrast.made.badness for contrast in contrasts], np.float32)
        labels = map(torch.from_numpy, (badness, counted.astype(np.float32), targets))
        return ContrastBatch(weight, texts.tokens if weight else 0, texts.cells, texts, *labels)
