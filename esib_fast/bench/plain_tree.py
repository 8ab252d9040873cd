"""The tree decoder in plain torch, batched: what batching alone gives.

Each step of all problems, or of all hypotheses, is one product. Keys are computed once a problem where dropout allows.
The stacks are Python tuples, and every hypothesis of a beam is expanded.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from esib_fast.bench.baselines import BaselineDecoder, Best, Padded
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.tree.decoder import TreeDecoder
from esib_fast.decoders.tree.grammar import EQUALS_SIGN, PLAIN, SEPARATOR, UNKNOWN, Roles
from esib_fast.decoders.tree.inputs import Weights


class _State(NamedTuple):
    problem: int
    goals: tuple[Tensor, ...]
    trees: tuple[Any, ...] = ()
    """Operators that wait for their subtrees, and the embeddings of finished subtrees."""
    symbols: tuple[int, ...] = ()
    score: float = 0.0


class _StackMachine:
    def __init__(self, w: Weights, batch: Padded, dropout: float) -> None:
        self.w, self.batch, self.dropout = w, batch, dropout
        self.leaves = torch.cat([w.constants.expand(len(batch.root), -1, -1), batch.numbers], 1)
        self.leaf_mask = functional.pad(batch.number_mask, (len(w.constants), 0), value=True)
        self.keys = functional.linear(batch.tokens, w.attention_key, w.attention_bias)
        self.leaf_keys = None if dropout else functional.linear(self.leaves, w.leaf_key)
        self.start = [_State(b, (root,)) for b, root in enumerate(batch.root)]

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return functional.linear(functional.dropout(x, self.dropout), weight, bias)

    def gates(self, rows: Sequence[Sequence[Tensor]], weight: Tensor, bias: Tensor) -> Sequence[Tensor]:
        """[gates, d] for each row, which is given in parts."""
        if not rows:
            return ()
        x = torch.cat([torch.stack(parts) for parts in zip(*rows, strict=True)], 1)
        a, b = self.linear(x, weight, bias).view(len(x), -1, 2, self.leaves.shape[2]).unbind(2)
        return (a.tanh() * b.sigmoid()).unbind()

    def predict(self, states: Sequence[_State]) -> tuple[Tensor, Tensor]:
        """The logits, and [goal; context]."""
        w, problems = self.w, torch.tensor([state.problem for state in states], device=self.keys.device)
        inputs = [(s.trees[-1], s.goals[-1]) if _has_sibling(s.trees) else (s.goals[-1],) for s in states]
        lefts = iter(self.gates([x for x in inputs if len(x) == 1], w.left_goal, w.left_goal_bias))
        rights = iter(self.gates([x for x in inputs if len(x) == 2], w.right_goal, w.right_goal_bias))
        goals = torch.cat([next(lefts if len(x) == 1 else rights) for x in inputs])

        scores = (self.linear(goals, w.attention_query)[:, None] + self.keys[problems]).tanh() @ w.attention_score
        shares = scores.masked_fill(~self.batch.token_mask[problems], -torch.inf).softmax(1)
        both = torch.cat([goals, (shares[:, None] @ self.batch.tokens[problems])[:, 0]], 1)
        heads = functional.dropout(both, self.dropout)
        keys = self.linear(self.leaves[problems], w.leaf_key) if self.leaf_keys is None else self.leaf_keys[problems]
        leaves = (functional.linear(heads, w.leaf_query, w.leaf_bias)[:, None] + keys).tanh() @ w.leaf_score
        operators = functional.linear(heads, w.operator_head, w.operator_bias)
        return torch.cat([operators.float(), leaves.float().masked_fill(~self.leaf_mask[problems], -1e12)], 1), both

    def advance(self, states: Sequence[_State], rows: Sequence[Tensor]) -> list[_State]:
        """Brings the stacks up to each state's last symbol. `rows` are the [goal; context] that chose it."""
        w, count = self.w, len(self.w.operators)
        operators, pairs = w.operators.unbind(), list(zip(states, rows, strict=True))
        parents = [(row, operators[s.symbols[-1]]) for s, row in pairs if s.symbols[-1] < count]
        children = iter(self.gates(parents, w.child_goals, w.child_goals_bias))
        ends = [(s.problem, s.symbols[-1] - count) for s in states if s.symbols[-1] >= count]
        leaves = iter(self.leaves[[b for b, _ in ends], [leaf for _, leaf in ends]].unbind())
        result = [
            s._replace(goals=s.goals[:-1] + next(children).unbind()[::-1], trees=(*s.trees, s.symbols[-1]))
            if s.symbols[-1] < count
            else s._replace(goals=s.goals[:-1], trees=(*s.trees, next(leaves)))
            for s in states
        ]
        while due := [i for i, s in enumerate(result) if _must_merge(s)]:
            triples = [(operators[result[i].trees[-3]], *result[i].trees[-2:]) for i in due]
            for i, merged in zip(due, self.gates(triples, w.merge, w.merge_bias), strict=True):
                result[i] = result[i]._replace(trees=(*result[i].trees[:-3], merged[0]))
        return result


