"""Steps of tiny models, eager and replayed, outside the training loop."""

import copy
import logging

import pytest
import torch
from small_models import PROBLEMS, SYSTEMS, small_ept, small_model

from esib_fast.training.data.batches import seed_step
from esib_fast.training.optimization.learner import Optimizers
from esib_fast.training.processes import World
from esib_fast.training.replay.replayer import make_replayer
from esib_fast.training.replay.stats import ReplayStats

NOISY = {"dropout": 0.3, "encoder_dropout": 0.1}


def tiny(method, device="cpu", **settings):
    """A model and its examples."""
    make, problems = (small_model, PROBLEMS) if method == "esib" else (small_ept, SYSTEMS)
    model = make(**{"replay": "on", "precision": "float32", "epochs": 1} | settings).to(device).train()
    return model, model.examples(problems, labelled=True)


class Steps:
    """Of a copy of the model. With a `sample` of batches to choose the classes from, they are replayed."""

    def __init__(self, model, steps_per_epoch, sample=None):
        self.model, self.stats, self.done = copy.deepcopy(model), ReplayStats(), 0
        self.learner = Optimizers(self.model, steps_per_epoch)
        self.learner.measures_norm = False
        self.replayer = sample and make_replayer(self.model, self.learner, sample, self.stats)

    def take(self, batches):
        """Each step's losses."""
        found = []
        for batch in batches:
            seed_step(self.model, self.done, World())
            self.done += 1
            self.stats.note_step(batch)
            if self.replayer:
                found.append(self.replayer.step(batch))
            else:
                found.append(self.model.step(self.model.collate(batch), self.learner) | self.learner.take_measures())
        return [{name: value.item() for name, value in step.items()} for step in found]

    @property
    def weights(self):
        return dict(self.model.state_dict())


def without_noise(patch):
    """Of the bottleneck. Padding changes the shape that is drawn, and with it the draws."""
    patch.setattr(torch, "randn", lambda shape, generator=None, **options: torch.zeros(shape, **options))


def assert_same_losses(found, expected, tolerance):
    for step, (own, other) in enumerate(zip(found, expected, strict=True)):
        assert own == pytest.approx(other, rel=tolerance, abs=tolerance / 10), step


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
