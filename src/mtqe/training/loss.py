"""The batch and the loss of a model that scores, in pretraining and in fine-tuning alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn

from mtqe.models.batches import Inputs
from mtqe.models.heads import HEADS, UNLABELLED, concatenated
from mtqe.models.model import Model
from mtqe.training.distributed import mean_over_ranks
from mtqe.training.task import Microbatch

_RANKING_SLOPE = 2  # Logits for each unit of the network's output.


@dataclass(frozen=True)
class LabelledBatch(Microbatch):
    """A rank's whole share of a micro-batch of pairs, with their targets.

    The pairs are numbered across all `parts`. A pair that only fills a rank's pass has a score
    weight of 0, and no labels for the heads.
    """

    parts: tuple[Inputs, ...]  # Each is padded by itself.
    score_targets: Tensor  # [pairs], in the units of the network's output.
    score_weights: Tensor  # [pairs]
    head_targets: dict[str, Tensor]  # By head, with a row for each pair or for each token.
    contrasts: Tensor  # [contrastive pairs, 2]: the numbers of a good pair and its perturbed copy.


def head_weights(word_weight: float, risk_weight: float) -> dict[str, float]:
    """The heads that these two settings switch on, each with the weight of its loss.

    A head of tokens has `word_weight`, and a head of whole pairs `risk_weight`. A `risk_weight`
    of 0 also switches off every head that learns from severities.
    """
    weights = {}
    for name, head in HEADS.items():
        weight = word_weight if head.per_token else risk_weight
        if weight and (risk_weight or not head.needs_severities):
            weights[name] = weight
    return weights


class Loss(nn.Module):
    """Maps a `LabelledBatch` to the weighted sum of the model's losses.

    The squared error makes scores comparable across sentences. The ranking loss puts a good pair
    above its perturbed copy. Each head in `head_weights` adds its own loss.

    `centering` is the share of a step's mean error to subtract. An encoder shifts all its
    outputs far more readily than it tells them apart, so that the chance mean of a small batch
    would otherwise make up most of the gradient.
    """

    def __init__(
        self,
        model: Model,
        head_weights: Mapping[str, float],
        ranking_weight: float,
        centering: float = 0,
    ) -> None:
        super().__init__()
        assert model.label
        self.network = model.network  # Checkpoints name the weights after this attribute.
        self._head_weights = head_weights
        self._ranking_weight = ranking_weight
        self._centering = centering
        self._higher_output_is_better = model.label.sign * model.label.scale > 0

    def forward(self, batch: LabelledBatch) -> Tensor:
        outputs = concatenated(map(self.network, batch.parts))
        loss = self._squared_error(outputs["score"], batch)
        for name, weight in self._head_weights.items():
            loss = loss + weight * HEADS[name].loss(outputs[name], batch.head_targets[name])
        if self._centering and "risk" in self._head_weights:
            centering = self._risk_centering(outputs["risk"], batch.head_targets["risk"])
            loss = loss + self._head_weights["risk"] * centering
        if self._ranking_weight:
            loss = loss + self._ranking_weight * self._ranking(outputs["score"], batch.contrasts)
        return loss

    def _squared_error(self, scores: Tensor, batch: LabelledBatch) -> Tensor:
        errors = scores - batch.score_targets
        if self._centering:
            mean_error = mean_over_ranks(errors.detach(), batch.score_weights)
            errors = errors - self._centering * mean_error
        return (batch.score_weights * errors.square()).sum()

    def _ranking(self, scores: Tensor, contrasts: Tensor) -> Tensor:
        """The logistic loss of ranking each good pair above its perturbed copy, summed."""
        good, perturbed = scores.index_select(0, contrasts.flatten()).view_as(contrasts).unbind(1)
        margin = good - perturbed if self._higher_output_is_better else perturbed - good
        return F.softplus(-_RANKING_SLOPE * margin).sum()

    def _risk_centering(self, logits: Tensor, targets: Tensor) -> Tensor:
        """A term whose value is 0, and whose gradient centres that of the risk's loss."""
        known = (targets != UNLABELLED).float()[:, 0]
        mean_error = mean_over_ranks((logits.detach().sigmoid() - targets)[:, 0], known)
        return -self._centering * mean_error * ((logits - logits.detach())[:, 0] @ known)
