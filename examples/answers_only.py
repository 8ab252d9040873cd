"""Learns from answers alone: samples trees, keeps the shortest that give the answer, and trains on them.

    python examples/answers_only.py mawps-fold0 [--equations] [--epochs N]

It takes a named data set or a folder of splits. With --equations the same model trains on the given equations instead.
"""

import argparse
import re
from fractions import Fraction

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from esib_fast import TreeDecoder, algebra, data

WIDTH, BATCH, SAMPLES, MAX_LENGTH, MOST_NUMBERS = 64, 32, 32, 5, 20
OPERATORS, CONSTANTS = ["+", "-", "*", "/"], [algebra.Number(Fraction(1)), algebra.Number(Fraction(100))]
SYMBOLS = [*OPERATORS, *CONSTANTS, *map(algebra.Slot, range(MOST_NUMBERS))]  # As the decoder numbers them.


def words(problem):
    text = problem.text
    for quantity in reversed(problem.quantities[:MOST_NUMBERS]):
        text = f"{text[: quantity.start]} <number> {text[quantity.end :]}"
    return ["<start>", *re.findall(r"<number>|[a-z]+|\S", text.lower())]


def encode(problems):
    texts = [torch.tensor([ids.get(word, 0) for word in words(problem)]) for problem in problems]
    padded, lengths = pad_sequence(texts, batch_first=True), torch.tensor([len(text) for text in texts])
    states, ends = gru(pack_padded_sequence(embedding(padded), lengths, batch_first=True, enforce_sorted=False))
    tokens, is_number = pad_packed_sequence(states, batch_first=True)[0], padded == ids["<number>"]
    numbers = pad_sequence(list(tokens[is_number].split(is_number.sum(1).tolist())), batch_first=True)
    number_mask = torch.arange(numbers.shape[1]) < is_number.sum(1, keepdim=True)
    return torch.cat([*ends], 1), tokens, torch.arange(tokens.shape[1]) < lengths[:, None], numbers, number_mask


def expression(symbols):
    node = SYMBOLS[next(symbols)]
    return algebra.Operation(node, expression(symbols), expression(symbols)) if node in OPERATORS else node


def is_right(tree, problem):
    try:
        value = algebra.evaluate(expression(iter(tree)), problem.values)
    except algebra.EvaluationError:  # Such as a division by zero.
        return False
    return any(algebra.is_right(value, answer) for answer in problem.answers)


def shortest_right(trees, problem):
    right = [tree for tree in trees if is_right(tree, problem)]
    return sorted(tree for tree in right if len(tree) == min(map(len, right)))


def given_trees(problem):
    given = algebra.explicit_expression(algebra.bind_slots(problem.equations, problem.values))
    prefix = [node.operator if isinstance(node, algebra.Operation) else node for node in algebra.nodes(given)]
    return [tuple(map(SYMBOLS.index, prefix))] if all(node in SYMBOLS for node in prefix) else []


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("data")
parser.add_argument("--equations", action="store_true")
parser.add_argument("--epochs", type=int, default=20)
arguments = parser.parse_args()
torch.manual_seed(0)
splits = data.load_dataset(arguments.data)
known = {problem: given_trees(problem) if arguments.equations else [] for problem in splits.train}
ids = {word: i for i, word in enumerate(["<unknown>", *sorted({word for one in known for word in words(one)})])}
embedding = nn.Sequential(nn.Embedding(len(ids), WIDTH), nn.Dropout(0.3))
gru = nn.GRU(WIDTH, WIDTH // 2, bidirectional=True)
decoder = TreeDecoder(WIDTH, len(OPERATORS), len(CONSTANTS), dropout=0.1)
optimizer = torch.optim.Adam([*embedding.parameters(), *gru.parameters(), *decoder.parameters()], lr=5e-3)

for epoch in range(1, arguments.epochs + 1):
    for batch in torch.utils.data.DataLoader(splits.train, BATCH, shuffle=True, collate_fn=list):
        inputs = encode(batch)
        if not arguments.equations:
            for problem, drawn in zip(batch, decoder.sample(*inputs, SAMPLES, max_length=MAX_LENGTH), strict=True):
                known[problem] = shortest_right({*known[problem], *(tuple(one.symbols) for one in drawn)}, problem)
        counts = torch.tensor([len(known[problem]) for problem in batch])
        trees = [tree for problem in batch for tree in known[problem]]
        losses = decoder(*(x.repeat_interleave(counts, 0) for x in inputs), trees, reduction="none").loss
        # With these weights, the gradient is that of -ln(the summed probability of each problem's trees).
        shares = torch.cat([(-own).softmax(0) for own in losses.detach().split(counts.tolist())])
        optimizer.zero_grad()
        (shares @ losses / len(batch)).backward()
        optimizer.step()
    print(f"epoch {epoch}: {sum(bool(known[one]) for one in splits.train)} of {len(splits.train)} problems have a tree")

embedding.eval()
found = decoder.beam_search(*encode(splits.test))
solved = sum(is_right(best.symbols, problem) for (best,), problem in zip(found, splits.test, strict=True))
print(f"{solved} of {len(splits.test)} test problems are solved")
