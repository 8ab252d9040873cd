"""The ways in which a model's answers can be found."""

from dataclasses import dataclass

from esib_fast.errors import InputError

STRATEGIES = ("paper", "pooled")


def require_strategy(strategy: str) -> None:
    if strategy not in STRATEGIES:
        raise InputError(f"strategy must be {' or '.join(STRATEGIES)}, not {strategy!r}")


@dataclass(frozen=True)
class Decoding:
    """A strategy, the networks whose beams it reads, and the size of those beams."""

    strategy: str
    networks: tuple[str, ...]
    beam_size: int
    checks: bool = False
    """Whether the candidates are ranked anew by how plausible their answers are."""
    writes_systems: bool = False
    """Whether they are systems of equations, which have scores of their own, or one `x = expression`."""
    standard_order: bool = False
    """Whether the model has learnt its labels' terms and factors in that order."""
    converts_units: bool = False
    """Whether mixed units are converted or doubted. A solution's always are; the papers' scores are the model's own."""

    def __str__(self) -> str:
        """The name under which its calibration curve is stored."""
        return f"{self.strategy} {'+'.join(self.networks)} beam {self.beam_size}"
