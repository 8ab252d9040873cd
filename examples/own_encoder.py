"""Puts `TreeDecoder` on an encoder of your own, here a bidirectional GRU, and trains both in a plain torch loop.

    python examples/own_encoder.py [FILE]

Without a file of problems it takes synthetic ones.
"""

import random
import re
import sys
from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, pad_sequence

from esib_fast import TreeDecoder
from esib_fast.algebra import OPERATORS, Number, Operation, Slot, bind_slots, explicit_expression, nodes
from esib_fast.data import Problem, read_problems
from esib_fast.data.synthetic import synthetic_problems

WIDTH, EPOCHS, BATCH, MOST_NUMBERS = 64, 6, 32, 40
NUMBER, UNKNOWN = "<number>", "<unknown>"
CONSTANTS = [Number(Fraction(1)), Number(Fraction(2))]
# The decoder numbers its symbols so: operators, constants, then the text's numbers in reading order.
SYMBOLS = [*OPERATORS, *CONSTANTS, *map(Slot, range(MOST_NUMBERS))]


class Example(NamedTuple):
    words: list[str]
    target: list[int]


def example(problem: Problem) -> Example | None:
    """None if the equation is not one expression over the text's numbers and the constants."""
    expression = explicit_expression(bind_slots(problem.equations, problem.values))
    if problem.error or expression is None or not 0 < len(problem.quantities) <= MOST_NUMBERS:
        return None
    prefix = [node.operator if isinstance(node, Operation) else node for node in nodes(expression)]
    if not all(symbol in SYMBOLS for symbol in prefix):
        return None
    text = problem.text.lower()
    for quantity in reversed(problem.quantities):
        text = text[: quantity.start] + NUMBER + text[quantity.end :]
    return Example(re.findall(rf"{NUMBER}|[a-z]+|\S", text), [SYMBOLS.index(symbol) for symbol in prefix])


class Encoder(nn.Module):
    """Any module will do that gives these five tensors. They are batch-first, and masks are true where real."""

    def __init__(self, words: list[str]) -> None:
        super().__init__()
        self.ids = {word: index for index, word in enumerate(dict.fromkeys([UNKNOWN, NUMBER, *words]))}
        self.embedding = nn.Embedding(len(self.ids), WIDTH)
        self.gru = nn.GRU(WIDTH, WIDTH // 2, bidirectional=True)

    def forward(self, texts: list[list[str]]) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        ids = [torch.tensor([self.ids.get(word, 0) for word in text]) for text in texts]
        states, ends = self.gru(pack_sequence([self.embedding(own) for own in ids], enforce_sorted=False))
        tokens, lengths = pad_packed_sequence(states, batch_first=True)
        slots = [tokens[b, : len(own)][own == self.ids[NUMBER]] for b, own in enumerate(ids)]
        root = torch.cat([*ends], 1)  # [B, d]
        token_mask = torch.arange(tokens.shape[1]) < lengths[:, None]  # [B, S], for tokens [B, S, d]
        numbers = pad_sequence(slots, batch_first=True)  # [B, N, d]
        number_mask = torch.arange(numbers.shape[1]) < torch.tensor([[len(own)] for own in slots])  # [B, N]
        return root, tokens, token_mask, numbers, number_mask


random.seed(0)
torch.manual_seed(0)
problems = read_problems(sys.argv[1]) if sys.argv[1:] else synthetic_problems(1000)
examples = [one for one in map(example, problems) if one]
random.shuffle(examples)
held_out, training = examples[: len(examples) // 10 + 1], examples[len(examples) // 10 + 1 :]

encoder = Encoder([word for one in training for word in one.words])
decoder = TreeDecoder(WIDTH, operators=len(OPERATORS), constants=len(CONSTANTS), dropout=0.1)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=5e-3)
for epoch in range(1, EPOCHS + 1):
    random.shuffle(training)
    for start in range(0, len(training), BATCH):
        batch = training[start : start + BATCH]
        loss = decoder(*encoder([one.words for one in batch]), targets=[one.target for one in batch]).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    with torch.no_grad():
        found = decoder.beam_search(*encoder([one.words for one in held_out]), beam_size=5)
    right = sum(best.symbols == one.target for (best,), one in zip(found, held_out, strict=True))
    print(f"epoch {epoch}: {right} of {len(held_out)} held-out expressions are right")
