"""`PointerDecoder` as a user calls it, against the literal reference."""

import copy
import io
import pickle

import pytest
import torch
from pointer_cases import CONSTANTS, OPERATORS, make_decoder, make_targets
from torch.nn.functional import cross_entropy
from torch.nn.utils.parametrizations import weight_norm
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from esib_fast import PointerDecoder
from esib_fast.reference.pointer import Pointer

VARIABLE, EQUALS, PLUS = PointerDecoder.VARIABLE, PointerDecoder.EQUALS, PointerDecoder.FIRST_OPERATOR
# Padding on the right, on the left and in between, a problem without numbers, and a column that nobody uses.
TOKEN_MASK = [[1, 1, 1, 1, 0, 0], [0, 0, 0, 1, 1, 0], [1, 0, 1, 1, 0, 0], [0, 1, 0, 0, 0, 0]]
NUMBER_MASK = [[1, 1, 0, 0], [0, 1, 1, 0], [1, 0, 1, 0], [0, 0, 0, 0]]
COLUMNS = [[column for column, real in enumerate(row) if real] for row in NUMBER_MASK]
OWN_TARGETS = make_targets([5, 1, 7, 3], list(map(len, COLUMNS)))


def operands_of(b, steps):
    """What a user calls each of the reference's operands."""
    return [*range(CONSTANTS), *(CONSTANTS + column for column in COLUMNS[b]), *(-1 - j for j in range(steps))]


def as_written(b, steps):
    names = operands_of(b, len(steps))
    return [(f, 0, 0) if f == VARIABLE else (f, names[first], names[second]) for f, first, second in steps]


TARGETS = [as_written(b, steps) for b, steps in enumerate(OWN_TARGETS)]


def make_inputs(device="cpu", dtype=torch.float32):
    """The padding holds NaN."""
    generator, inputs = torch.Generator().manual_seed(0), []
    for mask in torch.tensor(TOKEN_MASK).bool(), torch.tensor(NUMBER_MASK).bool():
        states = torch.randn(*mask.shape, 12, generator=generator).masked_fill(~mask[..., None], torch.nan)
        inputs += [states.to(device, dtype).requires_grad_(), mask]
    return inputs


def references(decoder, tokens, token_mask, numbers, number_mask):
    weights = {name: parameter.cpu().double() for name, parameter in decoder.named_parameters()}
    rows = zip(tokens.cpu().double(), token_mask, numbers.cpu().double(), number_mask, strict=True)
    return [Pointer(weights, decoder.heads, decoder.depth, text[real], slots[own]) for text, real, slots, own in rows]


def gradients(loss, decoder, inputs):
    return torch.autograd.grad(loss.sum(), [inputs[0], inputs[2], *decoder.parameters()])


def results(decoder, inputs):
    """The output, every gradient, and the search's."""
    output = decoder(*inputs, TARGETS)
    return vars(output), gradients(output.loss, decoder, inputs), decoder.beam_search(*inputs, 3, 2, 4)


def assert_same_results(found, expected):
    assert_close(found[:2], expected[:2], atol=0, rtol=0, check_dtype=False)
    assert found[2] == expected[2]


def test_logits_and_states_equal_the_reference(torch_device):
    decoder, inputs = make_decoder(device=torch_device), make_inputs(torch_device)
    output = decoder(*inputs, TARGETS)
    states, logits = torch.zeros(4, 8, 12).double(), torch.zeros(4, 8, OPERATORS).double()
    operand_logits = torch.zeros(4, 8, 2, CONSTANTS + 4 + 7).double()
    for b, (reference, target) in enumerate(zip(references(decoder, *inputs), OWN_TARGETS, strict=True)):
        states[b, : len(target) + 1] = reference.states(target)
        for i in range(len(target) + 1):
            logits[b, i], *pair = reference.allowed_logits(target[:i])
            operand_logits[b, i] = -torch.inf
            operand_logits[b, i][:, operands_of(b, i)] = torch.stack(pair)
    found = [one.cpu().double() for one in (output.states, output.logits, output.operand_logits)]
    assert_close(found, [states, logits, operand_logits], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("reduction", "smoothing"), [("mean", 0), ("sum", 0.2), ("none", 0.1)])
