"""From a model's own probability to the chance that its answer is right. The fields are keys of `model.json`."""

import math

from msgspec import UNSET, Struct, UnsetType

from esib_fast.prediction import Candidate
from esib_fast.prediction.decoding import require_strategy

SURE = 0.8
"""An answer whose confidence is lower is marked as unsure."""

_EDGE = 1e-6  # Float32 scores tell nothing nearer to 1.


def logit(probability: float) -> float:
    clipped = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(clipped / (1 - clipped))


class Curve(Struct, frozen=True, forbid_unknown_fields=True):
    """Platt scaling: logit(confidence) = slope · logit(probability) + intercept + per_step · label_length.

    The last term is for label smoothing, under which a long label is unlikely however sure the decoder is. Each sign
    that the checks found adds its size times `per_sign`.
    """

    slope: float
    intercept: float
    per_step: float = 0.0
    per_sign: dict[str, float] | UnsetType = UNSET

    def __post_init__(self) -> None:
        if not math.isfinite(self.slope + self.intercept + self.per_step + sum((self.per_sign or {}).values())):
            raise ValueError("a curve is not finite")

    def confidence(self, candidate: Candidate) -> float:
        total = self.slope * logit(candidate.probability) + self.intercept + self.per_step * candidate.label_length
        if self.per_sign:
            total += sum(self.per_sign.get(sign, 0) * size for sign, size in candidate.signs.items())
        return (1 + math.tanh(total / 2)) / 2  # The logistic function, in a form that cannot overflow.


class Calibration(Struct, frozen=True):
    """What validation problems have shown of a model's weights."""

    strategy: str
    """The more accurate one."""
    curves: dict[str, Curve]
    """By the name of each `Decoding` that was tried, such as "pooled cn+sn beam 5"."""

    def __post_init__(self) -> None:
        require_strategy(self.strategy)


UNCALIBRATED = Calibration("paper", {})
