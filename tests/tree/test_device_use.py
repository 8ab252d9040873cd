"""The decoder keeps its work on the device, and can be captured there."""

import pytest
import torch
from host_reads import Watch
from torch.testing import assert_close
from tree_cases import make_batch, make_decoder

from esib_fast.decoders.tree.forcing import teacher_force
from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.decoders.tree.schedule import Schedule
from esib_fast.ops.rows import Masks

HIDDEN_READS = {
    "item": lambda x: x.sum().item(),
    "truth": lambda x: bool(x.any()),
    "tolist": lambda x: x.tolist(),
    "numpy": lambda x: x.numpy(),
    "mask": lambda x: x[x > 0],
    "nonzero": lambda x: x.nonzero(),
    "repeat": lambda x: x.long().repeat_interleave(x.long()),
}


@pytest.mark.parametrize("read", HIDDEN_READS)
def test_the_watch_sees_a_read(read):
    with Watch("cpu") as watch:
        HIDDEN_READS[read](torch.ones(3))
    assert len(watch.reads) == 1


def test_the_watch_sees_a_tensor_on_the_wrong_device():
    with Watch("meta"), pytest.raises(RuntimeError, match="both meta and the host"):
        torch.ones(3, device="meta").index_select(0, torch.arange(2))


@pytest.mark.parametrize("dropout", [0.0, 0.5])
@pytest.mark.parametrize("masks_on", ["cpu", "meta"])
def test_a_training_step_reads_nothing(masks_on, dropout):
    batch, decoder = make_batch([5, 1, 15, 3], ambiguous=0.9), make_decoder(dropout=dropout).to("meta")
    root, tokens, numbers = batch.to("meta").floats
    token_mask, number_mask = batch.token_mask.to(masks_on), batch.number_mask.to(masks_on)
    with Watch("meta") as watch:
        output = decoder(root, tokens, token_mask, numbers, number_mask, batch.targets)
        (output.loss + output.logits.sum()).backward()
    assert watch.reads == []
    assert watch.launches["esib_fast::scores_key_backward"] == 2


def test_a_search_reads_once_a_round(torch_device):
    batch, decoder = make_batch([1] * 5).to(torch_device), make_decoder().requires_grad_(False).to(torch_device)
    decoder.operator_bias += 3
    encoded = Encoded.from_padded(*batch.inputs)
    with Watch(torch_device) as watch:
        result = decoder.search(encoded, 3, 2, 9)
    assert result.rounds > 3
    results = ["cpu", "numpy", "numpy"] if torch_device.type == "cpu" else ["cpu"]
    assert watch.reads == ["tolist"] * result.rounds + results


def test_launches_depend_on_the_deepest_tree_and_not_on_the_batch():
    def launches(batch):
        with Watch("meta") as watch:
            make_decoder(dropout=0.5).to("meta")(*batch.to("meta").inputs, batch.targets).loss.backward()
        return watch.launches

    batch = make_batch([7, 3])
    assert launches(batch) == launches(batch.only([0, 1] * 50))


@pytest.mark.cuda
def test_a_training_step_never_synchronises(gpu):
    batch, decoder = make_batch([5, 1, 15, 3]).to(gpu), make_decoder(dropout=0.5).to(gpu)
    torch.cuda.set_sync_debug_mode("error")
    try:
        decoder(*batch.inputs, batch.targets).loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(parameter.grad.isfinite().all() for parameter in decoder.parameters())


@pytest.mark.cuda
def test_a_captured_step_replays_with_new_inputs_and_masks(gpu):
    batch, decoder = make_batch([5, 1, 9], ambiguous=0).to(gpu), make_decoder(dropout=0.5).to(gpu)
    with torch.no_grad():
        encoded = Encoded.from_padded(*batch.inputs)
    schedule = Schedule.build(batch.targets, encoded.slots, decoder.operator_count, decoder.constant_count, gpu)
    masks = Masks.draw(0.5, gpu)

    def step():
        loss = teacher_force(*decoder._cast(encoded), schedule, masks).loss
        return loss.detach(), *torch.autograd.grad(loss, list(decoder.parameters()))

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        before = step()[0].item()
    with torch.cuda.graph(graph, stream=stream):
        captured = step()
    masks.seed.add_(1)
    encoded.tokens.mul_(0.5)
    graph.replay()
    assert_close(captured, step(), atol=1e-5, rtol=1e-4)
    assert captured[0].item() != before


@pytest.mark.cuda
def test_tensors_on_another_gpu_leave_the_current_one_alone(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    other = torch.device("cuda", (gpu.index + 1) % torch.cuda.device_count())
    gradients = []
    for device in gpu, other:
        batch, decoder = make_batch([5, 9]).to(device), make_decoder().to(device)
        decoder(*batch.inputs, batch.targets).loss.backward()
        gradients.append(batch.tokens.grad.cpu())
        assert torch.cuda.current_device() == gpu.index
    assert_close(*gradients, atol=1e-5, rtol=1e-4)
