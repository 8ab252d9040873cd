"""Every operator under `opcheck`, and under bad arguments. The good arguments are recorded from real decoders."""

import random
import re

import pointer_cases
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten
from tree_cases import make_batch, make_decoder

from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.search import search
from esib_fast.ops import kernels
from esib_fast.ops.norm import add_norm
from esib_fast.ops.rows import Masks
from esib_fast.runtime import extension
from esib_fast.runtime.transfer import HOST

OPERATORS = sorted(name for name in vars(kernels) if not name.startswith("_") and hasattr(extension.native, name))


def copied(arguments, device):
    return tree_map_only(torch.Tensor, lambda x: x.detach().to(device, copy=True), arguments)


def count_tensors(arguments):
    return sum(isinstance(leaf, torch.Tensor) for leaf in tree_flatten(arguments)[0])


@pytest.fixture(scope="module")
def samples():
    """The arguments of each operator's call with the most tensors."""
    calls = {name: [] for name in OPERATORS}

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            result = operator(*args, **kwargs or {})
            if operator.namespace == "esib_fast":
                calls[operator.__name__.partition(".")[0]].append(copied(args, "cpu"))
            return result

    batch, decoder = make_batch([5, 7, 3]), make_decoder(dropout=0.5)
    with Record():
        decoder(*batch.inputs, batch.targets).loss.backward()
        decoder.beam_search(*batch.inputs, 3, 3, 7)
        add_norm(
            batch.root, batch.root, torch.nn.LayerNorm(batch.root.shape[1]), Masks.draw(0.5, HOST)
        ).sum().backward()
        search(pointer_cases.make_decoder(), pointer_cases.make_memory([5, 7, 3], [1, 2, 3]), Beam(3, 3, 7))
    return {name: max(found, key=count_tensors) for name, found in calls.items()}


def arguments_of(samples, name, device):
    """Places that no kernel wrote hold anything, even NaN, which equals nothing."""
    return tree_map_only(torch.Tensor, lambda x: x.nan_to_num(0, 0, 0), copied(samples[name], device))


@pytest.mark.parametrize("name", OPERATORS)
def test_opcheck(torch_device, samples, name):
    arguments = arguments_of(samples, name, torch_device)
    if name.endswith("_select"):  # On a GPU, tickets are drawn in no fixed order; one problem and one choice fix it.
        status, scratch, chosen, tickets, counts, symbols, scores, *rest = arguments
        one = status[:1], scratch[:1], chosen[:1, :1], tickets[:1, :1], counts, symbols[:3], scores[:1]
        arguments = *(x.clone() for x in one), *rest
    assert set(torch.library.opcheck(getattr(torch.ops.esib_fast, name).default, arguments).values()) == {"SUCCESS"}


REFUSED = {
    "float64": lambda x: x.double(),
    "another dimension": lambda x: x[None],
    "a scalar": lambda x: x.flatten()[0],
    "on another device": lambda x: x.to("meta"),
    "sparse": lambda x: x.to_sparse(),
    "a list": lambda x: x.tolist(),
}


def names_an_argument(name, error):
    arguments = "|".join(argument.name for argument in getattr(torch.ops.esib_fast, name).default._schema.arguments)
    return re.match(rf"{name}: ({arguments})\b", str(error))


@pytest.mark.parametrize("name", OPERATORS)
def test_each_tensor_is_checked(samples, name):
    leaves, structure = tree_flatten(arguments_of(samples, name, "cpu"))
    for i in (i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)):
        for fault, spoil in REFUSED.items():
            with pytest.raises((TypeError, ValueError)) as error:
                getattr(extension.native, name)(
                    0, *tree_unflatten([*leaves[:i], spoil(leaves[i]), *leaves[i + 1 :]], structure)
                )
            assert names_an_argument(name, error.value), (fault, error.value)


def spoiled(rng, x):
    if isinstance(x, int):
        return rng.choice([-1, 0, 1, x + 1, 2**31, 2**63 - 1, -(2**63)])
    if isinstance(x, float):
        return rng.choice([-0.1, 1.0, torch.nan, 0.999999999])
    if x is None:
        return x
    if not x.numel() or rng.random() < 0.5:
        shapes = x[:0], x[1:], x[..., 1:], x[..., :0], torch.cat([x, x]), torch.stack([x, x], -1)[..., 0]
        return rng.choice([*shapes, x.half(), *([x[:1].expand_as(x)] if x.numel() else [])])
    wild = [torch.nan, torch.inf, -torch.inf, 6e4] if x.is_floating_point() else [-2, -1, 0, 1, 5, 2**31 - 1, -(2**31)]
    values = [rng.choice(wild) if rng.random() < 0.3 else value for value in x.flatten().tolist()]
    return torch.tensor(values, device=x.device).to(x.dtype).view(x.shape)


def fenced(x):
    """A contiguous tensor moved between two fences, and those."""
    if not isinstance(x, torch.Tensor) or not x.is_contiguous():
        return x, []
    frame = x.new_ones(x.numel() + 128)
    return frame[64 : 64 + x.numel()].view_as(x).copy_(x), [frame[:64], frame[-64:]]


@pytest.mark.parametrize("name", OPERATORS)
def test_spoiled_arguments_are_refused_or_stay_in_bounds(torch_device, samples, name):
    rng, refused = random.Random(0), 0
    for _ in range(150):
        leaves, structure = tree_flatten(arguments_of(samples, name, torch_device))
        for i in rng.sample(range(len(leaves)), rng.randint(1, 2)):
            leaves[i] = spoiled(rng, leaves[i])
        leaves, fences = zip(*map(fenced, leaves), strict=True)
        try:
            getattr(kernels, name)(*tree_unflatten(leaves, structure))
            error = None
        except (TypeError, ValueError) as caught:
            error, refused = caught, refused + 1
        assert error is None or names_an_argument(name, error), error
        assert all((fence == 1).all() for pair in fences for fence in pair)
    assert 0 < refused < 150


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_is_refused_on_the_cpu(index):
    with pytest.raises(ValueError, match=rf"gather: indices holds {index}, outside 0\.\.2"):
        kernels.gather(torch.empty(1, 2), [torch.ones(3, 2)], [torch.tensor([index]).int()], None, 0, 0, 0)
