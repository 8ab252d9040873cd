"""Scores, as `evaluate` returns them and a run stores them. A field at its default is absent from their JSON."""

from msgspec import UNSET, Struct, UnsetType


class DecoderScores(Struct, frozen=True):
    """Of one of a network's several decoders."""

    answer_accuracy: float
    lenient_accuracy: float
    wins: float
    """The share of problems whose answer is this decoder's."""


class Group(Struct, frozen=True):
    """Of the problems that have one value in a column. `low` and `high` are Wilson's 95% interval."""

    problems: int
    answer_accuracy: float
    low: float
    high: float


class Perturbed(Struct, frozen=True, kw_only=True):
    """Of the problems to which a perturbation applies. If there are none, the shares are None."""

    problems: int
    answer_accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    """Wilson's 95% interval."""
    accuracy_before: float | None = None
    """On those same problems as they were written."""
    flipped: int = 0
    """The verdicts that changed: `gained` became right, and `lost` wrong."""
    gained: int = 0
    lost: int = 0
    trained_with: bool = False
    """Whether it is among the recipe's augmentations."""


class Scores(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Of one decoding. An accuracy is a share of all the problems."""

    problems: int
    answer_accuracy: float
    absolute_accuracy: float | None = None
    """By the check of ESIB's paper. None in the results of a release in which each method had a judge of its own."""
    equation_accuracy: float | None
    """None if no problem has a gold equation, as is `diversity`."""
    diversity: float | None
    refused: int
    without_answer: int
    without_equation: int
    gold_disagrees: int

    # Of a model that writes systems of equations.
    lenient_accuracy: float | None = None
    no_solution: int | None = None
    infinitely_many: int | None = None
    timed_out: int | None = None
    invalid: int | None = None
    decoders: list[DecoderScores] | None = None

    calibration_error: float | None
    """None if no problem has both an answer and a gold one."""
    calibrated: bool

    # Of the answers that are confident enough, to texts without doubts. If there are none, their accuracy is None.
    coverage: float | None = None
    covered_accuracy: float | UnsetType | None = UNSET

    # Of pooling: how many problems only it answers rightly, and how many only the paper's strategy.
    gained: int | None = None
    lost: int | None = None

    perturbed: dict[str, Perturbed] | None = None
    """By the perturbation's name."""
    by: dict[str, Group] | None = None
    """By a column's value."""


NetworkScores = dict[str, Scores]
"""The scores of each network, by the paper's strategy. The first network's are the model's."""
