from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import astuple

from esib_fast.evaluation.calibration import calibration_error, fit_curve
from esib_fast.prediction.calibration import Curve


def answer(probability, label_length=3):
    return SimpleNamespace(probability=probability, label_length=label_length, signs={})


def test_the_error_weighs_each_bin_by_its_size():
    # |1/2 - 0.95| in the last bin, which includes 1, and |1/3 - 0.25| in the third.
    assert calibration_error([1.0, 0.9, 0.2, 0.26, 0.29], [True, False, True, False, False]) == 0.23
    assert calibration_error([], []) is None


@pytest.mark.parametrize("truth", [Curve(0.4, -1), Curve(2, 2, 0.5)])
def test_a_fit_finds_the_curve_that_drew_the_verdicts(truth):
    rng = np.random.default_rng(0)
    probabilities = 1 / (1 + np.exp(rng.normal(0, 4, 10_000)))
    answers = list(map(answer, probabilities, rng.integers(2, 12, 10_000)))
    right = [rng.random() < truth.confidence(one) for one in answers]
    curve = fit_curve(answers, right)
    assert astuple(curve)[:3] == pytest.approx(astuple(truth)[:3], rel=0.25, abs=0.03)
    assert calibration_error([curve.confidence(one) for one in answers], right) < 0.02
    assert calibration_error(probabilities, right) > 0.1


def test_a_model_that_was_always_right_still_doubts_an_unlikely_answer():
    curve = fit_curve([answer(0.99), answer(0.999, 4), answer(1.0)] * 30, [True] * 90)
    impossible, unlikely, likely, certain = (curve.confidence(answer(one)) for one in (0.0, 0.01, 0.99, 1.0))
    assert impossible < unlikely < 0.5 < 0.99 < likely < certain < 1
