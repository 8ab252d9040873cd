"""Working weights and repeated maps against autocast and plain autograd, and FlashAttention's arguments."""

import pytest
import torch
from host_reads import Watch
from replay_runs import NOISY, tiny
from torch import nn
from torch.testing import assert_close

from esib_fast.encoder import PackedTokens
from esib_fast.encoder.attention import Keys, self_attention
from esib_fast.ops import flash, ragged
from esib_fast.ops.matmul import Linear, joint_linear, joint_weights
from esib_fast.ops.repeats import collecting
from esib_fast.ops.working import WorkingWeights
from esib_fast.runtime.branches import branching


class Maps(nn.ModuleList):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(Linear(8, 8) for _ in range(5))
        self[3].requires_grad_(False)

    def matmul_weights(self):
        return joint_weights([self[0], self[1]])

    def forward(self, x):
        """The last map is not used."""
        first, second = joint_linear(x, [self[0], self[1]])
        return self[3](self[2](self[2](first * second).tanh())).float().square().sum()


def gradients(loss, *inputs):
    return loss.detach(), *torch.autograd.grad(loss, [one for one in inputs if one.requires_grad], allow_unused=True)


def test_working_weights_give_autocasts_results_with_one_copy_each_way(torch_device):
    maps, x = Maps().to(torch_device), torch.randn(5, 8, device=torch_device, requires_grad=True)
    with torch.autocast(torch_device.type, torch.bfloat16):
        expected = maps(x)
    with Watch(torch_device) as watch:
        with torch.autocast(torch_device.type, torch.bfloat16), WorkingWeights(maps).in_use():
            loss = maps(x)
        found = gradients(loss, x, *maps.parameters())
    assert_close(found, gradients(expected, x, *maps.parameters()), atol=2e-3, rtol=2e-2)
    assert found[-1] is None
    assert (watch.launches["aten::_foreach_copy_"], watch.launches["aten::addmm"]) == (2, 4)
    assert watch.launches["aten::_to_copy"] == 4  # Of x and the result, each way.


def test_a_repeated_map_gets_the_sum_of_its_gradients_from_one_matmul():
    maps, x = Maps(), torch.randn(5, 8, requires_grad=True)
    with collecting():
        loss = maps(x)
    with Watch("cpu") as watch:
        found = gradients(loss, x, *maps.parameters())
    assert_close(found, gradients(maps(x), x, *maps.parameters()))
    assert watch.launches["aten::mm"] == 5 + 3


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_a_step_in_bfloat16_has_the_gradients_of_float32_and_autocast_casts_nothing(monkeypatch, method):
    model, examples = tiny(method, encoder_layers=2)
    batch = model.eval().collate(examples[:8])

    def step(dtype, autocast):
        class Learner(list):
            def autocast(self):
                return torch.autocast("cpu", torch.bfloat16, enabled=autocast)

            def update(self, network, loss):
                self.append(torch.cat([x.flatten() for x in gradients(loss, *model.networks[network].parameters())]))

        monkeypatch.setattr("esib_fast.ops.working.matmul_dtype", lambda _: dtype)
        with Watch("cpu") as watch:
            model.step(batch, learner := Learner())
        return torch.cat(learner), watch.launches

    (exact, _), (rounded, launches) = step(torch.float32, False), step(torch.bfloat16, True)
    assert 0 < (rounded - exact).norm() < 0.03 * exact.norm()
    assert launches == step(torch.bfloat16, False)[1]  # So the count on `meta`, which has no autocast, is whole.


def test_late_gradients_are_float32_and_need_no_copy(torch_device):
    maps, x = Maps().to(torch_device), torch.randn(5, 8, device=torch_device, requires_grad=True)

    def step():
        with torch.autocast(torch_device.type, torch.bfloat16):
            weights = WorkingWeights(maps)
            with weights.in_use(), collecting(late=weights.late):
                loss = maps(x)
        with Watch(torch_device) as watch:
            return gradients(loss, x, *maps.parameters()), watch.launches["aten::_foreach_copy_"]

    expected, copies = step()
    with branching():
        found, late_copies = step()
    assert_close(found, expected, atol=1e-6, rtol=2**-8)
    assert (copies, late_copies) == (1, 0)
    assert not torch.equal(found[2], found[2].bfloat16().float())