def test_the_loss_and_every_gradient_equal_torchs_on_the_reference(torch_device, reduction, smoothing):
    decoder, inputs = make_decoder(device=torch_device), make_inputs(torch_device)
    losses = [
        torch.stack([cross_entropy(logits, torch.tensor(gold), label_smoothing=smoothing) for logits, gold in choices])
        for choices in map(Pointer.choices, references(decoder, *inputs), OWN_TARGETS, [True] * 4)
    ]
    by_problem = torch.stack([own.sum() for own in losses])
    expected = {"mean": torch.cat(losses).mean(), "sum": by_problem.sum(), "none": by_problem}[reduction]
    loss = decoder(*inputs, TARGETS, reduction, smoothing).loss
    assert_close(loss.cpu(), expected.float(), atol=1e-4, rtol=1e-5)
    assert_close(gradients(loss, decoder, inputs), gradients(expected, decoder, inputs), atol=2e-4, rtol=1e-3)


def test_a_loss_of_ones_own_on_the_logits_has_the_same_gradients():
    decoder, inputs = make_decoder(), make_inputs()
    output = decoder(*inputs, TARGETS, "sum")
    operators, operands, total = output.logits.log_softmax(2), output.operand_logits.log_softmax(3), 0
    for b, steps in enumerate(TARGETS):
        for i, (f, first, second) in enumerate([*steps, (decoder.END, 0, 0)]):
            total -= operators[b, i, f] + (f >= EQUALS and operands[b, i, 0, first] + operands[b, i, 1, second])
    expected = gradients(decoder(*inputs, TARGETS, "sum").loss, decoder, inputs)
    assert_close(gradients(total, decoder, inputs), expected, atol=1e-4, rtol=1e-4)


def test_the_search_equals_the_reference_and_a_score_is_minus_the_loss(torch_device):
    decoder, inputs = make_decoder(device=torch_device, seed=1, dropout=0.5).train(), make_inputs(torch_device)
    found = decoder.beam_search(*inputs, beam_size=3, n_best=3, max_length=5)
    for b, reference in enumerate(references(decoder, *inputs)):
        expected = reference.beam_search(3, 6)
        assert [one.steps for one in found[b]] == [as_written(b, steps) for steps, _ in expected]
        assert [one.score for one in found[b]] == pytest.approx([score for _, score in expected], abs=1e-4)
    assert min(operand for own in found for one in own for step in one.steps for operand in step) < 0
    losses = decoder.eval()(*inputs, [own[1].steps for own in found], "none").loss
    assert (-losses).tolist() == pytest.approx([own[1].score for own in found], abs=1e-4)


@pytest.mark.parametrize("padding", [0, -1, -100])
def test_targets_may_be_tensors(padding):
    decoder, inputs, rows = make_decoder(), make_inputs(), [torch.tensor(steps) for steps in TARGETS]
    padded = torch.nn.functional.pad(pad_sequence(rows, True, padding), (0, 0, 0, 2), value=padding)
    for targets in padded, padded.to(torch.int8), rows, [row.numpy() for row in rows]:
        assert_close(vars(decoder(*inputs, targets)), vars(decoder(*inputs, TARGETS)), atol=0, rtol=0)


def test_a_target_suits_any_batch():
    decoder, (tokens, token_mask, numbers, number_mask) = make_decoder(), make_inputs()
    together = decoder(tokens, token_mask.long(), numbers, number_mask.long(), TARGETS, "none").loss
    first = decoder(tokens[:1, :4], token_mask[:1, :4], numbers[:1, :2], number_mask[:1, :2], TARGETS[:1], "none").loss
    last = decoder(tokens[3:], token_mask[3:], numbers[3:, :0], number_mask[3:, :0], TARGETS[3:], "none").loss
    assert_close(torch.cat([first, last]), together[[0, 3]])


def test_without_constants_a_problem_without_numbers_has_a_loss_and_no_hypothesis():
    decoder, inputs = make_decoder(constants=0), make_inputs()
    loss = decoder(*inputs, [[(VARIABLE, 0, 0), (EQUALS, -1, -1)]] * 4, label_smoothing=0.1).loss
    assert all(one.isfinite().all() for one in gradients(loss, decoder, inputs))
    found, others = (decoder.beam_search(*(one[:count] for one in inputs), max_length=4) for count in (4, 3))
    assert [[one.steps for one in own] for own in found] == [*([best.steps] for (best,) in others), []]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_an_empty_batch_has_no_loss_and_gradients_of_zero(reduction):
    decoder, inputs = make_decoder(), [one[:0] for one in make_inputs()]
    output = decoder(*inputs, [], reduction)
    assert output.loss.tolist() == ([] if reduction == "none" else 0)
    shapes = output.logits.shape, output.operand_logits.shape, output.states.shape
    assert shapes == ((0, 1, OPERATORS), (0, 1, 2, CONSTANTS + 4), (0, 1, 12))
    assert not any(one.any() for one in gradients(output.loss, decoder, inputs))
    assert decoder.beam_search(*inputs) == []


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("autocast", [False, True])
def test_sixteen_bits_come_close(torch_device, dtype, autocast):
    decoder, inputs = make_decoder(device=torch_device), make_inputs(torch_device)
    exact, exact_gradients, _ = results(decoder, inputs)
    with torch.autocast(torch_device.type, dtype, enabled=autocast):
        output, found, hypotheses = results(decoder if autocast else decoder.to(dtype), inputs)
        losses = decoder(*inputs, [own[0].steps for own in hypotheses], "none").loss
    assert [one.dtype for one in output.values()] == [torch.float32] * 3 + [dtype]
    assert output["loss"].item() == pytest.approx(exact["loss"].item(), rel=0.02)
    own, other = (torch.cat([one.float().flatten() for one in each]) for each in (found, exact_gradients))
    assert 0 < (own - other).norm() < 0.1 * other.norm()
    assert (-losses).tolist() == pytest.approx([own[0].score for own in hypotheses], abs=0.3)


