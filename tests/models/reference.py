"""The predictor's loss written the plain way: padded, in fp32, with every logit at once."""

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from mtqe.models.layers import sinusoids
from mtqe.models.source.tokenizer import BOUNDARY, MASK

IGNORED = -100


def padded(rows, value=0):
    return pad_sequence([torch.tensor(row) for row in rows], True, value)


def attend(attention, x, seen, allowed):
    query, key, value = (
        F.linear(inputs, layer.weight).unflatten(2, (attention.heads, -1))
        for inputs, layer in ((x, attention.query), (seen, attention.key), (seen, attention.value))
    )
    scores = torch.einsum("bqhd,bkhd->bhqk", query, key) / query.shape[-1] ** 0.5
    shares = scores.masked_fill(~allowed[:, None], -torch.inf).softmax(-1)
    return attention.out(torch.einsum("bhqk,bkhd->bqhd", shares, value).flatten(2))


def through(stack, x, allowed, source=None):
    for layer in stack.layers:
        normed = layer.self_norm(x)
        x = x + attend(layer.self_attention, normed, normed, allowed)
        if source:
            x = x + attend(layer.cross_attention, layer.cross_norm(x), *source)
        x = x + layer.ff_out(layer.ff_in(layer.ff_norm(x)).relu())
    return stack.norm(x)


def embedded(predictor, rows, two_way):
    """The inputs of a stack, and which of them are real."""
    width = predictor.settings.width
    places = []
    for row in rows:
        up = torch.arange(len(row))
        both = torch.cat([sinusoids(up, width // 2), sinusoids(up.flip(0), width // 2)], 1)
        places.append(both if two_way else sinusoids(up, width))
    x = predictor.embedding[padded(rows)] * width**0.5 + pad_sequence(places, True)
    return x, (padded(rows, IGNORED) != IGNORED)[:, None, :]


def one_sided(predictor, decoder, rows, source):
    x, real = embedded(predictor, [[BOUNDARY, *row[:-1]] for row in rows], two_way=False)
    earlier = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril()
    return through(decoder, x, real & earlier, source)


def loss(predictor, sources, targets, smoothing, hidden=()):
    """`hidden` holds the (sentence, position) of each token that the masked objective hides."""
    x, real = embedded(predictor, sources, two_way=True)
    source = through(predictor.encoder, x, real), real
    labels = padded(targets, IGNORED)
    if predictor.settings.objective == "masked":
        shown = [list(row) for row in targets]
        asked = torch.full_like(labels, IGNORED)
        for sentence, position in hidden:
            shown[sentence][position] = MASK
            asked[sentence, position] = labels[sentence, position]
        labels = asked
        states = [through(predictor.decoder, *embedded(predictor, shown, two_way=True), source)]
    else:
        orders = [[*reversed(range(len(row) - 1)), len(row) - 1] for row in targets]
        backwards = [[row[at] for at in order] for row, order in zip(targets, orders, strict=True)]
        back = one_sided(predictor, predictor.backward_decoder, backwards, source)
        states = [
            one_sided(predictor, predictor.forward_decoder, targets, source),
            pad_sequence([row[order] for row, order in zip(back, orders, strict=True)], True),
        ]
        if predictor.settings.objective == "expert":
            states = [predictor.merge(torch.cat(states, 2))]
    return sum(
        F.cross_entropy(
            (state @ predictor.embedding.T + predictor.output_bias).flatten(0, 1),
            labels.flatten(),
            ignore_index=IGNORED,
            label_smoothing=smoothing,
            reduction="sum",
        )
        for state in states
    )
