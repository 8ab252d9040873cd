"""The pointer decoder in plain torch, on padded batches. Its search has no cache, and drops finished hypotheses."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from esib_fast.bench.baselines import BaselineDecoder, Best, Padded, stock_copy, without_cudnn_attention
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.arena import BEGIN, END, EQUALS, VARIABLE, Step, Target
from esib_fast.decoders.pointer.layers import Attention, PointerLayers, position_codes


class _Hypothesis(NamedTuple):
    problem: int
    steps: tuple[Step, ...] = ()
    score: float = 0.0

    @property
    def is_finished(self) -> bool:
        return bool(self.steps) and self.steps[-1].operator == END


class PlainPointer(BaselineDecoder):
    """It reads `Padded` inputs, but for their roots."""

    name, batch_size = "plain torch, batched", 40

    def __init__(self, decoder: PointerLayers) -> None:
        super().__init__()
        self.decoder, self.smoothing = stock_copy(decoder), 0.0
        self.eval()

    def _attend(self, layer: Attention, y: Tensor, seen: Tensor, mask: Tensor | None) -> Tensor:
        p = self.decoder.dropout if self.training else 0.0
        inputs = layer.query(y), layer.key(seen), layer.value(seen)
        q, k, v = (x.unflatten(2, (self.decoder.heads, -1)).transpose(1, 2) for x in inputs)
        out = functional.scaled_dot_product_attention(q, k, v, mask, p, is_causal=mask is None)
        return layer.norm(y + functional.dropout(layer.out(out.transpose(1, 2).flatten(2)), p))

    def _feed_forward(self, y: Tensor) -> Tensor:
        layer, p = self.decoder.feed_forward, self.decoder.dropout if self.training else 0.0
        inner = functional.dropout(functional.gelu(layer.expand(y), approximate="tanh"), p)
        return layer.norm(y + functional.dropout(layer.contract(inner), p))

    def _logits(self, batch: Padded, prefixes: Sequence[Sequence[Step]]) -> tuple[Tensor, Tensor]:
        """After BEGIN and each step: of the operators [B, T, O], and of the operands [B, T, 2, K]."""
        d, device, length = self.decoder, batch.root.device, 1 + max(map(len, prefixes))
        rows = [[Step(BEGIN), *own, *[Step(END)] * (length - 1 - len(own))] for own in prefixes]
        read = torch.tensor(rows).to(device)
        codes, constants = position_codes(length, d.width, device), d.constants.expand(len(read), -1, -1)
        # Each problem numbers its steps from the end of its own slots.
        slots, room = batch.number_mask.sum(1, keepdim=True), batch.numbers.shape[1]
        columns = torch.arange(len(d.constants) + room + length, device=device)
        steps = columns - len(d.constants) - slots
        order = torch.where(steps < 0, columns, columns + room - slots).clamp(max=len(columns) - 1)
        problems = torch.arange(len(read), device=device)[:, None]

        contexts = constants, batch.numbers, codes.expand(len(read), -1, -1)
        table = torch.cat([d.source_scale * source + x for source, x in zip(d.sources, contexts, strict=True)], 1)
        operands = table[problems, order][problems[..., None], read[..., 1:]] * (read[..., 1:, None] >= 0)
        operators = d.operator_norm(d.operator_scale * d.operators[read[..., 0]] + codes)
        y = d.input(torch.cat([operators, d.operand_norm(operands).flatten(2)], 2))
        with without_cudnn_attention():
            for _ in range(d.depth):
                y = self._attend(d.own, y, y, None)
                y = self._attend(d.cross, y, batch.tokens, batch.token_mask[:, None, None])
                y = self._feed_forward(y)

        candidates = torch.cat([constants, batch.numbers, y], 1)[problems, order]
        pairs = (d.first_query, d.first_key), (d.second_query, d.second_key)
        logits = torch.stack([query(y) @ key(candidates).mT for query, key in pairs], 2).float() * d.width**-0.5
        is_equation = (steps >= 0) & (read[..., 0].gather(1, (steps + 1).clamp(0, length - 1)) == EQUALS)
        masked = (steps[:, None] >= torch.arange(length, device=device)[:, None]) | is_equation[:, None]
        return d.operator_head(y).float(), logits.masked_fill(masked[:, :, None], -torch.inf)

    def forward(self, batch: Padded, targets: Sequence[Target]) -> tuple[Tensor, Tensor]:
        """The operators' logits and the smoothed loss."""
        operators, operands = self._logits(batch, targets)
        problems, length = operators.shape[:2]
        rows = [[*own, Step(END), *[Step(-1)] * (length - 1 - len(own))] for own in targets]
        gold, total = torch.tensor(rows).to(operators.device), operators.new_zeros(())
        for logits, wanted in (operators, gold[..., 0]), (operands, gold[..., 1:]):
            log_p = logits.log_softmax(-1).masked_fill(logits.isneginf(), 0)
            own = log_p.gather(-1, wanted.clamp(min=0)[..., None])[..., 0]
            others = (log_p.sum(-1) - own) / logits.isfinite().sum(-1)
            total = total - (((1 - self.smoothing) * own + self.smoothing * others) * (wanted >= 0)).sum()
        return operators, total / (problems * (length + 1))

    @torch.no_grad()
    def search(self, batch: Padded, beam: Beam) -> list[Best]:
        beams = [[_Hypothesis(b)] for b in range(len(batch.root))]
        while live := [one for own in beams for one in own if not one.is_finished]:
            rows = Padded(*(x[[one.problem for one in live]] for x in batch))
            operators, operands = (x[:, -1] for x in self._logits(rows, [one.steps for one in live]))
            operators[:, BEGIN] = -torch.inf
            operators[[not one.steps or one.steps[-1].operator != EQUALS for one in live], END] = -torch.inf
            operators, room = operators.log_softmax(1), beam.max_length - len(live[0].steps)
            needed = [{END: 1, EQUALS: 2}.get(operator, 3) for operator in range(operators.shape[1])]
            operators[:, [steps > room for steps in needed]] = -torch.inf

            size, (first, second) = operands.shape[2], operands.log_softmax(2).unbind(1)
            triples = operators[:, EQUALS:, None, None] + first[:, None, :, None] + second[:, None, None]
            top = torch.cat([operators[:, : VARIABLE + 1], triples.flatten(1)], 1).topk(beam.beam_size)
            beams = [[one for one in own if one.is_finished] for own in beams]
            for one, scores, choices in zip(live, top.values.tolist(), top.indices.tolist(), strict=True):
                for score, choice in zip(scores, choices, strict=True):
                    operator, pair = divmod(choice - EQUALS, size**2)
                    step = Step(choice) if choice < EQUALS else Step(EQUALS + operator, *divmod(pair, size))
                    if score > -torch.inf:
                        beams[one.problem].append(_Hypothesis(one.problem, (*one.steps, step), one.score + score))
            beams = [sorted(own, key=lambda one: -one.score)[: beam.beam_size] for own in beams]
        return [(own[0].steps[:-1], own[0].score) for own in beams]
