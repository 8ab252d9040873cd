"""Generated batches for the tree decoder, and the bridge from a batch to the reference."""

import random
from dataclasses import dataclass, replace

import torch

from esib_fast import TreeDecoder
from esib_fast.decoders.tree.waves import Site
from esib_fast.ops.rows import Masks
from esib_fast.reference.tree import Machine, keep_all

OPERATORS, CONSTANTS = 3, 2


def make_decoder(d=19, e=7, dropout=0.0, seed=0, sharpness=3.0, operators=OPERATORS, constants=CONSTANTS, **symbols):
    """Larger weights than the initial ones, so that every input moves the logits and a wrong row shows."""
    torch.manual_seed(seed)
    decoder = TreeDecoder(d, operators, constants, e, dropout, **symbols)
    with torch.no_grad():
        for name, parameter in decoder.named_parameters():
            if name not in ("constants", "operators"):
                parameter *= sharpness
    return decoder


def random_tree(rng, size, slots, shape="any", ambiguous=0.25):
    """A prefix listing of `size` symbols; `shape` "left" or "right" makes it a chain."""
    first_slot = OPERATORS + CONSTANTS
    if size == 1:
        if slots > 1 and rng.random() < ambiguous:
            return [tuple(rng.sample(range(first_slot, first_slot + slots), rng.randint(2, slots)))]
        return [rng.randrange(OPERATORS, first_slot + slots)]
    left = {"left": size - 2, "right": 1, "any": rng.randrange(1, size - 1, 2)}[shape]
    subtrees = [random_tree(rng, part, slots, shape, ambiguous) for part in (left, size - 1 - left)]
    return [rng.randrange(OPERATORS), *subtrees[0], *subtrees[1]]


class _NotOnTheHost(torch.Tensor):
    is_cpu = False


@dataclass
class Batch:
    root: torch.Tensor
    tokens: torch.Tensor
    token_mask: torch.Tensor
    numbers: torch.Tensor
    number_mask: torch.Tensor
    targets: list

    @property
    def inputs(self):
        return self.root, self.tokens, self.token_mask, self.numbers, self.number_mask

    @property
    def floats(self):
        return self.root, self.tokens, self.numbers

    def to(self, device):
        return Batch(*(x.detach().to(device).requires_grad_(x.is_floating_point()) for x in self.inputs), self.targets)

    def only(self, problems):
        return Batch(*(x[problems] for x in self.inputs), [self.targets[b] for b in problems])

    def with_masks(self, where):
        """The decoder drops the padding of masks on the "host" and zeroes that of masks on the "device".

        CPU masks that claim to be elsewhere take the second path without a GPU.
        """

        def placed(mask):
            if where == "host":
                return mask.cpu()
            return mask.as_subclass(_NotOnTheHost) if mask.is_cpu else mask

        return replace(self, token_mask=placed(self.token_mask), number_mask=placed(self.number_mask))

    def with_gaps(self, seed=0):
        """Each problem's tokens and slots, in their order, at random places among the padding."""
        generator = torch.Generator().manual_seed(seed)

        def scattered(values, mask):
            new_mask = mask.gather(1, torch.rand(mask.shape, generator=generator).argsort(1))
            return torch.full_like(values, torch.nan).masked_scatter(new_mask[..., None], values[mask]), new_mask

        parts = *scattered(self.tokens, self.token_mask), *scattered(self.numbers, self.number_mask)
        spread = Batch(self.root, *parts, []).to("cpu")

        def moved(node, names):
            return tuple(names[symbol] for symbol in node) if isinstance(node, tuple) else names[node]

        spread.targets = [[moved(node, spread.symbols_of(b)) for node in own] for b, own in enumerate(self.targets)]
        return spread

    def symbols_of(self, b):
        """The decoder's number for each of the reference's symbols, which leave out absent slots."""
        first_slot = OPERATORS + CONSTANTS
        return [*range(first_slot), *(first_slot + slot for slot, real in enumerate(self.number_mask[b]) if real)]

    def with_targets(self, targets):
        return replace(self, targets=targets)


