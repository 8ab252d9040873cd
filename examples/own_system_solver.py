"""`PointerDecoder` as one part of another model, which learns to write and solve systems of two equations.

    python examples/own_system_solver.py [STEPS]

The task is made up: a text has two clauses about two numbers, x and y, and each clause is an equation.
"""

import random
import sys
from fractions import Fraction
from itertools import permutations, product

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, pad_sequence

from esib_fast import PointerDecoder
from esib_fast.algebra import Equation, Expression, Number, Operation, Unknown, parse_equations, solve_equations

WIDTH, OPERATORS, CONSTANTS = 48, "+-*", [Fraction(2)]
VARIABLE, EQUALS, FIRST_OPERATOR = PointerDecoder.VARIABLE, PointerDecoder.EQUALS, PointerDecoder.FIRST_OPERATOR
CLAUSES = {
    "{a} and {b} add up to {n}": "{a} + {b} = {n}",
    "{a} is {n} more than {b}": "{a} - {b} = {n}",
    "{a} is {n} less than {b}": "{b} - {a} = {n}",
    "{a} is {n} times {b}": "{a} = {n} * {b}",
    "adding {n} to {a} gives twice {b}": "{a} + {n} = 2 * {b}",
}
UNKNOWNS, NUMBER = ["x", "y"], "{n}"
WORDS = sorted({*" ".join(CLAUSES).split(), *UNKNOWNS, "."})
Step = tuple[int, int, int]
Kind = tuple[tuple[str, tuple[str, ...]], ...]  # Clauses, each with the unknowns in some order.


def make_problem(kind: Kind) -> tuple[str, list[Fraction], tuple[Equation, ...]]:
    """A text, its numbers and its equations."""
    values = random.sample(range(3, 60), 2)
    parts = [(clause, {"a": a, "b": b, "n": n}) for (clause, (a, b)), n in zip(kind, values, strict=True)]
    text = " . ".join(clause.format(**names) for clause, names in parts)
    equations = parse_equations("; ".join(CLAUSES[clause].format(**names) for clause, names in parts))
    return text, [Fraction(value) for value in values], equations


def to_steps(equations: tuple[Equation, ...], values: list[Fraction]) -> list[Step]:
    """Operands are numbered: the constants, then the text's numbers. The result of step j is -1 - j."""
    steps = [(VARIABLE, 0, 0)] * len(UNKNOWNS)

    def write(node: Expression | Equation) -> int:
        if isinstance(node, Unknown):
            return -1 - UNKNOWNS.index(node.name)
        if isinstance(node, Number):
            return [*CONSTANTS, *values].index(node.value)
        operator = EQUALS if isinstance(node, Equation) else FIRST_OPERATOR + OPERATORS.index(node.operator)
        steps.append((operator, write(node.left), write(node.right)))
        return -len(steps)

    for equation in equations:
        write(equation)
    return steps


def to_equations(steps: list[Step], values: list[Fraction]) -> list[Equation]:
    def read(operand: int) -> Expression:
        if operand >= 0:
            return Number([*CONSTANTS, *values][operand])
        operator, first, second = steps[j := -1 - operand]
        if operator == VARIABLE:
            return Unknown(UNKNOWNS[j] if j < len(UNKNOWNS) else f"x{j}")
        return Operation(OPERATORS[operator - FIRST_OPERATOR], read(first), read(second))

    return [Equation(read(first), read(second)) for operator, first, second in steps if operator == EQUALS]


class SystemWriter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(WORDS), WIDTH)
        self.gru = nn.GRU(WIDTH, WIDTH // 2, bidirectional=True)
        self.decoder = PointerDecoder(WIDTH, len(OPERATORS), len(CONSTANTS), heads=4, depth=2)

    def encode(self, texts: list[str]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Any module will do that gives these four tensors. They are batch-first, and masks are true where real."""
        ids = [torch.tensor([WORDS.index(NUMBER if w.isdigit() else w) for w in text.split()]) for text in texts]
        states, _ = self.gru(pack_sequence([self.embedding(own) for own in ids], enforce_sorted=False))
        tokens, lengths = pad_packed_sequence(states, batch_first=True)
        is_number = pad_sequence(ids, batch_first=True, padding_value=-1) == WORDS.index(NUMBER)
        numbers = tokens[is_number].view(len(texts), 2, WIDTH)
        return tokens, torch.arange(tokens.shape[1]) < lengths[:, None], numbers, torch.ones(len(texts), 2).bool()

    def forward(self, texts: list[str], targets: list[list[Step]]) -> Tensor:
        return self.decoder(*self.encode(texts), targets, label_smoothing=0.05).loss


random.seed(0)
torch.manual_seed(0)
kinds = list(product(product(CLAUSES, permutations(UNKNOWNS)), repeat=2))
kinds = [kind for kind in kinds if solve_equations(make_problem(kind)[2]).solutions]
random.shuffle(kinds)
held_out, training = kinds[:16], kinds[16:]  # Training never sees those clauses together.

model = SystemWriter()
steps = int(sys.argv[1]) if sys.argv[1:] else 400
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
for _ in range(steps):
    texts, values, equations = zip(*map(make_problem, random.sample(training, 16)), strict=True)
    loss = model(texts, list(map(to_steps, equations, values)))
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    schedule.step()

texts, values, equations = zip(*map(make_problem, held_out), strict=True)
beams, right = model.eval().decoder.beam_search(*model.encode(texts)), 0
for (best,), text, own, gold in zip(beams, texts, values, equations, strict=True):
    found, expected = solve_equations(to_equations(best.steps, own)), solve_equations(gold)
    answers = dict(zip(found.unknowns, found.answers, strict=False))
    right += answers == dict(zip(expected.unknowns, expected.answers, strict=True))
    print(text, "->", ", ".join(f"{name} = {value}" for name, value in answers.items()) or "no answer")
print(f"{right} of {len(held_out)} held-out systems are solved")
