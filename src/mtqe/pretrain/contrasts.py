"""An encoder's pretraining batches: each good pair beside the same pair with errors in it.

The shards hold only the good pairs. Their ids are turned back into text, perturbed, and tokenised
again, so an error is tokenised as any text is and leaves no trace in the choice of tokens.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice, zip_longest
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtqe.models.batches import Layout
from mtqe.models.encoder.tokenizer import EncoderTokenizer, Sequences, Texts
from mtqe.models.heads import GAP, UNLABELLED, WORD
from mtqe.perturbation import lexicon
from mtqe.perturbation.kinds import KINDS
from mtqe.perturbation.lexicon import Lexicon
from mtqe.perturbation.perturber import Perturbed, Perturber
from mtqe.perturbation.sides import Pair
from mtqe.pretrain.recipe import CorpusSettings, ErrorSettings
from mtqe.pretrain.stream import LaneBatch, Window
from mtqe.shards import Shards, TextPair
from mtqe.texts.ragged import Ints, Ragged
from mtqe.texts.spans import Spans
from mtqe.training.task import Microbatch

LEXICON_FILE = "lexicon.json"
LEXICON_PAIRS = 60_000  # A language pair's lexicon is learnt from at most this many.
_PARAGRAPH_PAIRS = 3  # A paragraph has about this many pairs, so a batch has fewer paragraphs.


def learn_lexicons(settings: CorpusSettings, samples: Sequence[list[TextPair]]) -> bytes:
    """The lexicon file's content, from a sample of each corpus: their languages and lexicons."""
    languages, by_languages = [], defaultdict(list)
    for corpus, sample in zip(settings.all_corpora, samples, strict=True):
        languages.append(
            lexicon.languages_of(pairs := [pair[:2] for pair in sample], corpus.stated_pair)
        )
        by_languages[languages[-1]].append(pairs)
    lexicons = {}
    for codes, corpora in by_languages.items():
        # The corpora take turns, so that a small one's words are learnt too.
        in_turn = filter(None, chain.from_iterable(zip_longest(*corpora)))
        learnt = lexicon.learn(list(islice(in_turn, LEXICON_PAIRS)), codes)
        lexicons["-".join(codes)] = list(map(asdict, learnt))
    content = {"corpora": ["-".join(codes) for codes in languages], "lexicons": lexicons}
    return json.dumps(content, ensure_ascii=False).encode()


@dataclass(frozen=True)
class ContrastBatch(Microbatch):
    """Good pairs, and then their perturbed copies in the same order."""

    texts: Texts
    badness: Tensor  # [contrasts]
    counted: Tensor  # [contrasts]: 0 for a filler, or where the window has cut a pair short.
    head_targets: dict[str, Tensor]  # For each pair, or for the tokens of both its sides.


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
    major: Sequence[int] = ()  # Those of either kind whose error is major.


class _Contrast(NamedTuple):
    made: Perturbed
    good_ids: list[list[int]] | None  # Of the two sides, if the shards have them.


