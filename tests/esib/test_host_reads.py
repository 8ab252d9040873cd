"""A training step never waits for the device, and makes no tensor on the wrong one."""

import pytest
import torch
from host_reads import Watch
from small_models import PROBLEMS, BackwardOnly, small_model

from esib_fast.training.data.batches import prefetched
from esib_fast.training.optimization.learner import Optimizers

EVERYTHING = {"dropout": 0.5, "encoder_dropout": 0.1, "distillation_weight": 0.005}


def test_a_step_keeps_every_tensor_on_the_models_device():
    model = small_model(**EVERYTHING).to("meta").train()
    examples = model.examples(PROBLEMS[:8], labelled=True)
    with Watch("meta") as watch:
        terms = model.step(model.collate(examples), BackwardOnly())
    assert watch.reads == []
    assert watch.launches["esib_fast::scores_key_backward"] == 4
    assert all(term.is_meta for term in terms.values())
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_an_update_reads_nothing_back(precision):
    model = small_model(**EVERYTHING, precision=precision).train()
    batch, learner = model.collate(model.examples(PROBLEMS[:8], labelled=True)), Optimizers(model, 1)
    with Watch("cpu") as watch:
        model.step(batch, learner)
    assert watch.reads == []
    assert any("_fused_adam" in name for name in watch.launches)


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_a_step_on_a_gpu_does_not_synchronise(gpu, precision):
    model = small_model(**EVERYTHING, precision=precision).to(gpu).train()
    examples, learner = model.examples(PROBLEMS[:8], labelled=True), Optimizers(model, 1)
    model.step(model.collate(examples), learner)
    torch.cuda.set_sync_debug_mode("error")
    try:
        terms = [model.step(batch, learner) for batch in prefetched(model, [examples] * 2)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert terms[-1]["sn/loss"].isfinite()


def test_each_batch_is_sent_before_the_step_on_the_one_before(monkeypatch):
    model, events = small_model(), []
    monkeypatch.setattr(model, "collate", lambda examples: events.append(f"send {examples}") or examples)
    for batch in prefetched(model, "abc"):
        events.append(f"step {batch}")
    assert events == ["send a", "send b", "step a", "send c", "step b", "step c"]
