"""Random trees, for all problems at once, on the network and the arena of the search.

Each sample is a beam of one, its lane. With Gumbel noise G on every symbol, the best of ln p / temperature + G is a
draw from the softmax at that temperature, and the best among those that the grammar and the length limit allow is a
draw from the softmax over these. A problem's lanes all read the one copy of its tokens and leaves.
"""

import math
from dataclasses import replace
from itertools import chain
from numbers import Real

import torch
from torch import Tensor
from torch.nn.functional import pad

from esib_fast.decoders.arena import Beam, Hypothesis
from esib_fast.decoders.tree.arena import Lanes
from esib_fast.decoders.tree.grammar import Roles
from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.decoders.tree.search import SearchNetwork
from esib_fast.decoders.tree.search_weights import SearchWeights
from esib_fast.runtime.transfer import to_device

_MOST_SAMPLES = 100_000


def _with_noise(log_p: Tensor, lanes: Tensor, count: int, temperature: float, rng: torch.Generator | None) -> Tensor:
    """The noise goes by lane, since a GPU puts a round's rows in any order and a seed must repeat its trees."""
    waits = torch.empty(count, log_p.shape[1], dtype=torch.float32, device=log_p.device if rng is None else rng.device)
    waits = to_device(waits.exponential_(generator=rng), log_p.device).index_select(0, lanes)
    gumbel = -waits.clamp(min=torch.finfo(torch.float32).tiny).log()
    # Either has the same best symbol. Scaling down cannot overflow.
    return log_p / temperature + gumbel if temperature > 1 else log_p + temperature * gumbel


def sample(
    w: SearchWeights,
    encoded: Encoded,
    samples: int,
    temperature: float,
    max_length: int,
    generator: torch.Generator | None,
    roles: Roles,
) -> list[list[Hypothesis]]:
    if not isinstance(samples, int) or not 1 <= samples <= _MOST_SAMPLES:
        raise ValueError(f"samples must be an integer from 1 to {_MOST_SAMPLES}, not {samples!r}")
    if not (isinstance(temperature, Real) and 0 < temperature < math.inf):
        raise ValueError(f"temperature must be a finite number above 0, not {temperature!r}")
    if not isinstance(generator, torch.Generator | None):
        raise TypeError(f"generator must be a torch.Generator, not {type(generator).__name__}")
    beam, operators = Beam(1, 1, max_length), w.operators
    if not len(encoded.root):
        return []
    network = SearchNetwork(w, encoded)
    has_leaf = pad(encoded.number_mask, (len(w.constants), 0), value=True)
    absent = pad(~has_leaf, (operators, 0))
    arena = Lanes(has_leaf, samples, beam, operators=operators, roles=roles)
    network.root_goals(arena.capacity, samples)
    scores = has_leaf.new_zeros(len(has_leaf) * samples, dtype=torch.float32)
    while True:
        lanes = arena.problems
        problems = lanes // samples
        logits = torch.cat(network.logits(arena.rows, problems), 1)
        log_p = logits.masked_fill(absent.index_select(0, problems), -torch.inf).log_softmax(1)
        noisy = _with_noise(log_p, lanes, len(scores), temperature, generator)
        arena.offer(noisy[:, :operators], noisy[:, operators:])
        scores.index_add_(0, lanes, log_p.gather(1, arena.taken())[:, 0])
        arena.rescore(scores.index_select(0, lanes))
        if (new := arena.next_round()) is None:
            break
        network.child_goals(replace(new, leaves=arena.shared_leaves(new.leaves, network.leaf_offsets)))
    found = arena.result().hypotheses
    return [list(chain.from_iterable(found[first : first + samples])) for first in range(0, len(found), samples)]
