"""Rates by layer (Howard and Ruder, ACL 2018): an encoder's lower layers need to change less than its upper ones."""

import re
from collections.abc import Collection

_INDEX = re.compile(r"\.(\d+)\.")


def layer_factors(names: Collection[str], decay: float) -> dict[str, float]:
    """What multiplies the rate of each of an encoder's weights: 1 in its last layer, and `decay` more for each below.

    A weight's layer is the first number in its name, and the embeddings lie below the first. Any other weight, such as
    that of a final norm, counts with the last layer. ALBERT's layers share their weights, and so are one.
    """
    layers = {name: int(found[1]) for name in names if (found := _INDEX.search(name))}
    last = max(layers.values(), default=0)
    return {name: decay ** (last - layers.get(name, -1 if "embedding" in name else last)) for name in names}
