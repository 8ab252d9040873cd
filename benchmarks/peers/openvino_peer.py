"""A BERT or RoBERTa in OpenVINO.

The graph is written directly, which is much quicker than tracing the model and running NNCF. In int8 it follows NNCF's
scheme for transformers: SmoothQuant (Xiao et al., 2023), inputs with a fixed range, and weights with a scale for each
output. On roberta-base it is as fast as what NNCF makes, and errs less than that does with its defaults.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from peers.engine import Engine, Texts, padded, unpadded

PACKAGES = ("openvino",)
_SMOOTHING = 0.5


def import_openvino() -> Any:
    """It would report each import to its makers, and does not where it finds no telemetry package."""
    sys.modules.setdefault("openvino_telemetry", None)
    import openvino

    return openvino


@torch.no_grad()
def _ranges(model: Any, texts: Texts) -> dict[nn.Module, Tensor]:
    """The least and the greatest of each input of each linear layer, [2, K]."""
    seen: dict[nn.Module, list[Tensor]] = {one: [] for one in model.modules() if isinstance(one, nn.Linear)}
    hooks = [one.register_forward_pre_hook(lambda layer, inputs: seen[layer].append(inputs[0][0])) for one in seen]
    for text in texts:
        model(input_ids=torch.tensor([text]))
    for hook in hooks:
        hook.remove()
    return {layer: torch.stack(torch.cat(rows).aminmax(dim=0)) for layer, rows in seen.items()}


@torch.no_grad()
def _graph(model: Any, ranges: dict[nn.Module, Tensor]) -> Any:
    """The layers that have `ranges` are in int8."""
    openvino, config = import_openvino(), model.config
    ops = openvino.opset13

    def constant(tensor: Tensor) -> Any:
        return ops.constant(tensor.detach().contiguous().numpy())

    def norm(x: Any, layer: nn.LayerNorm) -> Any:
        normed = ops.mvn(x, np.array([-1]), True, layer.eps, "inside_sqrt")
        return ops.add(ops.multiply(normed, constant(layer.weight)), constant(layer.bias))

    def rounded(weight: Tensor) -> Any:
        steps = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
        return ops.multiply(ops.convert(constant((weight / steps).round().to(torch.int8)), "f32"), constant(steps))

    def linear(x: Any, *maps: nn.Linear) -> list[Any]:
        weights = [one.weight for one in maps]
        if (limits := ranges.get(maps[0])) is not None:
            largest = limits.abs().amax(0).clamp(min=1e-5), torch.cat(weights).abs().amax(0).clamp(min=1e-5)
            scales = largest[0] ** _SMOOTHING / largest[1] ** (1 - _SMOOTHING)
            low, high = map(constant, (limits / scales).aminmax())
            x = ops.fake_quantize(ops.multiply(x, constant(1 / scales[None, None])), low, high, low, high, 256)
            weights = [rounded(weight * scales) for weight in weights]
        else:
            weights = list(map(constant, weights))
        return [
            ops.add(ops.matmul(x, w, False, True), constant(one.bias)) for w, one in zip(weights, maps, strict=True)
        ]

    ids, positions = (ops.parameter([-1, -1], np.int32) for _ in range(2))
    mask, first = ops.parameter([-1, 1, 1, -1], np.float32), model.embeddings
    places = constant(first.position_embeddings.weight + first.token_type_embeddings.weight[0])
    x = ops.add(ops.gather(constant(first.word_embeddings.weight), ids, 0), ops.gather(places, positions, 0))
    x, heads, swap = norm(x, first.LayerNorm), config.num_attention_heads, np.array([0, 2, 1, 3])
    for layer in model.encoder.layer:
        inner, outer = layer.attention.self, layer.attention.output
        split = np.array([0, 0, heads, config.hidden_size // heads])
        inputs = (
            ops.transpose(ops.reshape(y, split, True), swap) for y in linear(x, inner.query, inner.key, inner.value)
        )
        attended = ops.transpose(ops.scaled_dot_product_attention(*inputs, mask), swap)
        attended = ops.reshape(attended, np.array([0, 0, config.hidden_size]), True)
        x = norm(ops.add(*linear(attended, outer.dense), x), outer.LayerNorm)
        expanded = ops.gelu(*linear(x, layer.intermediate.dense), "ERF")
        x = norm(ops.add(*linear(expanded, layer.output.dense), x), layer.output.LayerNorm)
    return openvino.Model([x], [ids, mask, positions])


def engine(model: Any, first_position: int, int8: bool, calibration: Texts) -> Engine:
    openvino = import_openvino()
    network = _graph(model, _ranges(model, calibration) if int8 else {})
    # Left to itself, it computes in bfloat16 where the processor can.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    request = openvino.Core().compile_model(network, "CPU", settings | {"NUM_STREAMS": 1}).create_infer_request()

    def encode(texts: Texts) -> Sequence[Tensor]:
        ids, mask, positions = padded(texts, first_position)
        added = np.where(mask, 0, -1e9).astype(np.float32)[:, None, None]
        return unpadded(request.infer([ids, added, positions], share_inputs=True)[0], texts)

    version = openvino.__version__.partition("-")[0]
    return Engine.of(f"OpenVINO {version}" + (", static quantisation" if int8 else ""), encode)
