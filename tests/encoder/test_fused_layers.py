"""Inference on the CPU, where a layer is one operator, against the stock model and against the separate operators."""

from types import SimpleNamespace

import pytest
import torch
from small_models import stock_copy
from torch import nn
from torch.testing import assert_close

from esib_fast.encoder import Encoder, PackedTokens
from esib_fast.ops import encoder_layer, matmul
from esib_fast.ops.int8 import Int8Linear, quantize
from esib_fast.runtime import deadline, devices
from esib_fast.runtime.extension import native

pytestmark = pytest.mark.skipif(not (devices.NATIVE and native.THREADED), reason="needs the kernels, with OpenMP")

SIZES = {"vocab_size": 50, "hidden_size": 138, "num_attention_heads": 3, "intermediate_size": 430}
TEXTS = [[(7 * i + length) % 45 + 5 for i in range(length)] for length in (6, 1, 70, 33, 64, 49)]
TOKENS = PackedTokens.build(TEXTS, torch.device("cpu"))


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """The arguments of each call of the operator."""
    made, operator = [], encoder_layer._operator
    monkeypatch.setattr(matmul, "NATIVE", True)
    monkeypatch.setattr(encoder_layer, "_operator", lambda *arguments: (made.append(arguments), operator(*arguments)))
    return made


@pytest.fixture(params=native.supported_cpu_kernels())
def width(request):
    before = native.cpu_kernels()
    native.use_cpu_kernels(request.param)
    yield
    native.use_cpu_kernels(before)


def small_encoder(model_type="bert", **settings):
    torch.manual_seed(0)
    config = {"model_type": model_type, "num_hidden_layers": 2, "initializer_range": 0.1, "layer_norm_eps": 0.01}
    encoder = Encoder.from_config(config | SIZES | settings)
    for vector in (one for one in encoder.parameters() if one.dim() == 1):
        vector.data += 0.3 * torch.randn_like(vector)
    return encoder


@torch.no_grad()
def fused(encoder, tokens=TOKENS):
    return encoder(tokens)


def separate(encoder):
    return encoder(TOKENS).detach()


@pytest.mark.parametrize("model_type", ["bert", "albert"])
def test_the_states_equal_the_stock_models(width, calls, monkeypatch, model_type):
    encoder = small_encoder(model_type, num_hidden_layers=3)
    monkeypatch.setattr(encoder_layer, "_TOKENS_A_CALL", 2 * len(TOKENS.ids))
    stock = stock_copy(encoder).double()
    expected = torch.cat([stock(input_ids=torch.tensor([text])).last_hidden_state[0] for text in TEXTS])
    calls.clear()
    assert_close(fused(encoder).double(), expected, atol=2e-5, rtol=0)
    assert len(calls) == 2


@pytest.mark.parametrize("model_type", ["bert", "albert", "mpnet"])
def test_int8_states_are_near_those_of_float32_and_of_the_separate_operators(width, calls, model_type):
    encoder = small_encoder(model_type)
    exact = fused(encoder)
    quantize(encoder)
    assert not any(isinstance(module, nn.Linear) for module in encoder.modules())
    calls.clear()
    states = fused(encoder)
    assert len(calls) == (model_type != "mpnet")
    assert 0 < (states - exact).norm() < 0.04 * exact.norm()
    assert (states - separate(encoder)).norm() < (states - exact).norm() / 2  # A near tie may round the other way.


def test_int8_maps_of_one_input_may_have_different_centres():
    encoder = small_encoder()
    exact, attention = fused(encoder), encoder.model.encoder.layer[0].attention.self
    value = Int8Linear(*attention.value.parameters(), torch.randn(138))
    quantize(encoder)
    attention.value = value
    assert (fused(encoder) - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("texts", [TEXTS, 6 * TEXTS, [TEXTS[2] * 6, [5]]], ids=["few", "even", "uneven"])
def test_the_states_depend_on_neither_the_threads_nor_the_batch(int8, texts):
    encoder, before, cpu = small_encoder(), torch.get_num_threads(), torch.device("cpu")
    if int8:
        quantize(encoder)
    alone = torch.cat([fused(encoder, PackedTokens.build([text], cpu)) for text in texts])
    try:
        for threads in 1, 2, 3:
            torch.set_num_threads(threads)
            assert torch.equal(fused(encoder, PackedTokens.build(texts, cpu)), alone)
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)


