"""The CPU's own matmuls, at every width, against float64."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from esib_fast.errors import InputError
from esib_fast.ops import matmul
from esib_fast.ops.int8 import Int8Linear, round_linear_layers
from esib_fast.runtime.extension import native

# Around the edges of a tile, of a block and of the path for few rows.
SHAPES = [(1, 1, 1), (5, 17, 3), (7, 64, 65), (48, 33, 130), (49, 385, 64), (50, 1, 9), (103, 800, 300), (3, 40, 2200)]
SHAPES += [(12, 128, 1), (17, 170, 23), (35, 3100, 131), (56, 137, 9), (2, 1031, 7), (200, 1022, 13)]


@pytest.fixture(autouse=True)
def always_native(monkeypatch):
    monkeypatch.setattr(matmul, "NATIVE", True)
    monkeypatch.setattr(matmul, "_SMALL", 1)
    torch.manual_seed(0)


@pytest.fixture(params=native.supported_cpu_kernels())
def width(request):
    before = native.cpu_kernels()
    native.use_cpu_kernels(request.param)
    yield
    native.use_cpu_kernels(before)


def fenced(rows, cols, transposed=False):
    """Random numbers amid NaN, which a stray read would spread and a stray write would replace; and the whole."""
    frame = torch.full((cols + 2, rows + 70) if transposed else (rows + 2, cols + 70), torch.nan)
    inner = frame[1:-1, 3:-67].normal_()
    return inner.T if transposed else inner, frame


@pytest.mark.parametrize(("m", "k", "n"), SHAPES)
def test_a_matmul_equals_float64(width, m, k, n):
    for turn_left, turn_right, bias in itertools.product([False, True], [False, True], [None, torch.randn(n)]):
        (left, _), (right, _), (out, frame) = fenced(m, k, turn_left), fenced(k, n, turn_right), fenced(m, n)
        matmul.matmul(left, right, bias, out)
        expected = left.double() @ right.double() + (0 if bias is None else bias)
        assert_close(out.double(), expected, atol=1e-5 * k**0.5, rtol=0)
        assert frame.isfinite().sum() == m * n


@pytest.mark.parametrize(("m", "k", "n"), [*SHAPES, (60, 769, 20), (55, 1601, 70)])
def test_a_rounded_matmul_equals_float64_on_bfloat16_factors(width, monkeypatch, m, k, n):
    monkeypatch.setattr(native, "FEW_ROWS", 0)
    for turn_left, turn_right, bias in itertools.product([False, True], [False, True], [None, torch.randn(n)]):
        (left, _), (right, _), (out, frame) = fenced(m, k, turn_left), fenced(k, n, turn_right), fenced(m, n)
        with matmul.rounding():
            matmul.matmul(left, right, bias, out)
        expected = left.bfloat16().double() @ right.bfloat16().double() + (0 if bias is None else bias)
        assert_close(out.double(), expected, atol=1e-5 * k**0.5, rtol=0)
        assert frame.isfinite().sum() == m * n


def scaled_matmul(left, right, bias=None, out=None):
    with matmul.rounding(to="int16"):
        return matmul.matmul(left, right, bias, out)


@pytest.mark.parametrize(("m", "k", "n"), [*SHAPES, (60, 769, 20), (55, 1601, 70)])
def test_a_scaled_matmul_is_near_float64_whatever_the_size_of_each_row_and_column(width, monkeypatch, m, k, n):
    monkeypatch.setattr(native, "FEW_ROWS", 0)
    for turn_left, turn_right, biased in itertools.product([False, True], repeat=3):
        (left, _), (right, _), (out, frame) = fenced(m, k, turn_left), fenced(k, n, turn_right), fenced(m, n)
        left *= 10.0 ** torch.randint(-9, 9, (m, 1))
        right *= 10.0 ** torch.randint(-3, 3, (n,))
        lengths = left.double().norm(dim=1, keepdim=True) * right.double().norm(dim=0)
        bias = (lengths.amin(0) * torch.randn(n)).float() if biased else None
        scaled_matmul(left, right, bias, out)
        errors = (out - left.double() @ right.double() - (bias if biased else 0)) / lengths
        assert errors.abs().max() < 7e-5  # Five standard deviations: a step over the root of 6.
        assert frame.isfinite().sum() == m * n


@pytest.mark.parametrize("turned", [False, True])
def test_a_scaled_matmul_does_not_overflow_and_keeps_faults_visible(width, turned):
    left, right = torch.zeros(60, 1500), torch.full((1500, 3), -7.0)
    left[0], left[1, 5], left[2], left[3, 9], left[4, 9], left[5, 9] = 3, -2, 1e-30, torch.inf, torch.nan, 1e20
    right[:, 1], right[5, 1], right[700, 2] = 0, -4, torch.nan
    out = scaled_matmul(*(x.T.contiguous().T if turned else x for x in (left, right)))
    assert_close(out[:3, :2], torch.tensor([[-31500.0, -12], [14, 8], [0, 0]]), rtol=1e-3, atol=1e-20)
    assert not out[3:6].isfinite().any()
    assert out[:, 2].isnan().all()
    assert not out[6:, :2].any()


def byte_matmul(left, right, bias=None, out=None):
    out = torch.empty(len(left), right.shape[1]) if out is None else out
    torch.ops.esib_fast.byte_product(out, *matmul._stored(left), *matmul._stored(right), bias)
    return out


@pytest.mark.parametrize(("m", "k", "n"), [*SHAPES, (60, 769, 20), (55, 1601, 600)])
def test_a_byte_matmul_is_near_float64_whatever_the_size_of_each_row_and_column(width, m, k, n):
    for turn_left, turn_right, biased in itertools.product([False, True], repeat=3):
        (left, _), (right, _), (out, frame) = fenced(m, k, turn_left), fenced(k, n, turn_right), fenced(m, n)
        left *= 10.0 ** torch.randint(-9, 9, (m, 1))
        right *= 10.0 ** torch.randint(-3, 3, (n,))
        a, b = left.double(), right.double()
        # Each factor is off by up to half its step, evenly.
        deviations = torch.hypot(a.abs().amax(1, True) * b.norm(dim=0), a.norm(dim=1, keepdim=True) * b.abs().amax(0))
        deviations /= 127 * 12**0.5
        bias = (100 * deviations.amin(0) * torch.randn(n)).float() if biased else None
        byte_matmul(left, right, bias, out)
        assert ((out - a @ b - (bias if biased else 0)) / deviations).abs().max() < 5
        assert frame.isfinite().sum() == m * n


@pytest.mark.parametrize("turned", [False, True])
def test_a_byte_matmul_is_exact_on_whole_steps_and_keeps_faults_visible(width, turned):
    left, right = torch.randint(-127, 128, (60, 501)).float(), torch.randint(-127, 128, (501, 70)).float()
    left[:, 0], right[1] = -127, 127
    left[0], left[1], right[:, 0], right[:, 1] = 127, 0, -127, 0
    expected = left.double() @ right.double()
    left[3, 9], left[4, 500], right[300, 2] = torch.inf, torch.nan, torch.nan
    expected[3:5], expected[:, 2] = torch.nan, torch.nan
    out = byte_matmul(*(x.T.contiguous().T if turned else x for x in (left, right)))
    assert_close(out.double(), expected, rtol=0, atol=1e-9, equal_nan=True)


def test_a_forward_pass_in_int8_is_that_of_an_int8_layer_on_the_present_weights():
    layer, x = matmul.Linear(200, 30), torch.randn(60, 200)
    for _ in range(2):
        with matmul.rounding(to="int8"):
            assert torch.equal(layer(x), Int8Linear(layer.weight, layer.bias)(x))
        layer.weight.data.normal_()


def test_rounding_keeps_faults_visible(width):
    left, right = torch.ones(60, 5), torch.ones(5, 2)
    left[1, 0], left[2, 4] = torch.inf, torch.tensor(0x7FFFFFFF, dtype=torch.int32).view(torch.float32)
    with matmul.rounding():
        assert_close(matmul.matmul(left, right), left @ right, equal_nan=True)


def test_rounding_ends_with_its_block_and_stays_in_its_thread():
    factors = torch.randn(60, 70), torch.randn(70, 80)
    exact = matmul.matmul(*factors)
    with matmul.rounding(), ThreadPoolExecutor(1) as pool:
        assert not torch.equal(matmul.matmul(*factors), exact)
        assert torch.equal(pool.submit(matmul.matmul, *factors).result(), exact)
    assert torch.equal(matmul.matmul(*factors), exact)


@pytest.mark.parametrize(("rows", "rounds"), [(9, None), (200, None), (200, "bfloat16"), (200, "int16"), (200, "int8")])
def test_the_result_does_not_depend_on_the_threads(rows, rounds):
    left, right, results, before = torch.randn(rows, 500), torch.randn(500, 333), [], torch.get_num_threads()
    try:
        for threads in 1, 2, 5:
            torch.set_num_threads(threads)
            with matmul.rounding(to=rounds):
                results.append(matmul.matmul(left, right))
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.parametrize("shape", [(0, 7), (7,), (2, 30, 7)])
def test_a_layer_has_the_gradients_of_torchs(shape):
    layer, x = matmul.Linear(7, 20), torch.randn(shape, requires_grad=True)
    own, stock = (
        (y, *torch.autograd.grad(y.sum() + y.square().sum(), [x, *layer.parameters()]))
        for y in (layer(x), nn.Linear.forward(layer, x))
    )
    assert "_Linear" in own[0].grad_fn.name()
    assert_close(own, stock, atol=1e-4, rtol=1e-5)


def test_autocast_is_left_to_torch():
    with torch.autocast("cpu", torch.bfloat16):
        assert matmul.Linear(7, 20)(torch.randn(3, 7)).dtype == torch.bfloat16


def test_a_row_of_a_linear_map_does_not_depend_on_its_batch(width):
    x, weight, bias = torch.randn(210, 1100), torch.randn(50, 1100), torch.randn(50)
    for layer in Int8Linear(weight, bias), lambda x: matmul.linear(x, weight, bias):
        assert torch.equal(layer(x), torch.cat([layer(part) for part in x.split(7)]))


def hadamard():
    """Sylvester's matrix, from its closed form."""
    terms = range(native.INT8_TERMS)
    return torch.tensor([[(-1.0) ** (i & j).bit_count() for i in terms] for j in terms]).double()


