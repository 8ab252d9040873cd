"""Keeps `torch.compile` out of a function, and tells when torch is looking on."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def is_watched() -> bool:
    """Whether a compiler, a tracer, a profiler or a dispatch mode must see each operator of this thread."""
    if torch.compiler.is_compiling():
        return True
    return bool(torch._C._len_torch_dispatch_stack()) or torch.autograd._profiler_enabled() or torch._C._is_tracing()


def uncompiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `torch.compiler.disable`, which would import the compiler. That takes as long as importing torch."""
    disabled = torch._disable_dynamo(function)

    @wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        return (disabled if "torch._dynamo" in sys.modules else function)(*arguments, **options)

    return call
