"""The weights of a GTS-family model, read and written: the original code, MWPToolkit, Graph2Tree, SVAMP's baselines.

Such a model has three modules, `Prediction`, `GenerateNode` and `Merge`. The bias of its attention score has no
counterpart here, since the softmax cancels it.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from esib_fast.decoders.tree.inputs import Weights

StateDict = dict[str, Tensor]

_GATES = {
    "left_goal": ("prediction", ["concat_l", "concat_lg"]),
    "right_goal": ("prediction", ["concat_r", "concat_rg"]),
    "child_goals": ("generate", ["generate_l", "generate_lg", "generate_r", "generate_rg"]),
    "merge": ("merge", ["merge", "merge_g"]),
}
"""The module and the linear layers that each of our gates stacks."""

_SCORERS = {"attention": "attn", "leaf": "score"}
"""The parts of `Prediction` that compute w · tanh(W [query; key] + b)."""


def _copies(tensors: StateDict) -> StateDict:
    return {name: tensor.detach().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}


def weights_from_gts(
    prediction: Mapping[str, Tensor], generate: Mapping[str, Tensor], merge: Mapping[str, Tensor]
) -> Weights:
    """Copies."""
    states = {"prediction": prediction, "generate": generate, "merge": merge}

    def take(module: str, key: str, *shape: int) -> Tensor:
        if not isinstance(states[module], Mapping):
            raise TypeError(f"{module} must be a state dict, not {type(states[module]).__name__}")
        if key not in states[module]:
            raise ValueError(f"{module} lacks {key!r}, so it is not the state dict of that part of a GTS model")
        tensor = states[module][key].detach()
        if shape and tensor.shape != shape:
            raise ValueError(f"{module}[{key!r}] must have shape {list(shape)}, not {list(tensor.shape)}")
        return tensor

    own = {"constants": take("prediction", "embedding_weight")[0], "operators": take("generate", "embeddings.weight")}
    d, (operators, e) = own["constants"].shape[1], own["operators"].shape
    own["operator_head"] = take("prediction", "ops.weight", operators, 2 * d)
    own["operator_bias"] = take("prediction", "ops.bias", operators)
    fan_in = {"left_goal": d, "right_goal": 2 * d, "child_goals": 2 * d + e, "merge": e + 2 * d}
    for name, (module, layers) in _GATES.items():
        own[name] = torch.cat([take(module, f"{layer}.weight", d, fan_in[name]) for layer in layers])
        own[f"{name}_bias"] = torch.cat([take(module, f"{layer}.bias", d) for layer in layers])
    query_width = {"attention": d, "leaf": 2 * d}
    for name, part in _SCORERS.items():
        weight = take("prediction", f"{part}.attn.weight", d, query_width[name] + d)
        own[f"{name}_query"], own[f"{name}_key"] = weight[:, :-d], weight[:, -d:]
        own[f"{name}_bias"] = take("prediction", f"{part}.attn.bias", d)
        own[f"{name}_score"] = take("prediction", f"{part}.score.weight", 1, d)[0]
    return Weights(**_copies(own))


def weights_to_gts(w: Weights) -> tuple[StateDict, StateDict, StateDict]:
    """Copies: the arguments of `weights_from_gts`."""
    prediction = {
        "embedding_weight": w.constants[None],
        "ops.weight": w.operator_head,
        "ops.bias": w.operator_bias,
        "attn.score.bias": w.attention_score.new_zeros(1),
    }
    states = {"prediction": prediction, "generate": {"embeddings.weight": w.operators}, "merge": {}}
    own = w._asdict()
    for name, (module, layers) in _GATES.items():
        weights, biases = own[name].chunk(len(layers)), own[f"{name}_bias"].chunk(len(layers))
        for layer, weight, bias in zip(layers, weights, biases, strict=True):
            states[module] |= {f"{layer}.weight": weight, f"{layer}.bias": bias}
    for name, part in _SCORERS.items():
        prediction[f"{part}.attn.weight"] = torch.cat([own[f"{name}_query"], own[f"{name}_key"]], 1)
        prediction[f"{part}.attn.bias"] = own[f"{name}_bias"]
        prediction[f"{part}.score.weight"] = own[f"{name}_score"][None]
    return _copies(prediction), _copies(states["generate"]), _copies(states["merge"])
