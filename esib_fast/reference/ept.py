"""One EPT network and one training iteration, a problem at a time on the stock encoder and without dropout."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from esib_fast.ept.recipe import EptRecipe
from esib_fast.method import Example
from esib_fast.reference.losses import mutual_kl
from esib_fast.reference.pointer import Pointer, batch_loss


class Network:
    """`encoder` is a Hugging Face model. `weights` holds the other parameters, named as in `ept.network.Network`."""

    def __init__(self, encoder: nn.Module, weights: Mapping[str, Tensor], heads: int, depth: int) -> None:
        self.encoder, self.weights, self.heads, self.depth = encoder, weights, heads, depth

    def __call__(self, example: Example, decoder: int) -> Pointer:
        states = self.encoder(torch.tensor([example.tokens.ids])).last_hidden_state[0]
        if "projection.weight" in self.weights:
            states = states @ self.weights["projection.weight"].T + self.weights["projection.bias"]
        numbers = torch.stack([states[places].mean(0) for places in example.tokens.numbers])
        weights = {name.removeprefix(f"decoders.{decoder}."): weight for name, weight in self.weights.items()}
        return Pointer(weights, self.heads, self.depth, states, numbers)


def loss(recipe: EptRecipe, examples: Sequence[Example], own: Network, peer: Network | None) -> Tensor:
    """The mean over the decoders of CE + 100 α Σ_choices SKL / (B (longest L + 2)), where CE has that divisor too."""

    def choices(network: Network, decoder: int) -> list[Tensor]:
        """They differ in their number of classes, so each is a matrix of one row."""
        return [logits[None] for one in examples for logits, _ in network(one, decoder).choices(one.target[decoder])]

    losses = []
    for decoder in range(recipe.decoder_count):
        targets = [example.target[decoder] for example in examples]
        total = batch_loss([own(example, decoder) for example in examples], targets, recipe.smoothing)
        if peer is not None:
            divergence = mutual_kl(choices(own, decoder), choices(peer, decoder))
            total = total + 100 * recipe.mutual_weight * divergence / (len(targets) * (max(map(len, targets)) + 2))
        losses.append(total)
    return torch.stack(losses).mean()


def iteration(
    recipe: EptRecipe,
    networks: Mapping[str, Network],
    examples: Sequence[Example],
    update: Callable[[str, Tensor], None],
) -> None:
    """Calls update(network, loss) for "ept", and then for "sn", whose peer has been updated."""
    update("ept", loss(recipe, examples, networks["ept"], networks["sn"] if recipe.mutual_learning else None))
    if recipe.mutual_learning:
        update("sn", loss(recipe, examples, networks["sn"], networks["ept"]))
