"""How much of a run was replayed, and at what price in padding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from esib_fast.method import Example


def _tokens(examples: Sequence[Example]) -> int:
    return sum(len(example.tokens.ids) for example in examples)


@dataclass
class ReplayStats:
    """Its fields are JSON, and part of a checkpoint."""

    steps: int = 0
    tokens: int = 0
    replayed_steps: int = 0
    filler_tokens: int = 0
    classes: list[int] = field(default_factory=list)

    def note_step(self, examples: Sequence[Example]) -> None:
        self.steps += 1
        self.tokens += _tokens(examples)

    def note_replay(self, size_class: int, examples: Sequence[Example], computed_tokens: int) -> None:
        self.replayed_steps += 1
        self.filler_tokens += computed_tokens - _tokens(examples)
        if size_class not in self.classes:
            self.classes.append(size_class)

    def summary(self) -> dict[str, Any]:
        """`padding` is the tokens computed over the real ones."""
        return {
            "classes": len(self.classes),
            "replayed_share": round(self.replayed_steps / max(self.steps, 1), 4),
            "padding": round(1 + self.filler_tokens / max(self.tokens, 1), 4),
        }
