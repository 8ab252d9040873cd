import numpy as np
import pytest

from esib_fast.inference.calibration import Curve, calibration_error


def test_the_error_weighs_each_bin_by_its_size():
    # |1/2 - 0.95| in the last bin, which includes 1, and |1/3 - 0.25| in the third.
    assert calibration_error([1.0, 0.9, 0.2, 0.26, 0.29], [True, False, True, False, False]) == 0.23
    assert calibration_error([], []) is None


@pytest.mark.parametrize("truth", [Curve(0.4, -1), Curve(2, 6)])
def test_a_fit_finds_the_curve_that_drew_the_verdicts(truth):
    rng = np.random.default_rng(0)
    probabilities = 1 / (1 + np.exp(rng.normal(0, 4, 10_000)))
    right = [rng.random() < truth(one) for one in probabilities]
    curve = Curve.fit(probabilities, right)
    assert (curve.slope, curve.intercept) == pytest.approx((truth.slope, truth.intercept), rel=0.1)
    assert calibration_error([*map(curve, probabilities)], right) < 0.02 < 0.1 < calibration_error(probabilities, right)


def test_a_model_that_was_always_right_still_doubts_an_unlikely_answer():
    curve = Curve.fit([0.99, 0.999, 1.0] * 30, [True] * 90)
    assert curve(0.0) < curve(0.01) < 0.5 < 0.99 < curve(0.99) < curve(1.0) < 1