@pytest.mark.parametrize(("method", "settings"), [("esib", {}), ("esib", {"share_forward": False}), ("ept", {})])
def test_branches_leave_every_gradient_of_a_step_as_it_was(torch_device, method, settings):
    model, examples = tiny(method, torch_device, encoder_layers=2, **NOISY, **settings)
    batch = model.collate(examples[:8])

    class Learner(list):
        def autocast(self):
            return torch.autocast(torch_device.type, torch.bfloat16)

        def update(self, network, loss):
            self.extend(gradients(loss, *model.networks[network].parameters()))

    def step():
        torch.manual_seed(0)
        model.step(batch, learner := Learner())
        return learner

    expected = step()
    with branching():
        found = step()
    # A GPU adds in no fixed order, in bfloat16 too. That shows most where the true gradient is 0, as a key's bias's is.
    noise = 1e-3 * max(one.norm() for one in expected if one.dim())
    for own, other in zip(found, expected, strict=True):
        assert (own - other).norm() <= 0.02 * other.norm() + noise
    assert not all(map(torch.equal, found, expected))


def test_flash_attention_gets_offsets_and_no_mask(monkeypatch):
    """A stand-in for the kernel reads the arguments by their names in torch's schema."""
    operator = torch.ops.aten._flash_attention_forward
    names = [argument.name for argument in operator.default._schema.arguments]

    def kernel(*values, scale):
        given = dict(zip(names, values, strict=False))
        lengths = [given[name].diff().tolist() for name in ("cum_seq_q", "cum_seq_k", "cum_seq_k")]
        assert (given["max_q"], given["max_k"], given["dropout_p"]) == (max(lengths[0]), max(lengths[1]), 0)
        inputs = (given[name].transpose(0, 1).split(own, 1) for name, own in zip(names[:3], lengths, strict=True))
        options = {"is_causal": given["is_causal"], "scale": scale}
        texts = [nn.functional.scaled_dot_product_attention(*one, **options) for one in zip(*inputs, strict=True)]
        return (torch.cat(texts, 1).transpose(0, 1),)

    own, other = (PackedTokens.build([[0] * n for n in sizes], torch.device("cpu")) for sizes in ([2, 5], [4, 1]))
    rows, texts = torch.randn(3, 7, 16).unbind(), torch.randn(2, 5, 16).unbind()

    def results():
        return self_attention(own, rows, 2, 0, 0.3, causal=True), Keys(other, *texts, 2).attend(own, rows[0], 0)

    expected = results()
    monkeypatch.setattr(ragged, "can_attend", lambda *_: False)
    monkeypatch.setattr(flash, "can_attend", lambda *_: True)
    monkeypatch.setattr(torch.ops.aten, "_flash_attention_forward", kernel)
    monkeypatch.setattr("esib_fast.encoder.attention._attend_padded", None)
    assert_close(results(), expected)


@pytest.mark.cuda
@pytest.mark.parametrize("causal", [False, True])
def test_flash_attention_on_a_gpu_equals_the_padded_one(gpu, causal):
    texts = PackedTokens.build([[0] * length for length in (1, 70, 9)], gpu)
    joint = torch.randn(80, 3 * 128, device=gpu, requires_grad=True)
    if not flash.can_attend(joint[:, :128].half(), 2):
        pytest.skip("this GPU has no FlashAttention")
    direction = torch.randn(80, 128, device=gpu)
    found, expected = (
        self_attention(texts, joint.to(dtype).chunk(3, 1), 2, 0, 0.125, causal).float()
        for dtype in (torch.float16, torch.float32)
    )
    pairs = ((out, *torch.autograd.grad(out, joint, direction)) for out in (found, expected))
    assert_close(*pairs, atol=1e-2, rtol=1e-2)
