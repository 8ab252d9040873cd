"""The CPU's GELU, at every width, against float64."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from esib_fast.ops.gelu import gelu
from esib_fast.runtime import devices
from esib_fast.runtime.extension import native

pytestmark = pytest.mark.skipif(not (devices.NATIVE and native.THREADED), reason="needs the kernels, with OpenMP")


@pytest.fixture(params=native.supported_cpu_kernels())
def width(request):
    before = native.cpu_kernels()
    native.use_cpu_kernels(request.param)
    yield
    native.use_cpu_kernels(before)


@pytest.mark.parametrize("tanh", [False, True])
def test_the_values_and_gradients_equal_float64(width, tanh):
    far = torch.tensor([0, 1e-30, 30, 1e4, 1e12, torch.nan])
    x = torch.cat([torch.linspace(-9, 9, 40_011), far, -far]).view(3, -1).T.requires_grad_()
    wide, direction = x.detach().double().requires_grad_(), torch.linspace(0.5, 1, 3).expand_as(x)
    own, expected = gelu(x, tanh), nn.functional.gelu(wide, approximate="tanh" if tanh else "none")
    assert "_Gelu" in own.grad_fn.name()
    assert_close(own.double(), expected, atol=3e-7, rtol=3e-7, equal_nan=True)
    (grad,), (exact,) = torch.autograd.grad(own, x, direction), torch.autograd.grad(expected, wide, direction.double())
    assert_close(grad.double(), exact, atol=1e-6, rtol=0, equal_nan=True)


def test_small_inputs_keep_their_relative_precision(width):
    x = torch.tensor([0, 1e-30, -1e-12, 1e-5])
    assert_close(gelu(x), nn.functional.gelu(x), atol=0, rtol=2e-6)
    assert gelu(torch.empty(0, 3)).shape == (0, 3)


def test_the_operator_passes_opcheck_and_checks_each_tensor():
    operator, tensors = torch.ops.esib_fast.gelu.default, [torch.randn(5) for _ in range(3)]
    assert set(torch.library.opcheck(operator, (*tensors, False)).values()) == {"SUCCESS"}
    for i, x in enumerate(tensors):
        for spoiled in x.double(), x[1:]:
            with pytest.raises((TypeError, ValueError), match=r"^gelu: "):
                operator(*tensors[:i], spoiled, *tensors[i + 1 :], False)