def test_float64_is_computed_in_float32():
    found = results(make_decoder().double(), make_inputs(dtype=torch.float64))
    assert_same_results(found, results(make_decoder(), make_inputs()))
    assert {one.dtype for one in found[1]} == {torch.float64}


def test_weights_that_change_inside_autocast_are_seen():
    decoder, inputs = make_decoder(), make_inputs()
    with torch.autocast("cpu", torch.bfloat16):
        decoder(*inputs, TARGETS).loss.backward()
        torch.optim.AdamW(decoder.parameters(), 0.1, fused=True).step()
        found = results(decoder, inputs)
    with torch.autocast("cpu", torch.bfloat16):
        assert_same_results(found, results(decoder, inputs))


def strided(x):
    return torch.stack([x, x], -1)[..., 0]


def transposed(x):
    return x.permute(*range(x.dim())[::-1]).contiguous().permute(*range(x.dim())[::-1]) if x.dim() else x


@pytest.mark.parametrize("layout", [strided, transposed])
@pytest.mark.parametrize("width", [12, 264])  # The wider takes the extension's matmuls.
def test_weights_and_inputs_may_have_any_layout(layout, width):
    decoder, inputs = make_decoder(width, depth=1), make_inputs()
    inputs[::2] = (one.detach().repeat(1, 1, width // 12).requires_grad_() for one in inputs[::2])
    expected = results(decoder, inputs)
    decoder.load_state_dict({name: layout(one) for name, one in decoder.state_dict().items()}, assign=True)
    assert not decoder.operators.is_contiguous()
    assert_same_results(results(decoder, [layout(one) for one in inputs]), expected)


def test_copies_give_the_same_results():
    decoder, inputs, loaded = make_decoder(), make_inputs(), make_decoder(seed=1)
    expected, file = results(decoder, inputs), io.BytesIO()
    torch.save(decoder.state_dict(), file)
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    for other in copy.deepcopy(decoder), pickle.loads(pickle.dumps(decoder)), loaded:
        assert_same_results(results(other, inputs), expected)


def test_a_parametrized_or_tied_weight_is_used():
    decoder, inputs = make_decoder(), make_inputs()
    decoder.second_key.load_state_dict(decoder.first_key.state_dict())
    expected = decoder(*inputs, TARGETS).loss
    decoder.second_key = decoder.first_key
    weight_norm(decoder.own.out)
    assert_close(decoder(*inputs, TARGETS).loss, expected)
    with torch.autocast("cpu", torch.bfloat16):
        assert results(decoder, inputs)[0]["loss"].item() == pytest.approx(expected.item(), rel=0.02)


def test_checkpointing_repeats_the_dropout_and_inference_mode_works():
    decoder, inputs, found = make_decoder(dropout=0.3), make_inputs(), []

    def loss(*inputs):
        return decoder(*inputs, TARGETS).loss

    for run in loss, lambda *inputs: checkpoint(loss, *inputs, use_reentrant=False):
        torch.manual_seed(0)
        found.append(gradients(run(*inputs), decoder, inputs))
    assert_close(*found)
    with torch.inference_mode():
        assert loss(*inputs) != loss(*inputs)
        decoder.eval()
        assert loss(*inputs) == loss(*inputs)


X = (VARIABLE, 0, 0)
BAD_TARGETS = [
    ([X, (0, -1, 3)], ValueError, r"targets\[2\]\[1\] has the operator 0, but they go from 2 to 5"),
    ([X, (OPERATORS, -1, 3)], ValueError, "has the operator 6"),
    ([(VARIABLE, 3, 0), (EQUALS, -1, 3)], ValueError, "is a VARIABLE, whose operands must be 0"),
    ([X, (EQUALS, -1, 4)], ValueError, "operand 4, but the problem has no slot 1"),
    ([X, (EQUALS, 10**30, 3)], ValueError, "has no slot"),
    ([X, (EQUALS, -2, 3)], ValueError, "operand -2, but step 1 does not come before it"),
    ([X, (EQUALS, -1, 3), (EQUALS, -2, 3)], ValueError, "step 1 is an equation"),
    ([X, (PLUS, -1, 3)], ValueError, r"targets\[2\] must end with an equation"),
    ([], ValueError, "must end with an equation"),
    ([X, (EQUALS, -1)], TypeError, r"targets\[2\] must be a list of steps of three integers"),
    ([X, (EQUALS, -1, 3.0)], TypeError, "three integers"),
    ([2, 3, 4], TypeError, "three integers"),
    (None, TypeError, "three integers"),
]


@pytest.mark.parametrize(("target", "error", "message"), BAD_TARGETS)
def test_a_bad_target_is_named(target, error, message):
    with pytest.raises(error, match=message):
        make_decoder()(*make_inputs(), [*TARGETS[:2], target, TARGETS[3]])


BAD_ARGUMENTS = [
    ({"tokens": torch.zeros(4, 12)}, ValueError, r"tokens must have shape \[B, S, d\]"),
    ({"tokens": torch.zeros(4, 6, 12).long()}, TypeError, "tokens must hold floats"),
    ({"tokens": torch.zeros(4, 6, 5), "numbers": torch.zeros(4, 4, 5)}, ValueError, "decoder's width 12, not 5"),
    ({"token_mask": torch.ones(4, 6)}, TypeError, "token_mask must hold booleans"),
    ({"token_mask": torch.tensor([[1], [0], [1], [1]]).expand(4, 6)}, ValueError, "problem 1 without tokens"),
    ({"number_mask": torch.ones(4, 3).bool()}, ValueError, r"number_mask must have shape \[B, N\], B = 4, N = 4"),
    ({"number_mask": NUMBER_MASK}, TypeError, "number_mask must be a tensor, not list"),
    ({"numbers": torch.zeros(4, 4, 12, device="meta")}, ValueError, "numbers is on meta, but tokens is on cpu"),
    ({"targets": TARGETS[:3]}, ValueError, "3 targets for 4 problems"),
    ({"targets": None}, TypeError, "targets must be a list or a tensor"),
    ({"targets": torch.zeros(4, 2, 3)}, TypeError, "targets must hold integers"),
    ({"targets": torch.zeros(4, 2).long()}, ValueError, r"targets must have shape \[B, T, 3\]"),
    ({"targets": torch.tensor([[X, (0, 0, 0), (EQUALS, -1, 0)]] * 4)}, ValueError, "has the operator 0"),
    ({"reduction": "max"}, ValueError, "reduction must be"),
    ({"label_smoothing": 1.5}, ValueError, "label_smoothing must be"),
    ({"max_length": 0}, ValueError, "max_length must be an integer from 1 to 1000, not 0"),
    ({"beam_size": 2, "n_best": 3}, ValueError, "n_best must be an integer from 1 to 2"),
    ({"max_length": 3, "tokens": torch.full((4, 6, 12), torch.nan)}, FloatingPointError, "problem 0"),
]


@pytest.mark.parametrize(("changes", "error", "message"), BAD_ARGUMENTS)
def test_a_bad_argument_is_named(changes, error, message):
    decoder = make_decoder()
    inputs = dict(zip(("tokens", "token_mask", "numbers", "number_mask"), make_inputs(), strict=True))
    call, more = (
        (decoder.beam_search, {}) if changes.keys() & {"max_length", "n_best"} else (decoder, {"targets": TARGETS})
    )
    with pytest.raises(error, match=message):
        call(**inputs | more | changes)


def test_the_decoder_must_be_where_its_inputs_are():
    with pytest.raises(ValueError, match="tokens is on cpu, but the decoder is on meta"):
        make_decoder(device="meta").beam_search(*make_inputs())


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"heads": 5}, "must divide"),
        ({"depth": 0}, "positive"),
        ({"constants": -1}, "at least 0"),
        ({"dropout": 1}, "below 1"),
    ],
)
def test_bad_sizes_are_refused(sizes, message):
    with pytest.raises(ValueError, match=message):
        PointerDecoder(**{"hidden_size": 12, "operators": 2, "constants": 1} | sizes)
