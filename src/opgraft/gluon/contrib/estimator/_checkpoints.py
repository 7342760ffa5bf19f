"""The handler that saves a model as it trains, and resumes from what it saved."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._formats import archive
from opgraft._formats.files import Path, reading, replacing, together
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon.contrib.estimator._events import Counting, Training, is_due
from opgraft.gluon.contrib.estimator._metrics import BestValue
from opgraft.metric import EvalMetric

_KINDS = "params", "states"


class CheckpointHandler(Counting):
    """Writes `PREFIX-epoch3batch40.params` and `.states` after every so many epochs or batches.

    Only the last `max_checkpoints` stay. With `save_best`, the one at which `monitor` was best is
    kept as `PREFIX-best`, also across a resumption. A hybridized network's `PREFIX-symbol.json` is
    written too.
    """

    def __init__(
        self,
        model_dir: Path,
        model_prefix: str = "model",
        monitor: EvalMetric | None = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        self._best = BestValue(monitor, mode) if save_best else None
        self.model_dir, self.model_prefix, self.monitor = model_dir, model_prefix, monitor
        self.epoch_period, self.batch_period, self.verbose = epoch_period, batch_period, verbose
        self.max_checkpoints, self.resume_from_checkpoint = max_checkpoints, resume_from_checkpoint
        self.saved_checkpoints: list[str] = []
        self._epochs_before = self._batches_before = 0  # Of the run that is resumed.
        os.makedirs(model_dir, exist_ok=True)

    def train_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        super().train_begin(estimator)
        if self._best is not None:
            self._best.restart()
        if self.resume_from_checkpoint:
            self._resume(estimator)
            if self._best is not None:
                self._resume_best(self._best)

    def _after_batch(self, estimator: Training, count: int) -> None:
        if count == 1 and isinstance(estimator.net, HybridBlock) and estimator.net._active:
            estimator.net.export(None)[0].save(self._path("symbol", "json"))
        if is_due(count, self.batch_period):
            self._checkpoint(estimator)

    def _after_epoch(self, estimator: Training, count: int) -> None:
        if is_due(count, self.epoch_period):
            self._checkpoint(estimator)

    def _checkpoint(self, estimator: Training) -> None:
        epoch = self._epochs_before + self.current_epoch
        name = f"epoch{epoch}batch{self._batches_before + self.current_batch}"
        if self._best is not None and self._best.improves():  # First, as no resumption redoes it.
            self._save_best(estimator, self._best)
        with self._saving(estimator, name) as states:
            estimator.trainer.save_states(states)
        self.saved_checkpoints = [*(each for each in self.saved_checkpoints if each != name), name]
        if len(self.saved_checkpoints) > self.max_checkpoints:
            oldest = self.saved_checkpoints.pop(0)
            for kind in _KINDS:
                os.remove(self._path(oldest, kind))

    @contextmanager
    def _saving(self, estimator: Training, name: str) -> Iterator[str]:
        """The path for the states that are saved together with the parameters."""
        with together():  # Resuming takes the parameters as the sign of a whole checkpoint.
            estimator.net.save_parameters(self._path(name, "params"))
            yield self._path(name, "states")
        if self.verbose:
            estimator.logger.info("Saved the checkpoint %s", self._path(name, "params"))

    def _save_best(self, estimator: Training, best: BestValue) -> None:
        """The value to beat is the comment of the states' archive, so the two cannot part."""
        score = json.dumps({best.name: float(best.value)}).encode()
        with self._saving(estimator, "best") as states, replacing(states) as file:
            file.write(archive.with_comment(estimator.trainer._updaters[0].get_states(True), score))

    def _resume_best(self, best: BestValue) -> None:
        """Take up the value to beat. If it is not known, keep a copy of the files that had it."""
        score = json.loads(archive.comment_of(self._path("best", "states")) or "{}")
        if not os.path.exists(self._path("best", "params")):
            return
        if best.name in score:
            best.restart(score[best.name])
            return
        name = f"best-before-batch{self._batches_before}"
        with together():
            for kind in _KINDS:
                if os.path.exists(path := self._path("best", kind)):
                    with reading(path) as old, replacing(self._path(name, kind)) as copy:
                        shutil.copyfileobj(old, copy)

    def _resume(self, estimator: Training) -> None:
        """Load the last checkpoint, and take what it has done off the estimator's goal."""
        if self.batch_period if estimator.max_epoch else self.epoch_period:
            raise RequirementError(
                "to resume, save by the unit that fit counts in, and set the other period to None"
            )
        pattern = re.compile(rf"{re.escape(self.model_prefix)}-epoch(\d+)batch(\d+)\.params")
        matches = filter(None, map(pattern.fullmatch, os.listdir(self.model_dir)))
        last = max(((int(match[1]), int(match[2])) for match in matches), default=None)
        if last is None:
            estimator.logger.info("There is no checkpoint in %s to resume from", self.model_dir)
            return
        epoch, batch = last
        name = f"epoch{epoch}batch{batch}"
        # A checkpoint after a batch has its index, and one after an epoch the count of batches.
        self._epochs_before, self._batches_before = epoch + 1, batch + (not estimator.max_epoch)
        goal = "max_epoch" if estimator.max_epoch else "max_batch"
        done = self._epochs_before if estimator.max_epoch else self._batches_before
        if getattr(estimator, goal) <= done:
            raise ArgumentError(f"{self._path(name, 'params')} has had all the training asked for")
        setattr(estimator, goal, getattr(estimator, goal) - done)
        estimator.net.load_parameters(self._path(name, "params"), ctx=estimator.context)
        estimator.trainer.load_states(self._path(name, "states"))
        estimator.logger.info("Resumed from %s", self._path(name, "params"))

    def _path(self, name: str, extension: str) -> str:
        return os.path.join(self.model_dir, f"{self.model_prefix}-{name}.{extension}")