def rotated_and_rounded(x, length=torch.inf, pairs=False):
    """In float64. `length` bounds each half of a run, and with `pairs` each half of a word sums to at most 127."""
    blocks = nn.functional.pad(x.double(), (0, -x.shape[1] % 128)).view(len(x), -1, 128) @ hadamard()
    parts = blocks.unflatten(2, (2, 2, 8, 4))  # The half, the byte in it, the word of the run, and the run.
    limits = blocks.abs() / 127, parts.norm(dim=(3, 4)).flatten(2) / length, pairs * parts.sum(3).flatten(2).abs() / 127
    steps = torch.cat(limits, 2).amax(2, keepdim=True)
    return ((blocks / steps).round() * steps).flatten(1)


@pytest.mark.parametrize(("m", "k", "n"), [*SHAPES[1:5], *SHAPES[6:], (70, native.INT8_DEPTH, 17)])
def test_int8_equals_the_matmul_of_rotated_and_rounded_factors(width, m, k, n):
    (x, _), (weight, _), (out, frame), bias = fenced(m, k), fenced(n, k), fenced(m, n), torch.randn(n)
    x *= torch.logspace(-2, 3, m)[:, None]
    has_vnni = native.cpu_kernels() == "avx512" and native.cpu_has_vnni()
    rows = rotated_and_rounded(x) if has_vnni else rotated_and_rounded(x, 136, pairs=True)
    expected = nn.functional.linear(rows, rotated_and_rounded(weight, 234) / 128, bias.double())
    errors = (Int8Linear(weight, bias)(x, out) - expected).abs() / x.norm(dim=1, keepdim=True)
    assert errors.median() < 1e-5  # Rounding itself errs by about 1e-2.
    assert errors.max() < 6e-3  # float32 rounds a few near ties the other way.
    assert frame.isfinite().sum() == m * n


