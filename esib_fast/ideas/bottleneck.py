"""The variational bottleneck: a problem's vector passes a small Gaussian latent (Alemi et al., ICLR 2017)."""

import torch
from torch import Tensor, nn

from esib_fast.ops.matmul import Linear


class Bottleneck(nn.Module):
    def __init__(self, width: int, latent_size: int) -> None:
        super().__init__()
        self.mean, self.log_variance = Linear(width, latent_size), Linear(width, latent_size)
        self.goal = Linear(latent_size, width)

    def forward(
        self, vectors: Tensor, sample: bool, generator: torch.Generator | None = None, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The root goals W z + b, [B, d], with z = μ + exp(ρ/2) ε and ε ~ N(0, I); and the KL divergence from N(0, I),

            ½ Σ_k (μ_k² + exp ρ_k − 1 − ρ_k),

        as a mean over the problems, or their sum with `weights` [B].
        """
        mean, log_variance = self.mean(vectors).float(), self.log_variance(vectors).float()
        latent = mean
        if sample:
            noise = torch.randn(mean.shape, generator=generator, dtype=mean.dtype, device=mean.device)
            latent = mean + (log_variance / 2).exp() * noise
        divergences = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        return self.goal(latent), divergences.mean() if weights is None else (divergences * weights).sum()


def above(kl: Tensor, free_nats: float) -> Tensor:
    """The KL term, with a gradient only while it exceeds `free_nats`: "free bits" (Kingma et al., NIPS 2016)."""
    return torch.where(kl > free_nats, kl, kl.detach()) if free_nats else kl
