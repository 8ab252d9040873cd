"""Attention over listed rows of a cache, against plain torch."""

import pytest
import torch

from esib_fast.ops import cached

TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 2e-2, torch.float16: 2e-3}


@pytest.mark.emulated
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("heads", "size", "width", "shared"), [(1, 1, 1, False), (3, 13, 37, True), (2, 64, 5, False)])
def test_scores_and_attention_equal_torch(device, dtype, heads, size, width, shared):
    torch.manual_seed(0)
    queries = torch.randn(5, heads * size).to(device, dtype)
    cache = torch.randn(9, 2, 2 * heads * size).to(device, dtype)[:, 1]
    lists = torch.randint(-1, 9, (3 if shared else 5, width + 2), dtype=torch.int32).to(device)[:, :width]
    lists[0] = -1
    of_row = torch.tensor([2, 0, 1, 2, 2], dtype=torch.int32, device=device) if shared else None

    own = lists[of_row] if shared else lists
    keys, values = cache.float()[own].view(5, width, 2, heads, size).unbind(2)
    scores = torch.einsum("rhs,rjhs->rhj", queries.float().view(5, heads, size), keys) / size**0.5
    scores = scores.masked_fill(own[:, None] < 0, -torch.inf)
    attended = torch.einsum("rhj,rjhs->rhs", scores.softmax(2).nan_to_num(0), values)

    found = cached.dots(queries, cache[:, : heads * size], lists, of_row, heads, softmax=False)
    torch.testing.assert_close(found, scores.flatten(1), atol=1e-5, rtol=1e-5)
    found, tolerance = cached.attend(queries, cache, lists, of_row, heads), TOLERANCES[dtype]
    torch.testing.assert_close(found.float(), attended.flatten(1), atol=tolerance, rtol=tolerance)
