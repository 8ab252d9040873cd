"""Conversions, tanh and sigmoid, dropout masks, and results that must repeat bit for bit."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves
from tree_cases import make_batch, make_decoder

from esib_fast.ops import kernels
from esib_fast.ops.rows import Masks
from esib_fast.runtime import extension
from esib_fast.runtime.devices import is_native

NARROW = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
EXACTLY = {"atol": 0, "rtol": 0, "equal_nan": True}


def every_value(dtype):
    return torch.arange(-(2**15), 2**15).short().view(dtype)


@pytest.mark.emulated
@NARROW
def test_every_narrow_value_is_read_exactly(device, dtype):
    values = every_value(dtype)
    if dtype == torch.bfloat16 and device.type == "cuda":  # A GPU's atomic addition flushes subnormal floats.
        values = values.masked_fill(values.abs() < torch.finfo(dtype).tiny, 0)
    total = torch.zeros(256, 256, device=device)
    Masks().scatter(values.view(256, 256).to(device), [(total, None)])
    assert_close(total.cpu().flatten(), values.float(), **EXACTLY)


@pytest.mark.emulated
@NARROW
def test_every_tie_and_its_neighbours_round_like_torch(device, dtype):
    values = every_value(dtype).double()
    values = values[values.isfinite()].unique()
    past_the_largest = 2 * values[-1:] - values[-2:-1]
    values = torch.cat([-past_the_largest, values, past_the_largest])
    ties = ((values[1:] + values[:-1]) / 2).float()
    special = torch.tensor([torch.inf, -torch.inf, torch.nan, 3.4e38, 1e-45])
    floats = torch.cat([values.float(), ties, ties.nextafter(2 * ties), ties.nextafter(0 * ties), special])[None]
    if dtype == torch.bfloat16 and device.type == "cuda" and not is_native(device):  # Its formula adds with atomics.
        floats = floats.masked_fill(floats.abs() < torch.finfo(dtype).tiny, 0)

    # One row that sees one key with weight 1 stores its float32 gradient unchanged.
    out, pair = torch.empty(floats.shape, dtype=dtype, device=device), torch.tensor([0, 1], device=device).int()
    kernels.pool_values_backward(out, floats.to(device), torch.ones(1, 1, device=device), pair, pair, pair[:1])
    assert_close(out.cpu(), floats.to(dtype), **EXACTLY)


@pytest.mark.emulated
def test_tanh_and_sigmoid_are_accurate_everywhere(device):
    sizes = torch.cat([torch.logspace(-30, 38, 5000), torch.linspace(0, 50, 20000), torch.tensor([torch.inf])])
    x = torch.cat([sizes, -sizes, torch.tensor([torch.nan])])[None].to(device)
    saturated, out = torch.full_like(x, torch.inf), torch.empty_like(x)
    kernels.gate(out, torch.cat([x, saturated], 1), None, None)
    assert_close(out.double(), x.double().tanh(), atol=0, rtol=5e-7, equal_nan=True)
    kernels.gate(out, torch.cat([saturated, x], 1), None, None)
    assert_close(out.double(), x.double().sigmoid(), atol=1e-17, rtol=1e-6, equal_nan=True)


@pytest.mark.emulated
def test_rows_beyond_32_bit_offsets(device):
    """The 4 GiB between the rows are never touched, so the host does not back them."""
    if device.type == "cuda" and torch.cuda.mem_get_info()[0] < 5 * 2**30:
        pytest.skip("needs 5 GiB on the GPU")
    far = torch.empty_strided((3, 16), (2**30 + 8, 1), dtype=torch.bfloat16, device=device)
    near = torch.randn(3, 16, device=device).bfloat16()
    Masks().gather(far, [(near, None)])
    assert torch.equal(far, near)
    assert torch.equal(Masks().gather(torch.empty_like(near), [(far, None)]), near)


def mask(device, seed=1, p=0.3, site=0, first_row=0, shape=(300, 333), dtype=torch.float32):
    ones = torch.ones(shape, dtype=dtype, device=device)
    masks = Masks(torch.tensor([seed], device=device), p)
    return masks.gather(torch.empty_like(ones), [(ones, None)], site, first_row).cpu()


def keeps(seed, p, site, row, column):
    """`csrc/platform/random.h` in Python's integers."""

    def mix(x, bits, *steps):
        for shift, factor in steps:
            x %= 2**bits
            x = (x ^ x >> shift) * factor
        return x

    wide = 64, (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)
    narrow = 32, (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)
    key = mix(mix(seed + 0x9E3779B97F4A7C15 * site, *wide) + 0x9E3779B97F4A7C15 * row, *wide)
    return mix(mix(column + key, *narrow) ^ key >> 32, *narrow) >> 8 >= round(p * 2**24)


@pytest.mark.emulated
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_every_back_end_draws_the_same_mask(device, dtype):
    seed, first_row = 2**61 + 12345, 2**33
    expected = [[2.0 * keeps(seed, 0.5, 3, first_row + r, c) for c in range(77)] for r in range(9)]
    assert mask(device, seed, 0.5, 3, first_row, (9, 77), dtype).tolist() == expected


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_masks_have_the_right_mean_and_no_correlation(torch_device, p):
    def standard(**options):
        return (mask(torch_device, p=p, **options).double() - 1) / (p / (1 - p)) ** 0.5

    z = standard()
    assert mask(torch_device, p=p).unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    for other in 1, z.roll(1, 0), z.roll(1, 1), z.roll(16, 1), standard(seed=2), standard(site=1):
        assert (z * other).mean().abs() < 4 / z.numel() ** 0.5
    for axis in 0, 1:
        assert z.mean(axis).var() * z.shape[axis] == pytest.approx(1, abs=0.3)


def test_the_number_of_threads_changes_no_bit_of_any_kernel(monkeypatch):
    """Each call of a training step and a search runs twice. Torch's own sums may differ; they are not compared."""
    native, compared, before = extension.native, set(), torch.get_num_threads()

    class Twice:
        def __getattr__(self, name):
            def both(stream, *args):
                tensors = [leaf.data for leaf in tree_leaves(args) if isinstance(leaf, torch.Tensor)]
                starts, ends = [tensor.clone() for tensor in tensors], []
                for threads in 1, 3:
                    for tensor, start in zip(tensors, starts, strict=True):
                        tensor.copy_(start)
                    torch.set_num_threads(threads)
                    getattr(native, name)(stream, *args)
                    ends.append([tensor.clone() for tensor in tensors])
                torch.set_num_threads(1)
                assert_close(*ends, **EXACTLY)
                compared.add(name)

            return both if hasattr(torch.ops.esib_fast, name) else getattr(native, name)

    monkeypatch.setattr(extension, "native", Twice())
    batch, decoder = make_batch([5] * 140, d=260), make_decoder(260, dropout=0.5)
    try:
        decoder(*batch.inputs, batch.targets).loss.backward()
        decoder.beam_search(*batch.inputs, max_length=3, n_best=5)
    finally:
        torch.set_num_threads(before)
    assert len(compared) == 13
