"""The extension's stub is shipped, and describes it."""

import ast
from pathlib import Path

import torch

import esib_fast
from esib_fast.ops import encoder_layer, gelu, int8, matmul, ragged  # noqa: F401  They define operators.
from esib_fast.runtime.extension import native

PACKAGE = Path(esib_fast.__file__).parent


def test_the_stub_has_every_name_and_argument():
    assert (PACKAGE / "py.typed").exists()
    body = ast.parse((PACKAGE / "_native.pyi").read_text()).body
    functions = {x.name: [one.arg for one in x.args.posonlyargs] for x in body if isinstance(x, ast.FunctionDef)}
    constants = {x.target.id for x in body if isinstance(x, ast.AnnAssign) and x.value is None}
    assert {*functions, *constants} == {name for name in dir(native) if not name.startswith("_")} | {"probe_cuda"}
    for name in functions.keys() & dir(native):
        assert len(functions[name]) == getattr(native, name).__doc__.count("arg"), name
        if operator := getattr(torch.ops.esib_fast, name, None):
            assert functions[name] == ["stream", *(one.name for one in operator.default._schema.arguments)]