def make_batch(sizes, d=19, seed=0, shape="any", ambiguous=0.25, most_tokens=9, most_slots=4):
    """A problem for each tree size, with uneven numbers of tokens and slots. The padding is NaN."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    lengths = torch.tensor([rng.randint(1, most_tokens) for _ in sizes], dtype=torch.long)
    slots = torch.tensor([rng.randint(0, most_slots) for _ in sizes], dtype=torch.long)

    def padded(counts, width):
        mask = torch.arange(width) < counts[:, None]
        return torch.randn(len(sizes), width, d, generator=generator).masked_fill(~mask[..., None], torch.nan), mask

    targets = [random_tree(rng, size, n, shape, ambiguous) for size, n in zip(sizes, slots.tolist(), strict=True)]
    root = torch.randn(len(sizes), d, generator=generator)
    return Batch(root, *padded(lengths, most_tokens), *padded(slots, most_slots), targets).to("cpu")


def machine(decoder, batch, b, drop=keep_all, grammar=None):
    """The reference for problem b, in float64 on the CPU. Gradients flow to the decoder and to the batch."""
    weights = {name: parameter.cpu().double() for name, parameter in decoder.named_parameters()}
    token_mask, number_mask = (mask[b].as_subclass(torch.Tensor) for mask in (batch.token_mask, batch.number_mask))
    inputs = batch.root[b], batch.tokens[b][token_mask], batch.numbers[b][number_mask]
    return Machine(weights, *(x.cpu().double() for x in inputs), drop, grammar)


def same_masks(masks, schedule, b):
    """A `drop` for the reference that applies to problem b the masks that the native pass drew."""
    masks = Masks(None if masks.seed is None else masks.seed.cpu(), masks.p)
    first, end = schedule.problem_offsets[b : b + 2].tolist()
    rows = schedule.problem_rows[first:end].tolist()
    operator_of = {row: i for i, row in enumerate(schedule.operator_rows.tolist())}
    first_merge = int(schedule.leaves.max()) + len(schedule.mean_offsets)
    merge_of = {}

    def visit(step, subtree):
        """Numbers the merges below the node at `step`, whose embedding is `subtree`; returns the step after them."""
        if rows[step] not in operator_of:
            return step + 1
        if subtree is None:
            return visit(visit(step + 1, int(schedule.siblings[operator_of[rows[step]]])), None)
        merge = merge_of[step] = subtree - first_merge
        return visit(visit(step + 1, int(schedule.merge_lefts[merge])), int(schedule.merge_rights[merge]))

    visit(0, None)

    def drop(site, step, x):
        row = rows[step]
        number = {
            "children": operator_of.get(row),
            "merge": merge_of.get(step),
            "leaves": int(schedule.leaf_offsets[row]),
        }
        first_row = number.get(site, row)
        if first_row is None:  # A merge on the right spine: no logit reads it, as this NaN proves.
            return x.detach() * torch.nan
        ones = torch.ones(x.shape).view(-1, x.shape[-1])
        return x * masks.gather(torch.empty_like(ones), [(ones, None)], Site[site.upper()], first_row).view(x.shape)

    return drop


def with_machines(decoder, batch, **options):
    """The native output, and each problem's reference under the same masks."""
    torch.manual_seed(1)
    output = decoder(*batch.inputs, batch.targets, **options)
    torch.manual_seed(1)
    masks = Masks.draw(decoder.dropout, batch.root.device)
    return output, [machine(decoder, batch, b, same_masks(masks, output.schedule, b)) for b in range(len(batch.root))]


def run_both(decoder, batch, **options):
    """The native output, and the reference's logits and goals."""
    output, machines = with_machines(decoder, batch, **options)
    logits, goals = zip(*(m.teacher_force(t) for m, t in zip(machines, batch.targets, strict=True)), strict=True)
    return output, logits, goals


def gradients(loss, decoder, batch):
    names = [*dict(decoder.named_parameters()), "root", "tokens", "numbers"]
    tensors = [*decoder.parameters(), *batch.floats]
    return dict(zip(names, torch.autograd.grad(loss, tensors, materialize_grads=True), strict=True))
