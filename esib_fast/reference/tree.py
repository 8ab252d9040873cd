"""The GTS decoder as a stack machine, for one problem."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Symbol = int | tuple[int, ...]

Drop = Callable[[str, int, Tensor], Tensor]
"""drop(site, step, x): dropout on x at the node of that step. A merge belongs to its operator's step."""


def keep_all(site: str, step: int, x: Tensor) -> Tensor:
    return x


def gate(weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    a, b = (weight @ x + bias).chunk(2)
    return torch.tanh(a) * torch.sigmoid(b)


@dataclass(frozen=True)
class Pending:
    """An operator on the tree stack whose subtrees are not both finished. A finished subtree is its embedding."""

    operator: int
    step: int


@dataclass(frozen=True)
class State:
    goals: tuple[Tensor, ...]
    trees: tuple[Pending | Tensor, ...] = ()
    symbols: tuple[Symbol, ...] = ()
    score: float = 0.0


@dataclass(frozen=True)
class Grammar:
    """tree := expression without unknowns | system;  system := equation | ; equation system;  equation := = e e"""

    equals: int | None = None
    separator: int | None = None
    unknowns: Collection[int] = ()

    def missing(self, symbols: Sequence[Symbol], operators: int) -> int | None:
        """How many more symbols the shortest tree with this prefix has. None if there is no such tree."""
        wanted = ["tree"]
        for symbol in symbols:
            part = wanted.pop()
            if symbol == self.separator and part in ("tree", "system"):
                wanted += "system", "equation"
            elif symbol == self.equals and part in ("tree", "system", "equation"):
                wanted += "side", "side"
            elif symbol in (self.separator, self.equals) or part in ("system", "equation"):
                return None
            elif isinstance(symbol, int) and symbol < operators:
                wanted += ["side" if part == "side" else "expression"] * 2
            elif symbol in self.unknowns and part != "side":
                return None
        return sum(3 if part in ("system", "equation") else 1 for part in wanted)


class Machine:
    """`weights` are named as in `TreeDecoder`. `root` is [d], `tokens` [m, d] and `numbers` [n, d], all real."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        root: Tensor,
        tokens: Tensor,
        numbers: Tensor,
        drop: Drop = keep_all,
        grammar: Grammar | None = None,
    ) -> None:
        self.w, self.tokens, self.drop, self.grammar = weights, tokens, drop, grammar or Grammar()
        self.leaves = torch.cat([weights["constants"], numbers])
        self.operators = len(weights["operators"])
        self.start = State(goals=(root,))

    def _additive(self, name: str, query: Tensor, keys: Tensor) -> Tensor:
        w = self.w
        matrix = torch.cat([w[f"{name}_query"], w[f"{name}_key"]], 1)
        pairs = torch.cat([query.expand(len(keys), -1), keys], 1)
        return torch.tanh(pairs @ matrix.T + w[f"{name}_bias"]) @ w[f"{name}_score"]

    def attention(self, step: int, goal: Tensor) -> Tensor:
        """The weight of each token in the context of the node with this goal."""
        return self._additive("attention", self.drop("query", step, goal), self.tokens).softmax(0)

    def predict(self, state: State) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of the next symbol, and that node's goal and context."""
        w, step, raw = self.w, len(state.symbols), state.goals[-1]
        if state.trees and isinstance(sibling := state.trees[-1], Tensor):
            goal = gate(w["right_goal"], w["right_goal_bias"], self.drop("goal", step, torch.cat([sibling, raw])))
        else:
            goal = gate(w["left_goal"], w["left_goal_bias"], self.drop("goal", step, raw))

        context = self.attention(step, goal) @ self.tokens
        u = self.drop("heads", step, torch.cat([goal, context]))
        leaf_logits = self._additive("leaf", u, self.drop("leaves", step, self.leaves))
        return torch.cat([w["operator_head"] @ u + w["operator_bias"], leaf_logits]), goal, context

    def take(self, state: State, symbol: Symbol, goal: Tensor, context: Tensor, score: float = 0.0) -> State:
        w, step = self.w, len(state.symbols)
        goals, trees = list(state.goals[:-1]), list(state.trees)
        if isinstance(symbol, int) and symbol < self.operators:
            x = self.drop("children", step, torch.cat([goal, context, w["operators"][symbol]]))
            (w_left, w_right), (b_left, b_right) = w["child_goals"].chunk(2), w["child_goals_bias"].chunk(2)
            goals += [gate(w_right, b_right, x), gate(w_left, b_left, x)]
            trees.append(Pending(symbol, step))
        else:
            candidates = symbol if isinstance(symbol, tuple) else (symbol,)
            tree = torch.stack([self.leaves[k - self.operators] for k in candidates]).mean(0)
            while trees and isinstance(left := trees[-1], Tensor):
                pending = trees[-2]
                assert isinstance(pending, Pending)
                del trees[-2:]
                x = self.drop("merge", pending.step, torch.cat([w["operators"][pending.operator], left, tree]))
                tree = gate(w["merge"], w["merge_bias"], x)
            trees.append(tree)
        return State(tuple(goals), tuple(trees), (*state.symbols, symbol), score)

    def teacher_force(self, target: Sequence[Symbol]) -> tuple[Tensor, Tensor]:
        """The logits [T, O + C + n] and the goals [T, d]."""
        state, all_logits, all_goals = self.start, [], []
        for symbol in target:
            logits, goal, context = self.predict(state)
            state = self.take(state, symbol, goal, context)
            all_logits.append(logits)
            all_goals.append(goal)
        return torch.stack(all_logits), torch.stack(all_goals)

    def allowed(self, state: State, max_length: int) -> list[int]:
        """The symbols after which the tree can still be completed."""
        symbols = range(self.operators + len(self.leaves))
        missing = {symbol: self.grammar.missing((*state.symbols, symbol), self.operators) for symbol in symbols}
        return [one for one, more in missing.items() if more is not None and len(state.symbols) + more < max_length]

    def chances(self, temperature: float, max_length: int) -> dict[State, float]:
        """Every tree within the limit, with the probability that sampling draws it."""
        finished, pending = {}, [(self.start, 1.0)]
        while pending:
            state, chance = pending.pop()
            if not state.goals:
                finished[state] = chance
                continue
            logits, goal, context = self.predict(state)
            scores = (state.score + logits.log_softmax(0)).tolist()
            allowed = self.allowed(state, max_length)
            for symbol, p in zip(allowed, (logits[allowed] / temperature).softmax(0).tolist(), strict=True):
                pending.append((self.take(state, symbol, goal, context, scores[symbol]), chance * p))
        return finished

    def beam_search(self, beam_size: int, max_length: int) -> list[State]:
        """The final beam, best first. Ties go to the better parent, then to the lower symbol."""
        beam = [self.start]
        while any(state.goals for state in beam):
            offers = []
            for state in beam:
                if not state.goals:
                    offers.append(state)
                    continue
                logits, goal, context = self.predict(state)
                scores = (state.score + logits.log_softmax(0)).tolist()
                allowed = self.allowed(state, max_length)
                for symbol in sorted(allowed, key=lambda symbol: -scores[symbol])[:beam_size]:
                    offers.append(self.take(state, symbol, goal, context, scores[symbol]))
            beam = sorted(offers, key=lambda state: -state.score)[:beam_size]
        return beam
