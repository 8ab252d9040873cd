"""Beam search over 3-tuples, for all problems at once. The same driver serves every device.

A hypothesis is a list of steps (operator, first operand, second operand), and its score is the sum over them of
ln p(operator) + ln p(first) + ln p(second), without the operands of an operator that takes none. It is one row of the
arena. A round runs the decoder on the newest rows alone: each attends to the cached keys and values of its ancestors,
which it lists, and gives logits [rows, O] and [rows, 2K]. `forcing.py` has the formulas.
"""

import torch
from torch import Tensor

from esib_fast.decoders.arena import Beam, SearchResult, free_rows, grown
from esib_fast.decoders.pointer.arena import PointerArena, Target
from esib_fast.decoders.pointer.layers import Memory, PointerLayers, cast, stacked
from esib_fast.ops import cached
from esib_fast.ops.matmul import linear
from esib_fast.ops.rows import joined
from esib_fast.runtime.devices import matmul_dtype
from esib_fast.runtime.memory import empty

_SQUARES_A_PASS = 14  # In each pass of the layer, a row meets about so many d × d matrices.
_PASS_SECONDS = 4.5e-4  # Of the host, so 2.7 ms for a round of six passes.


class _Network:
    """The float side of a search. Whatever does not depend on a hypothesis is computed once, here."""

    def __init__(self, decoder: PointerLayers, memory: Memory, max_length: int, capacity: int) -> None:
        self.decoder, own, cross, packing = decoder, decoder.own, decoder.cross, memory.packing
        tokens, numbers = (x.to(decoder.constants.dtype) for x in (memory.tokens, memory.numbers))
        self.operators, self.operands = decoder.input_tables(numbers, max_length)
        self.own_maps = stacked(own.key, own.value, own.query)
        self.query_maps = stacked(decoder.first_query, decoder.second_query)
        self.key_maps = stacked(decoder.first_key, decoder.second_key)

        self.texts = linear(tokens, *stacked(cross.key, cross.value))
        self.text_rows = packing.spread.view_as(packing.mask).masked_fill(~packing.mask, -1)
        # The key and value of each pass. Its query comes from the same matmul, and lies where the next key will.
        self.prefixes = empty(tokens, capacity, (2 * decoder.depth + 1) * decoder.width)
        leaves = torch.cat([decoder.constants, numbers])
        self.leaves, self.pointer_keys = len(leaves), empty(tokens, len(leaves) + capacity, 2 * decoder.width)
        linear(leaves, *self.key_maps, out=self.pointer_keys[: self.leaves])

    def logits(self, arena: PointerArena) -> tuple[Tensor, Tensor]:
        """Of the operators, and of both operands side by side, at the arena's newest rows."""
        decoder, rows, paths, problems = self.decoder, arena.rows, arena.paths, arena.problems
        own, cross, heads, width = decoder.own, decoder.cross, decoder.heads, decoder.width
        key_rows = slice(self.leaves + rows.start, self.leaves + rows.stop)
        self.prefixes = grown(self.prefixes, rows.start, rows.stop)
        self.pointer_keys = grown(self.pointer_keys, key_rows.start, key_rows.stop)

        y = decoder.input(joined(list(zip((self.operators, self.operands, self.operands), arena.plan, strict=True))))
        for start in range(0, 2 * width * decoder.depth, 2 * width):
            queries = linear(y, *self.own_maps, out=self.prefixes[rows, start : start + 3 * width])[:, 2 * width :]
            cache = self.prefixes[:, start : start + 2 * width]
            y = own.residual(y, cached.attend(queries, cache, paths, None, heads))
            y = cross.residual(y, cached.attend(cross.query(y), self.texts, self.text_rows, problems, heads))
            y = decoder.feed_forward(y)
        linear(y, *self.key_maps, out=self.pointer_keys[key_rows])
        operands = cached.dots(linear(y, *self.query_maps), self.pointer_keys, arena.candidates, None, 2, softmax=False)
        return decoder.operator_head(y).float(), operands


@torch.no_grad()
def search(decoder: PointerLayers, memory: Memory, beam: Beam) -> SearchResult[tuple[Target, float]]:
    """Scored hypotheses, each of which ends within `max_length` steps, END included. There is no dropout."""
    if beam.max_length < 2:
        raise ValueError(f"max_length must be at least 2, not {beam.max_length}")
    device, dtype = decoder.constants.device, matmul_dtype(decoder.constants)
    if dtype != decoder.constants.dtype:  # Anew at each call, so that a change of the weights leaves nothing stale.
        decoder = cast(decoder, dtype, dtype)
    with torch.autocast(device.type, enabled=False):
        arena = PointerArena(memory.slots, device, beam, constants=len(decoder.constants))
        free = free_rows(decoder.constants, _SQUARES_A_PASS * decoder.width**2, _PASS_SECONDS)
        network = _Network(decoder, memory, beam.max_length, arena.capacity)
        arena.offer(*network.logits(arena))
        while arena.next_round(free):
            arena.offer(*network.logits(arena))
    result = arena.result()
    hypotheses = [[(arena.steps(one.symbols), one.score) for one in own] for own in result.hypotheses]
    return SearchResult(hypotheses, result.rows, result.rounds)
