"""Teacher forcing: subtree embeddings by height, goals by depth, then all logits at once.

`waves.py` gives each node its goal g and context c. With u = [g; c], and e for a leaf's embedding, a node's logits are

    operators:  W_op u + b_op                                [O]
    each leaf:  w_leaf · tanh(W_q u + W_k e + b_leaf)        [C + N]

and one softmax spans both.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from esib_fast.decoders.tree.inputs import Encoded, Weights
from esib_fast.decoders.tree.output import TreeOutput
from esib_fast.decoders.tree.schedule import Schedule
from esib_fast.decoders.tree.waves import Site, descend_goals, merge_subtrees
from esib_fast.ops.attention import own_key_scores
from esib_fast.ops.matmul import linear
from esib_fast.ops.rows import Masks, drop_rows


def _with_means(leaves: Tensor, schedule: Schedule) -> Tensor:
    """Appends the embedding of each ambiguous leaf: the mean of its slots."""
    members = len(schedule.mean_members)
    if not members:
        return leaves
    sizes = schedule.mean_offsets.diff()
    owners = torch.repeat_interleave(sizes, output_size=members)
    sums = leaves.new_zeros(len(sizes), leaves.shape[1])
    sums = sums.index_add(0, owners, leaves.index_select(0, schedule.mean_members))
    return torch.cat([leaves, sums / sizes.clamp(min=1)[:, None]])


def teacher_force(w: Weights, encoded: Encoded, schedule: Schedule, masks: Masks) -> TreeOutput:
    leaves = torch.cat([w.constants, encoded.numbers])
    subtrees = merge_subtrees(schedule, masks, _with_means(leaves, schedule), w)
    states, attention = descend_goals(schedule, masks, encoded, subtrees, w)

    if masks.seed is None:  # Without dropout all nodes of a problem share its leaves' keys.
        heads = states
        keys = drop_rows(linear(leaves, w.leaf_key), schedule.leaves, masks, Site.LEAVES)
    else:
        heads = drop_rows(states, None, masks, Site.HEADS)
        keys = linear(drop_rows(leaves, schedule.leaves, masks, Site.LEAVES), w.leaf_key)
    width = len(w.constants) + encoded.number_mask.shape[1]
    queries = linear(heads, w.leaf_query, w.leaf_bias)
    leaf_logits = own_key_scores(queries, keys, w.leaf_score, schedule.leaf_offsets, width)
    logits = torch.cat([linear(heads, w.operator_head, w.operator_bias).float(), leaf_logits], 1)
    if encoded.has_gaps:  # Past a problem's last slot the scores are -inf already.
        absent = pad(~encoded.number_mask, (len(w.operators) + len(w.constants), 0))
        logits = logits.masked_fill(absent.index_select(0, schedule.problems), -torch.inf)
    return TreeOutput(logits, states[:, : encoded.root.shape[1]], schedule, attention)
