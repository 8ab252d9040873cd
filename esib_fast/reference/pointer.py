"""EPT's decoder for one problem, with no cache, and its loss and search."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import torch
from torch import Tensor

BEGIN, END, VARIABLE, EQUALS = range(4)

Step = tuple[int, int, int]
"""An operator and two operands: constants, slots, then earlier steps, or -1 for none."""


class Pointer:
    """`weights` are named as in `PointerDecoder`. `tokens` is [m, H] and `numbers` [n, H], all real."""

    def __init__(self, weights: Mapping[str, Tensor], heads: int, depth: int, tokens: Tensor, numbers: Tensor) -> None:
        self.w, self.heads, self.depth, self.tokens, self.numbers = weights, heads, depth, tokens, numbers
        self.width = tokens.shape[1]

    def affine(self, name: str, x: Tensor) -> Tensor:
        return x @ self.w[f"{name}.weight"].T + self.w[f"{name}.bias"]

    def norm(self, name: str, x: Tensor) -> Tensor:
        centred = x - x.mean(-1, keepdim=True)
        unit = centred / ((centred**2).mean(-1, keepdim=True) + 1e-12).sqrt()
        return unit * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def position(self, t: int) -> Tensor:
        angles = [t / 10_000 ** (2 * (c // 2) / self.width) for c in range(self.width)]
        return self.tokens.new_tensor([math.cos(a) if c % 2 else math.sin(a) for c, a in enumerate(angles)])

    def operand(self, a: int) -> Tensor:
        constants, slots = len(self.w["constants"]), len(self.numbers)
        if a < 0:
            return self.norm("operand_norm", self.tokens.new_zeros(self.width))
        if a < constants:
            source, context = 0, self.w["constants"][a]
        elif a < constants + slots:
            source, context = 1, self.numbers[a - constants]
        else:
            source, context = 2, self.position(a - constants - slots)
        return self.norm("operand_norm", self.w["source_scale"] * self.w["sources"][source] + context)

    def attention(self, name: str, y: Tensor, seen: Tensor) -> Tensor:
        """Of one position y, [H], over the rows of `seen`."""
        q, k, v = self.affine(f"{name}.query", y), self.affine(f"{name}.key", seen), self.affine(f"{name}.value", seen)
        heads = zip(q.chunk(self.heads), k.chunk(self.heads, 1), v.chunk(self.heads, 1), strict=True)
        return self.affine(f"{name}.out", torch.cat([(k @ q / math.sqrt(len(q))).softmax(0) @ v for q, k, v in heads]))

    def states(self, steps: Sequence[Step]) -> Tensor:
        """[len(steps) + 1, H]: state i has read BEGIN and the first i steps."""
        inputs = []
        for i, (f, a, b) in enumerate([(BEGIN, -1, -1), *steps]):
            operator = self.norm("operator_norm", self.w["operator_scale"] * self.w["operators"][f] + self.position(i))
            inputs.append(self.affine("input", torch.cat([operator, self.operand(a), self.operand(b)])))
        y = torch.stack(inputs)
        for _ in range(self.depth):
            y = self.norm("own.norm", y + torch.stack([self.attention("own", y[i], y[: i + 1]) for i in range(len(y))]))
            y = self.norm("cross.norm", y + torch.stack([self.attention("cross", row, self.tokens) for row in y]))
            t = self.affine("feed_forward.expand", y)
            g = t / 2 * (1 + torch.tanh(math.sqrt(2 / math.pi) * (t + 0.044715 * t**3)))
            y = self.norm("feed_forward.norm", y + self.affine("feed_forward.contract", g))
        return y

    def logits(self, steps: Sequence[Step]) -> tuple[Tensor, Tensor, Tensor]:
        """Of the step after these: its operator, and each operand over constants, slots and `steps`."""
        d = self.states(steps)
        candidates = torch.cat([self.w["constants"], self.numbers, d[:-1]])
        masked = [False] * (len(candidates) - len(steps)) + [f == EQUALS for f, _, _ in steps]
        first, second = (
            (
                self.affine(f"{j}_key", candidates) @ self.affine(f"{j}_query", d[-1]) / math.sqrt(self.width)
            ).masked_fill(torch.tensor(masked, device=d.device), -math.inf)
            for j in ("first", "second")
        )
        return self.affine("operator_head", d[-1]), first, second

    def allowed_logits(self, steps: Sequence[Step]) -> tuple[Tensor, Tensor, Tensor]:
        """As the search has them: BEGIN never comes, and END only after an equation."""
        operators, first, second = self.logits(steps)
        may_end = bool(steps) and steps[-1][0] == EQUALS
        masked = torch.tensor([f == BEGIN or (f == END and not may_end) for f in range(len(operators))])
        return operators.masked_fill(masked.to(operators.device), -math.inf), first, second

    def choices(self, target: Sequence[Step], as_searched: bool = False) -> list[tuple[Tensor, int]]:
        """Each operator and operand of the target, and END: the logits of what is not masked, and the right one."""
        logits_after = self.allowed_logits if as_searched else self.logits
        return [
            (logits[logits > -math.inf], int((logits[:gold] > -math.inf).sum()))
            for i, step in enumerate([*target, (END, -1, -1)])
            for logits, gold in zip(logits_after(target[:i]), step, strict=True)
            if gold >= 0
        ]

    def loss(self, target: Sequence[Step], smoothing: float) -> Tensor:
        """The sum over the target's choices, with EPT's smoothing."""
        terms = []
        for logits, gold in self.choices(target):
            log_p = logits.log_softmax(0)
            others = sum(log_p[c] for c in range(len(log_p)) if c != gold)
            terms.append(-(1 - smoothing) * log_p[gold] - smoothing / len(log_p) * others)
        return torch.stack(terms).sum()

    def offers(self, steps: Sequence[Step], max_length: int) -> list[tuple[Step, float]]:
        """Every step that may follow, with its log-probability, if the label can then still end in time."""
        p, p1, p2 = (x.log_softmax(0).tolist() for x in self.allowed_logits(steps))
        found = [((END, -1, -1), p[END]), ((VARIABLE, -1, -1), p[VARIABLE])]
        for f, a, b in product(range(EQUALS, len(p)), range(len(p1)), range(len(p2))):
            found.append(((f, a, b), p[f] + p1[a] + p2[b]))
        needed = {END: 1, EQUALS: 2}
        return [(s, x) for s, x in found if x > -math.inf and len(steps) + needed.get(s[0], 3) <= max_length]

    @torch.no_grad()
    def beam_search(self, beam_size: int, max_length: int) -> list[tuple[tuple[Step, ...], float]]:
        """The final beam, best first, without END."""
        beam: list[tuple[tuple[Step, ...], float]] = [((), 0.0)]
        for _ in range(max_length):
            offers = []
            for steps, score in beam:
                if steps and steps[-1][0] == END:
                    offers.append((steps, score))
                else:
                    offers += [((*steps, step), score + own) for step, own in self.offers(steps, max_length)]
            beam = sorted(offers, key=lambda offer: -offer[1])[:beam_size]
        return [(steps[:-1], score) for steps, score in beam]


def batch_loss(problems: Sequence[Pointer], targets: Sequence[Sequence[Step]], smoothing: float) -> Tensor:
    total = torch.stack([problem.loss(target, smoothing) for problem, target in zip(problems, targets, strict=True)])
    return total.sum() / (len(targets) * (max(map(len, targets)) + 2))