def _has_sibling(trees: Sequence[int | Tensor]) -> bool:
    return bool(trees) and isinstance(trees[-1], Tensor)


def _must_merge(state: _State) -> bool:
    """Two finished subtrees lie on top, and a later goal will read their parent."""
    return bool(state.goals) and _has_sibling(state.trees) and _has_sibling(state.trees[:-1])


_OPERATOR = 4  # A plain one, beside the roles.


def _ruled_out(state: _State, roles: Roles, max_length: int) -> list[bool]:
    """For each role, where `PLAIN` is a leaf's, and for `_OPERATOR`."""
    spare = max_length - len(state.symbols) - len(state.goals)
    if not roles:
        return [False] * _OPERATOR + [spare < 2]
    stack = [None if isinstance(one, Tensor) else roles[one] for one in state.trees]
    needs_equation = SEPARATOR in stack[-2:] and stack[-1] in (SEPARATOR, None)
    waiting_equations = sum(pair[0] == SEPARATOR and pair[1] is not None for pair in pairwise([*stack, PLAIN]))
    spare -= 2 * (needs_equation + waiting_equations)
    allowed = {
        PLAIN: not needs_equation,
        EQUALS_SIGN: needs_equation or (not stack and spare >= 2),
        SEPARATOR: needs_equation and stack[-1] is None and spare >= 4 if stack else spare >= 6,
        UNKNOWN: EQUALS_SIGN in stack,
        _OPERATOR: not needs_equation and spare >= 2,
    }
    return [not allowed[kind] for kind in range(len(allowed))]


class PlainTree(BaselineDecoder):
    name, batch_size = "plain torch, batched", 32

    def __init__(self, decoder: TreeDecoder) -> None:
        super().__init__()
        self.weights = nn.ParameterList(getattr(decoder, name).detach().clone() for name in Weights._fields)
        self.dropout, self.roles = decoder.dropout, decoder.roles
        self.eval()

    def forward(self, batch: Padded, targets: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """The logits [B, T, V] and the cross-entropy, for targets without ambiguous leaves."""
        machine = _StackMachine(Weights(*self.weights), batch, self.dropout if self.training else 0)
        states, parts, places = machine.start, [], []
        while states:
            logits, rows = machine.predict(states)
            parts.append(logits)
            places += [(s.problem, len(s.symbols), targets[s.problem][len(s.symbols)]) for s in states]
            taken = [s._replace(symbols=tuple(targets[s.problem][: len(s.symbols) + 1])) for s in states]
            states = [s for s in machine.advance(taken, rows.unbind()) if s.goals]
        logits, (problems, steps, gold) = torch.cat(parts), torch.tensor(places, device=batch.root.device).T
        padded = logits.new_zeros(len(targets), len(parts), logits.shape[1]).index_put((problems, steps), logits)
        return padded, functional.cross_entropy(logits, gold)

    @torch.no_grad()
    def search(self, batch: Padded, beam: Beam) -> list[Best]:
        machine = _StackMachine(Weights(*self.weights), batch, 0)
        best: dict[int, Best] = {}
        count, states = len(machine.w.operators), machine.start
        kinds = [_OPERATOR] * count + [PLAIN] * machine.leaves.shape[1]
        kinds[: len(self.roles)] = [role or kind for role, kind in zip(self.roles, kinds, strict=False)]
        while live := [s for s in states if s.goals]:
            logits, rows = machine.predict(live)
            ruled_out = torch.tensor([_ruled_out(s, self.roles, beam.max_length) for s in live])[:, kinds]
            log_p = logits.log_softmax(1).masked_fill(ruled_out.to(logits.device), -torch.inf)
            scores, symbols = (x.tolist() for x in log_p.topk(min(beam.beam_size, log_p.shape[1])))
            offers: dict[int, list[tuple[_State, Tensor | None]]] = {s.problem: [] for s in live}
            for s in states:
                if not s.goals and s.problem in offers:
                    offers[s.problem].append((s, None))
            for s, row, *own in zip(live, rows.unbind(), symbols, scores, strict=True):
                offers[s.problem] += [
                    (s._replace(symbols=(*s.symbols, symbol), score=s.score + score), row)
                    for symbol, score in zip(*own, strict=True)
                    if score > -1e11
                ]
            kept = [x for own in offers.values() for x in sorted(own, key=lambda x: -x[0].score)[: beam.beam_size]]
            grown = [(s, row) for s, row in kept if row is not None]
            finished = [s for s, row in kept if row is None]
            states = finished + machine.advance([s for s, _ in grown], [row for _, row in grown])
            for s in sorted(states, key=lambda s: s.score):  # A problem's best is written last.
                best[s.problem] = list(s.symbols), s.score
        return [best[b] for b in range(len(batch.root))]
