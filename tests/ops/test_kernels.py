"""Each float kernel against its formula in plain torch, in float64, on every back end."""

import pytest
import torch
from torch.testing import assert_close

from esib_fast.ops import kernels
from esib_fast.ops.rows import Masks

pytestmark = pytest.mark.emulated

TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 8e-3, torch.float16: 1e-3}
MARGIN = 77.0


class Maker:
    """Random matrices inside a margin that must stay untouched. A skewed one has no 16-byte alignment."""

    def __init__(self, device, dtype, skewed):
        self.device, self.dtype, self.margin = device, dtype, 3 if skewed else 8
        self.generator, self.framed = torch.Generator().manual_seed(0), []

    def floats(self, rows, cols, dtype=None):
        frame = torch.full((rows + 2, cols + 2 * self.margin), MARGIN, dtype=dtype or self.dtype, device=self.device)
        view = frame[1:-1, self.margin : self.margin + cols]
        self.framed.append((frame, view))
        return view.copy_(torch.randn(rows, cols, generator=self.generator))

    def output(self, rows, cols, dtype=None):
        return self.floats(rows, cols, dtype).fill_(torch.nan)

    def indices(self, size, bound):
        return torch.randint(bound, (size,), generator=self.generator, dtype=torch.int32).to(self.device)

    def check(self, found, expected):
        tolerance = TOLERANCES[found.dtype]
        assert_close(found.double(), expected.detach(), atol=tolerance, rtol=tolerance)
        assert all((frame == MARGIN).sum() == frame.numel() - view.numel() for frame, view in self.framed)


@pytest.fixture(params=TOLERANCES, ids=lambda dtype: str(dtype)[6:])
def dtype(request):
    return request.param


def exact(*tensors):
    return [tensor.double().requires_grad_() for tensor in tensors]


ROWS = [(0, 8, False), (1, 1, False), (37, 19, True), (5, 264, False), (70, 1100, True)]


@pytest.mark.parametrize(("rows", "d", "skewed"), ROWS)
def test_gather_and_scatter(device, dtype, rows, d, skewed):
    make, masks = Maker(device, dtype, skewed), Masks(torch.tensor([5], device=device), 0.25)
    tables = make.floats(4, d), make.floats(rows, 8), make.floats(9, 3)
    indices = make.indices(rows, 4), None, make.indices(rows, 9)
    ones = torch.ones(rows, d + 11, device=device)
    mask = masks.gather(torch.empty_like(ones), [(ones, None)], 2, 7)
    first, second, third = inputs = exact(*tables)
    expected = torch.cat([first[indices[0]], second, third[indices[2]]], 1) * mask
    make.check(masks.gather(make.output(rows, d + 11), list(zip(tables, indices, strict=True)), 2, 7), expected)

    grad, totals = make.floats(rows, d + 11), [make.floats(*table.shape, torch.float32) for table in tables]
    before = [total.double() for total in totals]
    masks.scatter(grad, list(zip(totals, indices, strict=True)), 2, 7)
    for total, start, gain in zip(totals, before, torch.autograd.grad(expected, inputs, grad.double()), strict=True):
        make.check(total, start + gain)


@pytest.mark.parametrize(("rows", "d", "skewed"), ROWS)
def test_gate(device, dtype, rows, d, skewed):
    def formula(x):
        return x[:, :d].tanh() * x[:, d:].sigmoid()

    make = Maker(device, dtype, skewed)
    halves, table, index = make.floats(rows, 2 * d), make.floats(3, 2 * d), make.indices(rows, 3)
    (x,) = exact(halves)
    kernels.gate(out := make.output(rows, d), halves, None, None)
    make.check(out, formula(x))
    kernels.gate(out := make.output(rows, d), halves, table, index)
    make.check(out, formula(x + table[index]))
    kernels.gate_backward(out := make.output(rows, 2 * d), grad := make.floats(rows, d, torch.float32), halves)
    make.check(out, *torch.autograd.grad(formula(x), x, grad.double()))


