"""One LAMB update of one tensor."""

import math

from torch import Tensor


def lamb(w: Tensor, gradient: Tensor, m: Tensor, v: Tensor, t: int, rate: float) -> tuple[Tensor, Tensor, Tensor]:
    """w, m and v after update t, counted from 1."""
    m = 0.9 * m + 0.1 * gradient
    v = 0.999 * v + 0.001 * gradient**2
    u = m / (v.sqrt() + 1e-8)
    w_norm, u_norm = math.sqrt((w**2).sum()), math.sqrt((u**2).sum())
    r = min(w_norm, 10) / u_norm if w_norm and u_norm else 1
    return w - rate * math.sqrt(1 - 0.999**t) / (1 - 0.9**t) * r * u, m, v