class Contrasts:
    """Makes the errors of an encoder's batches and of its dev set."""

    def __init__(
        self, shards: Shards, tokenizer: EncoderTokenizer, settings: ErrorSettings
    ) -> None:
        self._tokenizer, self._template, self._settings = tokenizer, tokenizer.template(), settings
        stored = json.loads(shards.file(LEXICON_FILE))
        lexicons = {
            name: (Lexicon(**source), Lexicon(**target))
            for name, (source, target) in stored["lexicons"].items()
        }
        self._lexicons = [lexicons[name] for name in stored["corpora"]]
        self._perturbers = self._perturbers_with(settings)

    def _perturbers_with(self, settings: ErrorSettings) -> list[list[Perturber]]:
        """For each corpus, one for its own direction and one for reading it backwards."""
        weights = settings.weights_of(KINDS)
        return [
            [
                Perturber(order, weights, settings.in_source, settings.several)
                for order in (both, both[::-1])
            ]
            for both in self._lexicons
        ]

    def _contrast(
        self, pairs: Window, row: int, rng: Random, backwards: bool, paragraph: bool
    ) -> _Contrast:
        sides = (pairs.targets, pairs.sources) if backwards else (pairs.sources, pairs.targets)
        perturb = self._perturbers[pairs.corpora[row]][backwards]
        made = perturb(*self._corpus_of(pairs, sides, row), rng, paragraph)
        ids = [side[row].tolist() for side in sides]
        # Decoding drops an unknown token, so that only good pairs would have any.
        is_as_stored = not (paragraph or any(map(self._tokenizer.has_unknown, ids)))
        return _Contrast(made, ids if is_as_stored else None)

    def _corpus_of(
        self, pairs: Window, sides: Sequence[Ragged], row: int
    ) -> tuple[_DecodedPairs, int]:
        """The window's pairs from the same corpus as this row, and its position among them."""
        rows = pairs.rows_by_corpus[int(pairs.corpora[row])]
        return _DecodedPairs(sides, rows, self._tokenizer), int(rows.searchsorted(row))

    def dev(self, pairs: Window) -> list[Perturbed]:
        """A contrast for each dev pair. No setting changes them, so that runs can be compared."""
        rng, perturbers = Random(0), self._perturbers_with(ErrorSettings())
        return [
            perturbers[corpus][0](*self._corpus_of(pairs, pairs[:2], row), rng)
            for row, corpus in enumerate(pairs.corpora)
        ]

    def _marked(self, text: str, spans: Spans | None) -> _Side:
        ids, marked = self._tokenizer.encode_marked(text, spans or ())
        if spans is None:
            return _Side(ids, None)
        wrong = [token for first, last in marked for token in range(first, last)]
        major = [
            token
            for (first, last), span in zip(marked, spans, strict=True)
            if span.severity == "major"
            for token in range(first, max(last, first + 1))
        ]
        return _Side(ids, wrong, [first for first, last in marked if first == last], major)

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
        lengths, known, wrong, after_gaps, major = [], [], [], [], []
        for (source, target), is_counted in zip(good + bad, np.tile(counted, 2), strict=True):
            ids += before
            for side, special in ((source, between), (target, after)):
                has_labels = is_counted and side.wrong is not None
                if has_labels and (side.wrong or side.after_gaps):
                    wrong += [len(ids) + token for token in side.wrong or ()]
                    after_gaps += [len(ids) + token for token in side.after_gaps]
                    major += [len(ids) + token for token in side.major]
                tokens = side.ids if is_counted else side.ids[: room // 2]
                ids += tokens + special
                lengths.append(len(tokens) + len(special))
                known.append(has_labels)
        parts = np.reshape(lengths, (-1, 2)) + np.array([len(before), 0])
        targets = np.where(np.repeat(known, parts.ravel()), 0, UNLABELLED).astype(np.int8)
        targets = np.column_stack([targets, targets])
        targets[wrong, WORD] = targets[after_gaps, GAP] = 1
        severities = np.full((len(ids), 1), UNLABELLED, np.int8)
        severities[wrong + after_gaps], severities[major] = 0, 1
        is_major = [False] * len(contrasts) + [one.made.severity == "major" for one in contrasts]
        risks = np.where(np.tile(counted, 2), is_major, UNLABELLED).astype(np.int8)[:, None]
        by_head = {"words": targets, "severity": severities, "risk": risks}
        head_targets = {name: torch.from_numpy(values) for name, values in by_head.items()}
        segments = np.repeat([0, segment] * len(parts), parts.ravel())
        tensors = torch.from_numpy(np.array(ids)), torch.from_numpy(segments)
        texts = Texts((Sequences(*tensors, Layout.of(parts.sum(1))),))
        badness = np.array([contrast.made.badness for contrast in contrasts], np.float32)
        labels = torch.from_numpy(badness), torch.from_numpy(counted.astype(np.float32))
        tokens_counted = texts.tokens if weight else 0
        return ContrastBatch(weight, tokens_counted, texts.cells, texts, *labels, head_targets)