@pytest.mark.parametrize(
    ("rows", "d", "skewed", "p"), [(0, 8, False, 0), (9, 19, True, 0.25), (3, 264, False, 0), (2, 1100, False, 0)]
)
def test_add_norm(device, dtype, rows, d, skewed, p):
    make, masks = Maker(device, dtype, skewed), Masks(torch.tensor([5], device=device) if p else None, p)
    ones = torch.ones(rows, d, device=device)
    mask = masks.gather(torch.empty_like(ones), [(ones, None)])
    given = make.floats(rows, d), make.floats(rows, d), *(make.floats(1, d, torch.float32)[0] for _ in range(2))
    if dtype == torch.float32:
        given[1].add_(10)  # Far from 0, the lanes past the row's end would spoil the variance.
    x, residual, weight, bias = inputs = exact(*given)
    total = x * mask + residual
    total = total + (total.to(dtype) - total).detach()  # The kernel stores it.
    expected = torch.nn.functional.layer_norm(total, (d,), weight, bias, 1e-3)
    out, normed, scales = make.output(rows, d), make.output(rows, d), make.output(1, rows, torch.float32)[0]
    kernels.add_norm(out, normed, scales, *given, 1e-3, masks.seed, p)
    make.check(out, expected)
    kernels.add_norm(alone := make.output(rows, d), None, None, *given, 1e-3, masks.seed, p)
    assert torch.equal(alone, out)

    grad, shares = make.floats(rows, d), make.output(2, 2 * d, torch.float32)
    grad_x, grad_residual = make.output(rows, d), make.output(rows, d)
    kernels.add_norm_backward(grad_residual, grad_x, shares, grad, normed, scales, given[2], masks.seed, p)
    wanted = torch.autograd.grad(expected, inputs, grad.double())
    make.check(grad_x, wanted[0])
    make.check(grad_residual, wanted[1])
    make.check(shares.sum(0), torch.cat([(grad.double() * normed).sum(0), wanted[3]]))
    make.check(normed, torch.nn.functional.layer_norm(total, (d,), eps=1e-3))


class Groups:
    """Rows go round the groups. One more key follows the last group, and no row sees it."""

    def __init__(self, rows, sizes, device):
        def offsets(counts):
            return torch.tensor([0, *counts]).cumsum(0).int().to(device)

        self.keys, self.width = sum(sizes) + 1, max(sizes) + 1
        of_row, key_offsets = torch.arange(rows, device=device) % len(sizes), offsets(sizes)
        self.of_rows = of_row.int(), key_offsets
        row_offsets = offsets(of_row.bincount(minlength=len(sizes)).tolist())
        self.readers = key_offsets, row_offsets, of_row.argsort().int()
        key = key_offsets[of_row, None] + torch.arange(self.width, device=device)
        self.key, self.unseen = key.clamp(max=self.keys - 1), key >= key_offsets[of_row + 1, None]


ATTENTION = [
    (0, 8, [2], False),
    (2, 1, [1], False),
    (4, 19, [5, 0, 37], True),
    (2, 1032, [3, 9], False),
    (66, 261, [2, 0, 0], True),
]


@pytest.mark.parametrize(("rows", "d", "sizes", "skewed"), ATTENTION)
def test_scores(device, dtype, rows, d, sizes, skewed):
    make, groups = Maker(device, dtype, skewed), Groups(rows, sizes, device)
    scored = make.floats(rows, d), make.floats(groups.keys, d), make.floats(1, d, torch.float32)[0].mul_(d**-0.5)
    queries, keys, weight = inputs = exact(*scored[:2], scored[2].expand(rows, d))
    expected = ((queries[:, None] + keys[groups.key]).tanh() * weight[:, None]).sum(2)
    expected = expected.masked_fill(groups.unseen, -torch.inf)
    kernels.scores(out := make.output(rows, groups.width, torch.float32), *scored, *groups.of_rows)
    make.check(out, expected)

    grad = make.floats(rows, groups.width, torch.float32).masked_fill_(groups.unseen, torch.nan)
    found = make.output(rows, d), make.output(groups.keys, d), make.output(rows, d, torch.float32)
    kernels.scores_query_backward(found[0], found[2], grad, *scored, *groups.of_rows)
    kernels.scores_key_backward(found[1], grad, *scored, *groups.readers)
    for pair in zip(found, torch.autograd.grad(expected, inputs, grad.double()), strict=True):
        make.check(*pair)


@pytest.mark.parametrize(("rows", "d", "sizes", "skewed"), ATTENTION)
def test_pool(device, dtype, rows, d, sizes, skewed):
    make, groups = Maker(device, dtype, skewed), Groups(rows, sizes, device)
    scores = make.floats(rows, groups.width, torch.float32).add_(200)  # Overflows unless the largest is taken off.
    values = make.floats(groups.keys, d)
    inputs = exact(scores, values)
    shares = inputs[0].masked_fill(groups.unseen, -1e9).softmax(1).masked_fill(groups.unseen, 0)
    expected = (shares[..., None] * inputs[1][groups.key]).sum(1)
    context, weights = make.output(rows, d), make.output(rows, groups.width, torch.float32)
    kernels.pool(context, weights, scores, values, *groups.of_rows)
    make.check(context, expected)
    make.check(weights, shares)

    grad = make.floats(rows, d, torch.float32).mul_(d**-0.5)
    found = make.output(rows, groups.width, torch.float32), make.output(groups.keys, d)
    kernels.pool_scores_backward(found[0], grad, weights, values, *groups.of_rows)
    kernels.pool_values_backward(found[1], grad, weights, *groups.readers)
    for pair in zip(found, torch.autograd.grad(expected, inputs, grad.double()), strict=True):
        make.check(*pair)
