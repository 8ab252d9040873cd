"""One ESIB network and one training iteration, a problem at a time on the stock encoder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from esib_fast.esib.recipe import EsibRecipe
from esib_fast.method import Example
from esib_fast.reference import losses
from esib_fast.reference.tree import Drop, Machine


@dataclass(frozen=True)
class Chance:
    """The randomness of one problem in one forward pass."""

    noise: Tensor | None
    drops: Sequence[Drop]
    """One for each decoder."""


@dataclass(frozen=True)
class Result:
    logits: Sequence[Tensor]
    goals: Sequence[Tensor]
    """Both have an entry for each decoder."""
    root: Tensor
    latent: tuple[Tensor, Tensor] | None
    """Mean and log-variance."""


class Network:
    """`encoder` is a Hugging Face model. `weights` holds the other parameters, named as in `esib.network.Network`."""

    def __init__(self, encoder: nn.Module, weights: Mapping[str, Tensor], state_norm: bool = False) -> None:
        self.encoder, self.weights, self.state_norm = encoder, weights, state_norm

    def _affine(self, name: str, x: Tensor) -> Tensor:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def __call__(self, example: Example, chance: Chance) -> Result:
        encoded = self.encoder(torch.tensor([example.tokens.ids])).last_hidden_state[0]
        states = self._affine("projection", encoded if self.state_norm else encoded.relu())
        if self.state_norm:
            states = (states - states.mean(1, keepdim=True)) / (states.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
        root, latent = states[0], None
        if chance.noise is not None:
            latent = mu, rho = self._affine("bottleneck.mean", root), self._affine("bottleneck.log_variance", root)
            root = self._affine("bottleneck.goal", mu + torch.exp(rho / 2) * chance.noise)
        numbers, forced = states[[at for (at,) in example.tokens.numbers]], []
        for prefix, target, drop in zip(("decoder.", "second_decoder."), example.target, chance.drops, strict=False):
            decoder = {name.removeprefix(prefix): weight for name, weight in self.weights.items()}
            forced.append(Machine(decoder, root, states, numbers, drop).teacher_force(target))
        logits, goals = zip(*forced, strict=True)
        return Result(logits, goals, root, latent)


def loss(recipe: EsibRecipe, examples: Sequence[Example], own: Sequence[Result], peer: Sequence[Result]) -> Tensor:
    """The mean over the decoders of CE + α SKL + β SDL, each on its own label, plus λ KL."""

    def of_decoder(k: int) -> Tensor:
        logits = [result.logits[k] for result in own]
        total = losses.cross_entropy(logits, [example.target[k] for example in examples], recipe.smoothing)
        if peer:
            alpha = recipe.mutual_weight * 16 / recipe.batch_size
            total = total + alpha * losses.mutual_kl(logits, [result.logits[k] for result in peer])
        distillation = losses.self_distillation([result.goals[k] for result in own], [result.root for result in own])
        return total + recipe.distillation_weight * distillation

    total = torch.stack([of_decoder(k) for k in range(recipe.decoder_count)]).mean()
    if latents := [result.latent for result in own if result.latent]:
        kl = losses.bottleneck_kl(*zip(*latents, strict=True))
        total = total + recipe.kl_weight * (kl if kl > recipe.free_nats else kl.detach())
    return total


def iteration(
    recipe: EsibRecipe,
    networks: Mapping[str, Network],
    examples: Sequence[Example],
    chances: Iterator[Sequence[Chance]],
    update: Callable[[str, Tensor], None],
) -> None:
    """Calls update(network, loss) for CN and then SN. Each forward pass takes the next entry of `chances`."""

    def run(name: str) -> list[Result]:
        return [networks[name](example, chance) for example, chance in zip(examples, next(chances), strict=True)]

    source = run("sn") if recipe.mutual_learning else []
    update("cn", loss(recipe, examples, run("cn"), source))
    if recipe.mutual_learning:
        collaborator = run("cn")
        update("sn", loss(recipe, examples, source if recipe.share_forward else run("sn"), collaborator))
