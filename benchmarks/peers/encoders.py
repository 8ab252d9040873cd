"""The encoder alone against ONNX Runtime, OpenVINO and CTranslate2, from token ids to states."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec

import torch
from options import Options

from esib_fast import Solver
from esib_fast.bench.agreement import same_numbers
from esib_fast.bench.comparison import Comparison, Figures, Implementation, check_and_time, measure
from esib_fast.bench.meters import machine
from esib_fast.bench.networks import first_network
from esib_fast.data import load_dataset
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.encoder import Encoder, PackedTokens
from esib_fast.esib.model import Esib
from esib_fast.recipes import load_recipe
from peers import ctranslate2_peer, onnx_peer, openvino_peer
from peers.engine import Engine, Texts
from peers.mwptoolkit import PeerMissingError

_log = logging.getLogger(__name__)

_CPU = torch.device("cpu")
_BATCH, _TEXTS, _SINGLE_TEXTS, _CALIBRATION_TEXTS, _TURNS = 32, 128, 32, 16, 5

PEERS = {"onnxruntime": onnx_peer, "openvino": openvino_peer, "ctranslate2": ctranslate2_peer}
"""Each one's `engine` takes a Hugging Face model, its first position, whether to use int8, and calibration texts."""


def missing_packages(key: str) -> list[str]:
    return [name for name in PEERS[key].PACKAGES if find_spec(name) is None]


def _installed() -> list[str]:
    missing = [name for key in PEERS for name in missing_packages(key)]
    if not (keys := [key for key in PEERS if not missing_packages(key)]):
        raise PeerMissingError(f"this benchmark needs `pip install {' '.join(missing)}`")
    if missing:
        _log.warning("The ratios may be too high: some engines need `pip install %s`.", " ".join(missing))
    return keys


def _ours(encoder: Encoder) -> Engine:
    @torch.inference_mode()
    def encode(texts: Texts) -> Sequence[torch.Tensor]:
        return encoder(PackedTokens.build(texts, _CPU)).split([len(text) for text in texts])

    return Engine.of("esib_fast", encode)


def _in_batches(engine: Engine) -> Implementation:
    def prepare(texts: Texts) -> Callable[[], list[torch.Tensor]]:
        return lambda: engine.encode([texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)])

    return Implementation(engine.name, prepare, _TURNS)


def _singly(engine: Engine) -> Implementation:
    return Implementation(engine.name, lambda texts: lambda: list(map(engine.encode_one, texts)), _TURNS)


def _error(found: Sequence[torch.Tensor], exact: Sequence[torch.Tensor]) -> float:
    return ((torch.cat(list(found)) - torch.cat(list(exact))).norm() / torch.cat(list(exact)).norm()).item()


def _close_states(ours: Sequence[torch.Tensor], theirs: Sequence[torch.Tensor]) -> Figures:
    """Two roundings differ, but each text's states must still be recognisably the same."""
    different = sum(not _error([other], [own]) < 0.5 for own, other in zip(ours, theirs, strict=True))
    return {"agreement": 1 - different / len(ours), "different": different}


def _against_fastest(figures: Figures, keys: Sequence[str]) -> Figures:
    fastest = min(keys, key=lambda key: figures[f"{key}_s"])
    seconds, agreement = figures[f"{fastest}_s"], min(figures[f"{key}_agreement"] for key in keys)
    ratio = seconds / figures["ours_s"]
    return {"ratio": ratio, "baseline": figures[fastest], "baseline_s": seconds, "agreement": agreement} | figures


def compare_encoders(options: Options, int8: bool) -> Figures:
    """In batches of 32 texts of like length, and under "single_" one text at a time. Always on the CPU.

    Each ratio is against the engine that is fastest at that job. An error is that of the states, relative to those of
    transformers in float32.
    """
    keys, is_small = _installed(), options.synthetic or options.tiny
    count = _TEXTS + _CALIBRATION_TEXTS
    problems = synthetic_problems(count) if is_small else load_dataset("mawps-fold0").test[:count]
    small = {"encoder": "scratch", "quantity_words": True} if is_small else {}
    recipe = load_recipe("esib-mawps", {"mutual_learning": False, **small})
    model = Esib.build(recipe, problems).eval()
    with tempfile.TemporaryDirectory() as folder:  # Ours is the encoder as a solver loads it.
        Solver(model).save_pretrained(folder)
        ours = _ours(first_network(Solver.from_pretrained(folder, _CPU, int8=int8).model).encoder)
    ids, exact = [text.ids for text in model.tokenizer.encode(problems)], first_network(model).encoder
    texts = sorted(ids[: 8 if options.tiny else _TEXTS], key=len)
    peers = {key: PEERS[key].engine(exact.model, exact.first_position, int8, ids[_TEXTS:]) for key in keys}

    def comparison(cases: Texts, way: Callable[[Engine], Implementation]) -> Comparison:
        baselines = {key: way(engine) for key, engine in peers.items()}
        return Comparison(cases, len(cases), way(ours), baselines, _close_states if int8 else same_numbers)

    sample = texts[:: max(1, len(texts) // _SINGLE_TEXTS)]
    timed = check_and_time if int8 else measure  # The peak that `measure` compares with is float32's.
    figures = _against_fastest(timed(comparison(texts, _in_batches), _CPU), keys) | machine(_CPU)
    single = _against_fastest(check_and_time(comparison(sample, _singly), _CPU), keys)
    shown = "ratio", "baseline", "problems", *(f"{key}_s" for key in ("ours", "baseline", *keys))
    with torch.no_grad():
        expected = [exact.model(input_ids=torch.tensor([text])).last_hidden_state[0] for text in sample]
    errors = {key: _error(engine.encode([sample]), expected) for key, engine in ({"ours": ours} | peers).items()}
    errors["baseline"] = next(errors[key] for key in keys if figures[key] == figures["baseline"])
    figures |= {f"single_{key}": single[key] for key in shown} | {f"{key}_error": errors[key] for key in errors}
    return figures | {"missing": [key for key in PEERS if key not in keys], "encoder": recipe.encoder}
