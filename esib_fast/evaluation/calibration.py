"""Fitting confidence to accuracy, and measuring how far apart they are."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import UNSET

from esib_fast.evaluation.outcomes import Outcome, answered
from esib_fast.prediction import Candidate
from esib_fast.prediction.calibration import Calibration, Curve, logit
from esib_fast.prediction.decoding import Decoding

FEWEST_PROBLEMS = 20
"""A curve through fewer would only look like a calibration."""

_BINS = 10
_IDENTITY, _PRIOR_PRECISION = [1.0, 0.0, 0.0], [1.0, 0.1, 10.0]
_SIGN_PRECISION = 0.5


def calibrate(outcomes: Mapping[Decoding, Sequence[Outcome]], paper: Decoding, pooled: Decoding) -> Calibration:
    """Fits a curve for each decoding, and makes the more accurate of `paper` and `pooled` the default."""
    curves, right_answers = {}, {}
    for decoding, own in outcomes.items():
        answers, right = answered(own)
        right_answers[decoding] = sum(right)
        if len(right) >= FEWEST_PROBLEMS:
            curves[str(decoding)] = fit_curve(answers, right)
    # Pooling costs more, so a tie goes to the paper's strategy.
    return Calibration("pooled" if curves and right_answers[pooled] > right_answers[paper] else "paper", curves)


def fit_curve(answers: Sequence[Candidate], right: Sequence[bool]) -> Curve:
    """By logistic regression. A weak prior at the identity keeps the curve finite when every answer is right."""
    from scipy import optimize, special  # Slow to import, and solving does not need it.

    signs = sorted({sign for one in answers for sign in one.signs})
    inputs = np.array(
        [
            (logit(one.probability), 1.0, one.label_length, *(one.signs.get(sign, 0) for sign in signs))
            for one in answers
        ]
    )
    targets = np.array(right, dtype=float)
    prior = np.array(_IDENTITY + [0.0] * len(signs))
    precision = np.array(_PRIOR_PRECISION + [_SIGN_PRECISION] * len(signs))

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, offsets = inputs @ weights, weights - prior
        loss = np.sum(np.logaddexp(0, logits) - targets * logits) + precision @ offsets**2 / 2
        return loss, inputs.T @ (special.expit(logits) - targets) + precision * offsets

    def hessian(weights: np.ndarray) -> np.ndarray:
        chances = special.expit(inputs @ weights)
        return (inputs.T * chances * (1 - chances)) @ inputs + np.diag(precision)

    found = optimize.minimize(
        loss_and_gradient, np.zeros(len(prior)), method="trust-exact", jac=True, hess=hessian, tol=1e-9
    )
    slope, intercept, per_step, *per_sign = found.x.round(6).tolist()
    return Curve(slope, intercept, per_step, dict(zip(signs, per_sign, strict=True)) or UNSET)


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float | None:
    """The expected calibration error (Guo et al., ICML 2017): |accuracy − confidence| over ten bins of equal width."""
    gaps = [0.0] * _BINS
    for confidence, hit in zip(confidences, right, strict=True):
        gaps[min(int(confidence * _BINS), _BINS - 1)] += hit - confidence
    return round(sum(map(abs, gaps)) / len(right), 4) if right else None
