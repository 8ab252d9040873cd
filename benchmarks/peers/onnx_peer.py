"""A BERT-like encoder in ONNX Runtime, as the graph that its transformer optimiser aims at.

The optimiser finds its fusions by pattern, and misses attention in what today's transformers exports. So the fused
graph is written directly: EmbedLayerNormalization, Attention, SkipLayerNormalization and BiasGelu.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from peers.engine import Engine, Texts, padded, unpadded

PACKAGES = ("onnx", "onnxruntime")


def _graph(model: Any) -> Any:
    from onnx import TensorProto, helper, numpy_helper

    nodes, weights, config = [], [], model.config

    def constant(tensor: torch.Tensor) -> str:
        weights.append(numpy_helper.from_array(tensor.detach().contiguous().numpy(), f"weight{len(weights)}"))
        return weights[-1].name

    def node(kind: str, *inputs: str | torch.Tensor, outputs: int = 1, **attributes: Any) -> str:
        names = [f"node{len(nodes)}_{place}" for place in range(outputs)]
        given = [one if isinstance(one, str) else constant(one) for one in inputs]
        domain = "" if kind == "MatMul" else "com.microsoft"
        nodes.append(helper.make_node(kind, given, names, f"node{len(nodes)}", domain=domain, **attributes))
        return names[0]

    def add_norm(x: str, residual: str, part: Any) -> str:
        inputs = node("MatMul", x, part.dense.weight.T), residual, part.LayerNorm.weight, part.LayerNorm.bias
        return node("SkipLayerNormalization", *inputs, part.dense.bias, epsilon=config.layer_norm_eps)

    first = model.embeddings
    tables = first.word_embeddings.weight, first.position_embeddings.weight, first.token_type_embeddings.weight
    inputs = "ids", "segments", *tables, first.LayerNorm.weight, first.LayerNorm.bias, "mask", "positions"
    x, lengths = node("EmbedLayerNormalization", *inputs, outputs=2, epsilon=config.layer_norm_eps), "node0_1"
    for layer in model.encoder.layer:
        maps, expand = [getattr(layer.attention.self, name) for name in ("query", "key", "value")], layer.intermediate
        joint = torch.cat([one.weight for one in maps]).T, torch.cat([one.bias for one in maps])
        attended = node("Attention", x, *joint, lengths, num_heads=config.num_attention_heads)
        x = add_norm(attended, x, layer.attention.output)
        x = add_norm(node("BiasGelu", node("MatMul", x, expand.dense.weight.T), expand.dense.bias), x, layer.output)

    given = [
        helper.make_tensor_value_info(name, TensorProto.INT32, ["texts", "tokens"])
        for name in ("ids", "segments", "mask", "positions")
    ]
    states = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["texts", "tokens", config.hidden_size])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "encoder", given, [states], weights)
    return helper.make_model(graph, opset_imports=versions, ir_version=9)


def engine(model: Any, first_position: int, int8: bool, _: Texts) -> Engine:
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "encoder.onnx")
        onnx.save(_graph(model), path)
        if int8:
            assumed = {"DefaultTensorType": onnx.TensorProto.FLOAT}  # It cannot infer the fused operators' types.
            quantize_dynamic(path, path, ["MatMul", "Attention"], per_channel=True, extra_options=assumed)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def encode(texts: Texts) -> list[torch.Tensor]:
        ids, mask, positions = padded(texts, first_position)
        inputs = {"ids": ids, "segments": np.zeros_like(ids), "mask": mask.astype(np.int32), "positions": positions}
        return unpadded(session.run(None, inputs)[0], texts)

    return Engine.of(f"ONNX Runtime {onnxruntime.__version__}" + (", dynamic quantisation" if int8 else ""), encode)
