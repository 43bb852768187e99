"""The one training loop. It owns the schedule, evaluation, early stopping and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from mtqe.errors import Stopped, UserError
from mtqe.metrics import selection_metric
from mtqe.prefetch import Prefetcher
from mtqe.training import checkpoint
from mtqe.training.checkpoint import Checkpoint, Progress
from mtqe.training.distributed import Ranks
from mtqe.training.engine import Engine
from mtqe.training.recipe import TrainingRecipe
from mtqe.training.reporters import Reporter, Row
from mtqe.training.task import Stream, Task, Weights

T = TypeVar("T")


class Meter:
    """Losses stay on the device until they are read, so that a step never waits for it."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._losses: list[Tensor] = []
        self._norms: list[Tensor] = []
        self._weights: list[float] = []
        self._tokens = self._cells = self._waited = 0.0
        self._started = time.perf_counter()

    def wait_for(self, data: Iterator[T]) -> T:
        asked = time.perf_counter()
        batches = next(data)
        self._waited += time.perf_counter() - asked
        return batches

    def add_step(
        self, losses: list[Tensor], norm: Tensor, weight: float, tokens: float, cells: float
    ) -> None:
        """The losses are this rank's; the counts are those of all ranks."""
        self._losses.append(torch.stack(losses).sum())
        self._norms.append(norm)
        self._weights.append(weight)
        self._tokens += tokens
        self._cells += cells

    def skipped(self) -> list[bool]:
        """For each step, whether the engine left the weights alone."""
        return [not math.isfinite(norm) for norm in self._norms]

    def read(self, steps_left: int) -> dict[str, float]:
        losses = self._ranks.sum(torch.stack(self._losses).tolist())
        seconds = time.perf_counter() - self._started
        taken = [at for at, skipped in enumerate(self.skipped()) if not skipped]
        weight = sum(self._weights[at] for at in taken)
        return {
            "loss": sum(losses[at] for at in taken) / weight if taken else math.nan,
            "grad_norm": float(self._norms[-1]),
            "tokens_per_second": self._tokens / seconds,
            "real_token_share": self._tokens / self._cells,
            "data_wait_share": self._waited / seconds,
            "seconds_left": steps_left * seconds / len(losses),
        }


COLLAPSED_ROUNDS = 2  # In a row, and the run is given up.
STEPS_AHEAD = 4  # Whose batches are made while this one is computed.
FEWEST_STEPS_BETWEEN_CHECKS = 20
MOST_SKIPPED_IN_A_ROW = 4


@dataclass
class Loop:
    recipe: TrainingRecipe
    task: Task
    stream: Stream
    engine: Engine
    ranks: Ranks
    reporters: Sequence[Reporter]
    checkpoints: Path
    stop_requested: Callable[[], bool]
    progress: Progress = field(default_factory=Progress)
    best: Weights = field(default_factory=dict)  # Only the first rank has them.

    def resume(self, saved: Checkpoint) -> None:
        """The model has the checkpoint's weights already: they go in before an engine shards it."""
        updates = saved.progress.step - saved.progress.skipped_steps
        self.engine.load_optimizer_state(saved.optimizer_state, updates)
        self.progress, self.best = saved.progress, saved.best if self.ranks.first else {}
        self._report({"resumed_from": self.progress.step})

    def run(self) -> None:
        settings, progress, ranks = self.recipe.train, self.progress, self.ranks
        steps = settings.steps or self.stream.steps_in(settings.epochs)
        tenth = math.ceil(steps / 10)
        eval_every = settings.eval_every or tenth
        checkpoint_every = settings.checkpoint_every or eval_every
        meter = Meter(ranks)
        coming = self.stream.batches(ranks.index, ranks.count, progress.step)
        with closing(Prefetcher(coming, STEPS_AHEAD)) as data:
            while progress.step < steps and progress.rounds_since_best != settings.patience:
                batches = meter.wait_for(data)
                counts = np.sum([(b.weight, b.tokens, b.cells) for b in batches], axis=0)
                weight, tokens, cells = ranks.sum(counts.tolist())
                step = progress.step = progress.step + 1
                self._seed_dropout()
                losses = [self.engine.backward(b, weight, b is batches[-1]) for b in batches]
                lr = self.recipe.optimizer.lr_at(step, steps)
                meter.add_step(losses, self.engine.step(lr), weight, tokens, cells)

                (stop,) = ranks.sum([self.stop_requested()])
                evaluate = step % eval_every == 0 or step == steps
                save = (step % checkpoint_every == 0 or stop) and step < steps
                inspect = evaluate or step % max(tenth, FEWEST_STEPS_BETWEEN_CHECKS) == 0
                if inspect or save or step % settings.log_every == 0 or step == 1:
                    self._count_skipped(meter.skipped())
                    row = {"steps": steps, "lr": lr, "skipped_steps": progress.skipped_steps}
                    self._report(row | meter.read(steps - step))
                    if inspect:
                        self._inspect(steps, evaluate)
                    if save:
                        self._save()
                    meter = Meter(ranks)
                if stop and save:
                    raise Stopped(f"Stopped at step {step:,}. The same command again resumes.")

    def _seed_dropout(self) -> None:
        entropy = self.recipe.seed, self.progress.step, self.ranks.index
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.ranks.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _count_skipped(self, latest: list[bool]) -> None:
        progress = self.progress
        for skipped in latest:
            progress.skipped_steps += skipped
            progress.skipped_in_a_row = progress.skipped_in_a_row + 1 if skipped else 0
            if progress.skipped_in_a_row > MOST_SKIPPED_IN_A_ROW:
                raise UserError(
                    f"Training diverged by step {progress.step:,}: the loss or its gradient was "
                    f"not finite {progress.skipped_in_a_row} steps in a row. Start again with a "
                    "lower optimizer.lr or a longer optimizer.warmup."
                )

    def _report(self, row: Row) -> None:
        for reporter in self.reporters:
            reporter.report({"step": self.progress.step, **row})

    def _inspect(self, steps: int, evaluate: bool) -> None:
        weights, progress, ranks = self.engine.weights(), self.progress, self.ranks
        collapsed = ranks.from_first(ranks.first and self.task.collapsed(weights))
        if evaluate:
            metrics = ranks.from_first(self.task.evaluate(weights) if ranks.first else {})
            self._report(metrics)
            to_beat = selection_metric(progress.best_metrics) if progress.best_step else -math.inf
            progress.rounds_since_best += 1
            if not collapsed and selection_metric(metrics) > to_beat:
                progress.best_step, progress.best_metrics = progress.step, metrics
                progress.rounds_since_best, self.best = 0, weights
        # A new head's scores hardly vary, so the warm-up is not held against it.
        warm = progress.step >= self.recipe.optimizer.warmup_steps(steps)
        progress.collapsed_rounds = progress.collapsed_rounds + 1 if warm and collapsed else 0
        last = progress.step == steps or progress.rounds_since_best == self.recipe.train.patience
        if progress.collapsed_rounds == COLLAPSED_ROUNDS or (last and not progress.best_step):
            raise UserError(
                f"By step {progress.step:,} the model gives every dev row nearly the same score, "
                "or no number, so it was not saved. Start again with a lower optimizer.lr, a "
                "longer optimizer.warmup, a larger batch or another seed."
            )

    def _save(self) -> None:
        state = Checkpoint(
            self.progress, self.engine.weights(), self.engine.optimizer_state(), self.best
        )
        if self.ranks.first:
            checkpoint.save(state, self.checkpoints)
