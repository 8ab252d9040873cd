"""Random pointer decoders, encoded problems and targets, and the reference's view of them."""

import random

import numpy as np
import torch

from esib_fast import PointerDecoder
from esib_fast.decoders.pointer.arena import END, EQUALS, VARIABLE, Step
from esib_fast.decoders.pointer.layers import Memory
from esib_fast.encoder import PackedTokens
from esib_fast.reference.pointer import Pointer

CONSTANTS, OPERATORS = 3, 6


def make_decoder(width=12, heads=3, depth=2, seed=0, device="cpu", ending=0.0, dropout=0.0, constants=CONSTANTS):
    """Its weights are large enough for every one of them to matter. `ending` favours short labels."""
    torch.manual_seed(seed)
    decoder = PointerDecoder(
        width, OPERATORS - PointerDecoder.FIRST_OPERATOR, constants, heads, 2 * width + 1, depth, dropout
    )
    with torch.no_grad():
        for name, parameter in decoder.named_parameters():
            parameter.copy_(torch.randn_like(parameter) * 1.5 / width**0.5 + name.endswith("norm.weight"))
        decoder.operator_head.bias[[END, EQUALS]] += ending
    return decoder.to(device)


def make_memory(tokens, slots, width=12, seed=0, device="cpu"):
    generator = torch.Generator().manual_seed(seed)
    states, numbers = (
        torch.randn(sum(counts), width, generator=generator).to(device).requires_grad_() for counts in (tokens, slots)
    )
    packing = PackedTokens.build([[0] * count for count in tokens], torch.device(device))
    return Memory(states, packing, numbers, np.array(slots))


def make_targets(lengths, slots, seed=0):
    rng, targets = random.Random(seed), []
    for length, own in zip(lengths, slots, strict=True):
        steps, operands = [], list(range(CONSTANTS + own))
        for i in range(length):
            operator = EQUALS if i == length - 1 else rng.randrange(VARIABLE, OPERATORS)
            steps.append(Step(operator) if operator == VARIABLE else Step(operator, *rng.choices(operands, k=2)))
            operands += [CONSTANTS + own + i] * (operator != EQUALS)
        targets.append(tuple(steps))
    return targets


def references(decoder, memory):
    """One for each problem, in float64 on the CPU. Gradients flow back to the originals."""
    weights = {name: parameter.cpu().double() for name, parameter in decoder.named_parameters()}
    texts = memory.tokens.cpu().double().split(memory.packing.mask.sum(1).tolist())
    numbers = memory.numbers.cpu().double().split(memory.slots.tolist())
    return [Pointer(weights, decoder.heads, decoder.depth, *own) for own in zip(texts, numbers, strict=True)]
