"""The encoder alone against ONNX Runtime, from token ids to states."""

import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from options import Options

from esib_fast import Solver
from esib_fast.bench.agreement import same_numbers
from esib_fast.bench.comparison import Comparison, Figures, Implementation, measure
from esib_fast.bench.networks import first_network
from esib_fast.data import load_dataset
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.encoder import Encoder, PackedTokens
from esib_fast.esib.model import Esib
from esib_fast.recipes import load_recipe
from peers import onnx_peer

_CPU = torch.device("cpu")
_BATCH, _TEXTS, _SINGLE_TEXTS = 32, 128, 32

Texts = Sequence[list[int]]


def _ours(encoder: Encoder) -> Callable[[Texts], Sequence[torch.Tensor]]:
    @torch.inference_mode()
    def encode(texts: Texts) -> Sequence[torch.Tensor]:
        return encoder(PackedTokens.build(texts, _CPU)).split([len(text) for text in texts])

    return encode


def _theirs(session: Any, encoder: Encoder) -> Callable[[Texts], Sequence[torch.Tensor]]:
    def encode(texts: Texts) -> Sequence[torch.Tensor]:
        lengths = np.array([len(text) for text in texts])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int32)
        ids[mask] = np.concatenate(texts)
        positions = (mask.cumsum(1) - 1 + encoder.first_position).astype(np.int32)
        inputs = {"ids": ids, "segments": np.zeros_like(ids), "mask": mask.astype(np.int32), "positions": positions}
        (states,) = session.run(None, inputs)
        return [torch.from_numpy(own[:length]) for own, length in zip(states, lengths, strict=True)]

    return encode


def _batched(name: str, encode: Callable[[Texts], Sequence[torch.Tensor]], size: int) -> Implementation:
    def run(texts: Texts) -> list[torch.Tensor]:
        return [states for start in range(0, len(texts), size) for states in encode(texts[start : start + size])]

    return Implementation(name, lambda texts: lambda: run(texts), 5)


def _error(found: Sequence[torch.Tensor], exact: Sequence[torch.Tensor]) -> float:
    return ((torch.cat(list(found)) - torch.cat(list(exact))).norm() / torch.cat(list(exact)).norm()).item()


def _close_states(ours: Sequence[torch.Tensor], theirs: Sequence[torch.Tensor]) -> Figures:
    """Two roundings differ, but each text's states must still be recognisably the same."""
    different = sum(not _error([other], [own]) < 0.5 for own, other in zip(ours, theirs, strict=True))
    return {"agreement": 1 - different / len(ours), "different": different}


def compare_encoders(options: Options, int8: bool) -> Figures:
    """In batches of 32 texts of like length, and under "single_" one text at a time. Always on the CPU."""
    is_small = options.synthetic or options.tiny
    problems = synthetic_problems(_TEXTS) if is_small else load_dataset("mawps-fold0").test[:_TEXTS]
    small = {"encoder": "scratch", "quantity_words": True} if is_small else {}
    recipe = load_recipe("esib-mawps", {"mutual_learning": False, **small})
    model = Esib.build(recipe, problems).eval()
    with tempfile.TemporaryDirectory() as folder:  # Ours is the encoder as a solver loads it.
        Solver(model).save_pretrained(folder)
        loaded = Solver.from_pretrained(folder, _CPU, int8=int8).model
    exact, own = (first_network(one).encoder for one in (model, loaded))
    texts = sorted((text.ids for text in model.tokenizer.encode(problems[: 8 if options.tiny else None])), key=len)
    name, session = onnx_peer.session(exact.model, int8)
    ours, theirs = _ours(own), _theirs(session, exact)

    def in_batches(cases: Texts, size: int) -> Figures:
        both = _batched("esib_fast", ours, size), {"baseline": _batched(name, theirs, size)}
        return measure(Comparison(cases, len(cases), *both, _close_states if int8 else same_numbers), _CPU)

    sample = texts[:: max(1, len(texts) // _SINGLE_TEXTS)]
    figures, single = in_batches(texts, _BATCH), in_batches(sample, 1)
    figures |= {f"single_{key}": single[key] for key in ("problems", "ours_s", "baseline_s", "ratio")}
    if int8:
        expected = _ours(exact)(sample)
        figures |= {"ours_error": _error(ours(sample), expected), "baseline_error": _error(theirs(sample), expected)}
    return figures | {"encoder": recipe.encoder}