def test_rotation_keeps_the_small_inputs_beside_an_outlier(width):
    weight, x = torch.randn(64, 128), torch.randn(2, 9, 128)
    weight[:, 5], x[..., 5] = 0, 60
    error = (Int8Linear(weight)(x) - x @ weight.T).norm() / (x @ weight.T).norm()
    assert error < 0.09  # Steps of 60 / 127 would give 0.14.


def test_a_centre_takes_steady_outliers_out_of_the_error():
    network, shared = nn.Sequential(nn.Linear(200, 64)), torch.zeros(200)
    shared[[3, 170]] = torch.tensor([100.0, -200])
    x, trial = shared + torch.randn(2, 30, 200)
    trial[0] = 1e4
    expected, uncentred = network(x), Int8Linear(*network.parameters())(x)
    round_linear_layers(network, lambda: network(trial))
    assert 0 < (network(x) - expected).norm() < (uncentred - expected).norm() / 5


def test_inputs_that_are_small_or_vary_get_no_centre():
    network, trial = nn.Sequential(nn.Linear(200, 4)), 3 + torch.randn(30, 200)
    trial[::2, 7] = 200
    round_linear_layers(network, lambda: network(trial))
    assert not network[0].centre.any()


def test_int8_sums_cannot_overflow(width):
    """Factors that are parallel, and after the rotation as large as can be in any number of terms."""
    sparse = torch.rand(200, 128) < torch.logspace(-1.5, 0, 200)[:, None]
    rotated = torch.cat([sparse * torch.randn(200, 128).sign(), sparse, torch.eye(128)]).double()
    rotated[:, 0] = 1
    x = (rotated @ hadamard()).float().repeat(1, 3)
    x = torch.cat([x, -x])
    errors = (Int8Linear(x)(x) - x @ x.T) / x.norm(dim=1) / x.norm(dim=1, keepdim=True)
    assert errors.abs().max() < 0.025


