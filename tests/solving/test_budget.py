"""Long inputs are cut into batches that keep to the memory budget, and give the same results."""

import pytest
import torch
from small_models import PROBLEMS, SYSTEMS, predict, small_ept, small_model

from esib_fast import InputError
from esib_fast.bench.meters import Usage


def longest_search(method):
    """A model that never wants to stop, so that its search fills the length limit."""
    if method == "esib":
        model, problems = small_model(hidden_size=64, max_length=21), PROBLEMS
        model.networks["cn"].decoder.operator_bias.data += 20
    else:
        model, problems = small_ept(hidden_size=64, max_length=12, decoders=1), SYSTEMS * 2
        model.decoders[0].operator_head.bias.data[1] -= 20
    return model.eval(), problems


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_a_search_keeps_to_the_budget(monkeypatch, method):
    model, problems = longest_search(method)
    with Usage() as whole:
        expected = predict(model, problems, beam_size=8)
    monkeypatch.setenv("ESIB_FAST_BATCH_MB", "3")
    with Usage() as cut:
        found = predict(model, problems, beam_size=8)
    assert cut.peak_bytes < 3e6 < whole.peak_bytes
    torch.testing.assert_close([one.score for one in found], [one.score for one in expected], atol=1e-3, rtol=1e-5)


def test_a_problem_over_budget_is_still_solved(monkeypatch):
    monkeypatch.setenv("ESIB_FAST_BATCH_MB", "1")
    model = small_model().eval()
    assert model.search_bytes(20, 100) > 1e6
    assert all(one.equations for one in predict(model, PROBLEMS[:2], beam_size=100))


@pytest.mark.parametrize("setting", ["0", "-5", "1GB"])
def test_a_bad_budget_is_refused(monkeypatch, setting):
    monkeypatch.setenv("ESIB_FAST_BATCH_MB", setting)
    model = small_model().eval()
    with pytest.raises(InputError, match="ESIB_FAST_BATCH_MB must be a whole number"):
        predict(model, PROBLEMS[:1])
