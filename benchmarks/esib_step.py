"""A whole ESIB iteration against the usual way to write one. The encoder has the base shape and random weights."""

import copy
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import peer
import torch
import transformers
import tree_peer
from contest import Contest
from torch import Tensor, nn
from workload import Inputs, Workload

from esib_fast.encoder import Encoder
from esib_fast.encoder.transformer import model_options
from esib_fast.esib.model import Esib
from esib_fast.esib.network import Batch, Network
from esib_fast.recipes import EsibRecipe
from esib_fast.training.learner import Optimizers, compute_dtype

_BASE = {"model_type": "bert", "vocab_size": 21128 + 15}  # BERT's defaults are the base shape.
_TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


class _Usual(nn.Module):
    """A copy of a network: the stock encoder on a padded batch, and the peer's step-by-step decoder."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        config = transformers.AutoConfig.for_model(**network.encoder.config)
        self.encoder = transformers.AutoModel.from_config(config, **model_options(config))
        self.encoder.load_state_dict(network.encoder.model.state_dict())
        assert network.bottleneck is not None
        self.projection, self.bottleneck = copy.deepcopy(network.projection), copy.deepcopy(network.bottleneck)
        self.decoder = tree_peer.Peer.like(network.decoder, network.decoder.dropout)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits, and cross-entropy plus the bottleneck's KL."""
        tokens = batch.tokens
        encoded = self.encoder(input_ids=tokens.pad(tokens.ids).long(), attention_mask=tokens.mask.long())
        states = self.projection(encoded.last_hidden_state.relu())
        root, kl = self.bottleneck(states[:, 0], self.training)
        numbers = states.new_zeros(*batch.slots.shape, states.shape[2])
        numbers[batch.number_mask] = states.flatten(0, 1)[tokens.places[batch.numbers]]
        inputs = Inputs(root, states, tokens.mask, numbers, batch.number_mask)
        logits, cross_entropy = self.decoder(self.decoder.prepare(inputs), batch.targets)
        return logits.float(), cross_entropy + kl


def _mutual_kl(logits: Tensor, other: Tensor, targets: Sequence[Any]) -> Tensor:
    lengths = torch.tensor([len(target) for target in targets], device=logits.device)
    real = torch.arange(logits.shape[1], device=logits.device) < lengths[:, None]
    log_p, log_q = logits.log_softmax(2), other.log_softmax(2)
    return (((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(2) * real).sum() / 2


def esib_step(workload: Workload) -> Contest:
    """SN and CN updated on 2 shuffled batches of 16 (20 on a GPU), both sides in the default precision."""
    device, trained = workload.device, workload.model
    # The peer's masks, at -1e12, overflow float16.
    recipe = EsibRecipe(precision="float32" if compute_dtype("auto", device) == torch.float16 else "auto")
    if workload.tiny:
        recipe = replace(recipe, hidden_size=32, operator_size=32)
    torch.manual_seed(0)
    encoders = [Encoder.from_config(_BASE | _TINY if workload.tiny else _BASE) for _ in range(2)]
    model = Esib(recipe, trained.tokenizer, encoders, trained.vocabulary, trained.max_length).to(device)
    learner = Optimizers(model, steps_per_epoch=1323)
    networks = [network for network in model.networks.values() if isinstance(network, Network)]
    usual = [_Usual(network).to(device) for network in networks]
    optimizers = [torch.optim.AdamW(one.parameters(), 5e-5, weight_decay=recipe.weight_decay) for one in usual]
    batches = [
        model.collate(examples) for examples in workload.shuffled_batches(20 if device.type == "cuda" else 2, 16)
    ]

    errors = []
    with torch.no_grad():
        for batch in batches:
            own, (_, other) = networks[0].eval()(batch), usual[0].eval()(batch)
            errors.append(abs((own.tree.loss + own.kl - other) / other).item())
    for module in model, *usual:
        module.train()

    def ours(batches: list[Batch] = batches) -> None:
        for batch in batches:
            model.step(batch, learner)

    def baseline(batches: list[Batch] = batches) -> None:
        for batch in batches:
            for own, other, optimizer in zip(usual, reversed(usual), optimizers, strict=True):
                with learner.autocast():
                    with torch.no_grad():
                        other_logits, _ = other(batch)
                    logits, loss = own(batch)
                (loss + recipe.mutual_weight * _mutual_kl(logits, other_logits, batch.targets)).backward()
                optimizer.step()
                optimizer.zero_grad()

    figures = {
        "agreement": statistics.fmean(error < 1e-4 for error in errors),
        "largest_loss_error": max(errors),
        "batches": len(batches),
        "precision": str(learner.dtype).removeprefix("torch."),
    }
    ours(batches[:1])
    baseline(batches[:1])
    name = f"padded encoder, {peer.NAME} decoder, four passes, stock AdamW"
    return Contest(ours, baseline, name, lambda *_: figures, repeats=3, baseline_repeats=2)
