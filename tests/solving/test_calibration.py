from dataclasses import astuple

import numpy as np
import pytest

from esib_fast.solving.calibration import Curve, calibration_error


def test_the_error_weighs_each_bin_by_its_size():
    # |1/2 - 0.95| in the last bin, which includes 1, and |1/3 - 0.25| in the third.
    assert calibration_error([1.0, 0.9, 0.2, 0.26, 0.29], [True, False, True, False, False]) == 0.23
    assert calibration_error([], []) is None


@pytest.mark.parametrize("truth", [Curve(0.4, -1), Curve(2, 2, 0.5)])
def test_a_fit_finds_the_curve_that_drew_the_verdicts(truth):
    rng = np.random.default_rng(0)
    probabilities = 1 / (1 + np.exp(rng.normal(0, 4, 10_000)))
    evidence = list(zip(probabilities, rng.integers(2, 12, 10_000), strict=True))
    right = [rng.random() < truth(*one) for one in evidence]
    curve = Curve.fit(evidence, right)
    assert astuple(curve) == pytest.approx(astuple(truth), rel=0.25, abs=0.03)
    assert calibration_error([curve(*one) for one in evidence], right) < 0.02
    assert calibration_error(probabilities, right) > 0.1


def test_a_model_that_was_always_right_still_doubts_an_unlikely_answer():
    curve = Curve.fit([(0.99, 3), (0.999, 4), (1.0, 3)] * 30, [True] * 90)
    assert curve(0.0, 3) < curve(0.01, 3) < 0.5 < 0.99 < curve(0.99, 3) < curve(1.0, 3) < 1
