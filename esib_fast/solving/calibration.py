"""From a model's own probability to the chance that its answer is right."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from esib_fast.errors import InputError
from esib_fast.saved.description import annotate, read_description
from esib_fast.saved.files import loading
from esib_fast.saved.run import DESCRIPTION

STRATEGIES = ("paper", "pooled")
FEWEST_PROBLEMS = 20
"""A curve through fewer would only look like a calibration."""

Evidence = tuple[float, int] | tuple[float, int, Mapping[str, float]]
"""An answer's probability, the length of its equations as a label, and any signs that the checks found."""

_BINS = 10
_EDGE = 1e-6  # Float32 scores tell nothing nearer to 1.
_IDENTITY, _PRIOR_PRECISION = [1.0, 0.0, 0.0], [1.0, 0.1, 10.0]
_SIGN_PRECISION = 0.5


def require_strategy(strategy: str) -> str:
    if strategy not in STRATEGIES:
        raise InputError(f"strategy must be {' or '.join(STRATEGIES)}, not {strategy!r}")
    return strategy


def _logit(probability: float) -> float:
    clipped = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(clipped / (1 - clipped))


@dataclass(frozen=True)
class Curve:
    """Platt scaling: logit(confidence) = slope · logit(probability) + intercept + per_step · label_length.

    The last term is for label smoothing, under which a long label is unlikely however sure the decoder is. The three
    names are keys of a saved `model.json`.
    """

    slope: float
    intercept: float
    per_step: float = 0.0

    def _of_signs(self, signs: Mapping[str, float]) -> float:
        return 0.0

    def __call__(self, probability: float, label_length: int, signs: Mapping[str, float] | None = None) -> float:
        logit = self.slope * _logit(probability) + self.intercept + self.per_step * label_length
        logit += self._of_signs(signs or {})
        return (1 + math.tanh(logit / 2)) / 2  # The logistic function, in a form that cannot overflow.

    @staticmethod
    def fit(evidence: Sequence[Evidence], right: Sequence[bool]) -> Curve:
        """By logistic regression. A weak prior at the identity keeps the curve finite when every answer is right."""
        from scipy import optimize, special  # Slow to import, and solving does not need it.

        signs = [one[2] if len(one) == 3 else {} for one in evidence]
        names = sorted(set().union(*signs))
        sizes = [[own.get(name, 0) for name in names] for own in signs]
        inputs = np.array([(_logit(one[0]), 1.0, one[1], *own) for one, own in zip(evidence, sizes, strict=True)])
        targets = np.array(right, dtype=float)
        prior = np.array(_IDENTITY + [0.0] * len(names))
        precision = np.array(_PRIOR_PRECISION + [_SIGN_PRECISION] * len(names))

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
        if not names:
            return Curve(slope, intercept, per_step)
        return CheckedCurve(slope, intercept, per_step, dict(zip(names, per_sign, strict=True)))


@dataclass(frozen=True)
class CheckedCurve(Curve):
    """Each sign that the checks found adds its size times `per_sign` to the logit."""

    per_sign: Mapping[str, float] = field(default_factory=dict, hash=False)

    def _of_signs(self, signs: Mapping[str, float]) -> float:
        return sum(self.per_sign.get(sign, 0) * size for sign, size in signs.items())


@dataclass(frozen=True)
class Calibration:
    """What validation problems have shown of a model's weights."""

    strategy: str = "paper"
    """The more accurate one."""
    curves: Mapping[str, Curve] = field(default_factory=dict)
    """By the name of each `Decoding` that was tried, such as "pooled cn+sn beam 5"."""

    def save(self, folder: Path) -> None:
        annotate(folder, calibration=asdict(self))

    @staticmethod
    def load(folder: Path) -> Calibration:
        """An empty one if the model has none."""
        if (stored := read_description(folder).get("calibration")) is None:
            return Calibration()
        with loading(folder / DESCRIPTION):
            curves = {
                decoding: (CheckedCurve if "per_sign" in one else Curve)(**one)
                for decoding, one in stored["curves"].items()
            }
            weights = (value for one in stored["curves"].values() for value in one.get("per_sign", {}).values())
            sums = (one.slope + one.intercept + one.per_step for one in curves.values())
            if not all(map(math.isfinite, (*sums, *weights))):
                raise ValueError("its calibration is not finite")
            return Calibration(require_strategy(stored["strategy"]), curves)


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float | None:
    """The expected calibration error (Guo et al., ICML 2017): |accuracy − confidence| over ten bins of equal width."""
    gaps = [0.0] * _BINS
    for confidence, hit in zip(confidences, right, strict=True):
        gaps[min(int(confidence * _BINS), _BINS - 1)] += hit - confidence
    return round(sum(map(abs, gaps)) / len(right), 4) if right else None