def test_int8_keeps_faults_visible(width):
    weight, x = torch.tensor([[-1.0], [0.0], [1.0]]).repeat(1, 300), torch.zeros(5, 300)
    x[1, :256], x[2, 7], x[3, 299], x[4, :256], weight[2, 150] = 5, torch.nan, torch.inf, 1e30, torch.nan
    expected = torch.tensor([[0, 0, 0], [-1280, 0, 0], [torch.nan] * 3, [torch.nan] * 3, [-256e30, 0, 0]])
    expected[:, 2] = torch.nan
    assert_close(Int8Linear(weight)(x), expected, equal_nan=True)


def operator_calls():
    layer, (out, x) = Int8Linear(torch.randn(4, 5)), (torch.zeros(3, 4), torch.randn(3, 5))
    return {
        "product": (out, x, False, torch.randn(4, 5), True, torch.randn(4)),
        "rounded_product": (out, x, False, torch.randn(4, 5), True, torch.randn(4)),
        "scaled_product": (out, x, False, torch.randn(4, 5), True, torch.randn(4)),
        "byte_product": (out, x, False, torch.randn(4, 5), True, torch.randn(4)),
        "int8_product": (out, x, layer.rounded, layer.centre, layer.bias),
        "round_weights": (Int8Linear(torch.randn(17, 129)).rounded, torch.randn(17, 129)),
    }


@pytest.mark.parametrize("name", operator_calls())
def test_the_operators_pass_opcheck_and_check_each_tensor(name):
    operator, arguments = getattr(torch.ops.esib_fast, name).default, operator_calls()[name]
    assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}
    for i, x in enumerate(arguments):
        for spoiled in (x.double(), x[1:], x[..., 1:], x[None]) if isinstance(x, torch.Tensor) else ():
            with pytest.raises((TypeError, ValueError), match=f"^{name}: "):
                operator(*arguments[:i], spoiled, *arguments[i + 1 :])


def test_the_choice_of_matmuls_can_be_forced(monkeypatch):
    for choice in "native", "torch":
        monkeypatch.setenv("ESIB_FAST_PRODUCTS", choice)
        assert matmul.prefers_native() == (choice == "native")
    monkeypatch.setenv("ESIB_FAST_PRODUCTS", "mkl")
    with pytest.raises(InputError, match="native or torch, not 'mkl'"):
        matmul.prefers_native()


def test_the_processors_features_choose_the_matmuls(monkeypatch, width):
    monkeypatch.delenv("ESIB_FAST_PRODUCTS", raising=False)
    monkeypatch.setattr("esib_fast.runtime.devices.NATIVE", True)
    assert matmul.prefers_native() == (native.THREADED and native.cpu_kernels() in ("avx2", "avx512"))
    monkeypatch.setattr(native, "THREADED", False)
    assert not matmul.prefers_native()


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux's list of threads")
def test_the_extension_starts_no_thread_that_torch_was_told_not_to():
    script = """import os, torch
before = len(os.listdir("/proc/self/task"))
torch.set_num_threads(1)
from esib_fast.ops import rows
from esib_fast.ops import matmul
x = torch.ones(600, 600)
matmul.matmul(x, x), rows.joined([(x, None)])
print(len(os.listdir("/proc/self/task")) - before)"""
    settings = os.environ | {"OMP_NUM_THREADS": "3", "ESIB_FAST_PRODUCTS": "native"}
    assert subprocess.check_output([sys.executable, "-P", "-c", script], env=settings, text=True) == "0\n"
