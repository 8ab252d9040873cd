"""The benchmark of the encoder against inference engines, on a tiny model."""

import sys
from functools import partial

import pytest
import torch
from options import Options
from peers import ctranslate2_peer, encoders, onnx_peer
from peers.engine import Engine
from peers.mwptoolkit import PeerMissingError

from esib_fast.bench import comparison
from esib_fast.encoder import Encoder

TINY = Options(torch.device("cpu"), synthetic=True, tiny=True)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(comparison, "peak_flops", lambda *_: 1e11)
    monkeypatch.setattr(encoders, "_TURNS", 1)
    monkeypatch.setattr(encoders, "_BATCH", 2)


@pytest.mark.parametrize("int8", [False, True])
def test_all_engines_agree_and_the_ratios_are_against_the_fastest(int8):
    if missing := [name for key in encoders.PEERS for name in encoders.missing_packages(key)]:
        pytest.skip(f"needs `pip install {' '.join(missing)}`")
    figures = encoders.compare_encoders(TINY, int8)
    assert (figures["agreement"], figures["missing"]) == (1, [])
    for key in "ours", *encoders.PEERS:
        assert 1e-4 < figures[f"{key}_error"] < 0.05 if int8 else figures[f"{key}_error"] < 1e-5
    for job in "", "single_":
        fastest = min(figures[f"{job}{key}_s"] for key in encoders.PEERS)
        assert figures[f"{job}ratio"] == fastest / figures[f"{job}ours_s"]
    assert sys.modules["openvino_telemetry"] is None


def test_ctranslate2_leaves_torch_its_threads(request):
    if encoders.missing_packages("ctranslate2") or sys.platform != "linux":
        pytest.skip("needs Linux and `pip install ctranslate2`")
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    sizes = {"vocab_size": 9, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    ctranslate2_peer.engine(Encoder.from_config({"model_type": "bert", **sizes}).model, 0, False, [])
    assert torch.get_num_threads() == 2


def test_an_engine_with_other_states_is_not_timed(monkeypatch):
    def wrong(model, *_):
        return Engine.of("wrong", lambda texts: [torch.ones(len(one), model.config.hidden_size) for one in texts])

    monkeypatch.setattr(encoders, "find_spec", lambda name: name.startswith("onnx") or None)
    monkeypatch.setattr(onnx_peer, "engine", wrong)
    with pytest.raises(comparison.DisagreementError, match="wrong"):
        encoders.compare_encoders(TINY, int8=True)


def test_without_any_engine_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(encoders, "find_spec", lambda _: None)
    with pytest.raises(PeerMissingError, match="pip install onnx onnxruntime openvino ctranslate2"):
        encoders.compare_encoders(TINY, int8=False)