def test_it_follows_an_update_that_leaves_no_trace_in_the_weights_version():
    encoder = small_encoder()
    before = fused(encoder)
    encoder(TOKENS)[:, 0].sum().backward()
    torch.optim.AdamW(encoder.parameters(), 0.01, fused=True).step()
    assert_close(fused(encoder), separate(encoder), atol=1e-4, rtol=0)
    assert (fused(encoder) - before).abs().max() > 0.1


class Doubling(matmul.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.mark.parametrize(
    "change",
    [
        lambda part: part.dense.register_forward_hook(lambda _, inputs, out: 2 * out),
        lambda part: part.intermediate_act_fn.register_forward_pre_hook(lambda _, inputs: 2 * inputs[0]),
        lambda part: setattr(part.dense, "__class__", Doubling),
        lambda part: setattr(part.dense, "forward", lambda x: 2 * nn.Linear.forward(part.dense, x)),
        lambda part: setattr(part.dense, "bias", None),
        lambda part: setattr(part.dense.weight, "data", part.dense.weight.T.contiguous().T),
        lambda part: setattr(part, "intermediate_act_fn", nn.ReLU()),
    ],
)
def test_a_layer_that_has_been_changed_runs_its_own_modules(calls, change):
    encoder = small_encoder()
    change(encoder.model.encoder.layer[0].intermediate)
    calls.clear()
    assert_close(fused(encoder), separate(encoder), atol=2e-5, rtol=0)
    assert not calls


def test_a_time_limit_is_overrun_by_at_most_one_layer(calls, monkeypatch):
    """By a clock on which a layer takes a second."""
    encoder = small_encoder(num_hidden_layers=4)
    calls.clear()
    clock = SimpleNamespace(monotonic=lambda: sum(len(arguments[9]) for arguments in calls))
    monkeypatch.setattr(deadline, "time", clock)
    with pytest.raises(TimeoutError), deadline.within(1.5):
        fused(encoder)
    assert clock.monotonic() == 2


def test_a_model_that_reads_a_rounded_layers_weight_fails_and_gives_no_wrong_states():
    from transformers import T5Config, T5EncoderModel

    model = T5EncoderModel(T5Config(vocab_size=9, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2))
    quantize(model)
    with pytest.raises(AttributeError, match="weight"):  # It would cast its states to bytes.
        model(torch.tensor([[1, 2]]))


def test_training_keeps_its_dropout_in_a_pass_without_gradient():
    encoder = small_encoder().train()
    encoder.model.embeddings.eval()
    assert not torch.equal(fused(encoder), fused(encoder))


@pytest.mark.parametrize("int8", [False, True])
def test_the_operator_passes_opcheck_and_checks_each_tensor(calls, int8):
    encoder, operator = small_encoder(num_hidden_layers=1), torch.ops.esib_fast.encoder_layer.default
    if int8:
        quantize(encoder)
    fused(encoder)
    flat, layout = torch.utils._pytree.tree_flatten(calls[-1])
    flat = [x.detach().nan_to_num() if isinstance(x, torch.Tensor) else x for x in flat]
    assert set(torch.library.opcheck(operator, layout.unflatten(flat)).values()) == {"SUCCESS"}
    for i, x in enumerate(flat):
        for spoiled in (x.double(), x[1:], x[..., : x.shape[-1] // 2]) if isinstance(x, torch.Tensor) else ():
            with pytest.raises((TypeError, ValueError), match=r"^encoder_layer: "):
                operator(*layout.unflatten([*flat[:i], spoiled, *flat[i + 1 :]]))
