"""Comparisons of a whole training step, in the default precision, with the optimiser.

Unless the model is the user's, it has the paper's base size and random weights, on which the work does not depend.
"""

import copy
import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.bench.agreement import same_numbers
from esib_fast.bench.baselines import Baselines
from esib_fast.bench.comparison import Comparison, Figures, Implementation
from esib_fast.bench.meters import Job
from esib_fast.bench.networks import ept_of, esib_of, first_network, shuffled_batches
from esib_fast.bench.plain_networks import PaddedBatch, PlainEpt, PlainEsib
from esib_fast.bench.workload import Workload
from esib_fast.encoder import Encoder
from esib_fast.ept.model import Ept
from esib_fast.ept.recipe import EptRecipe
from esib_fast.esib.model import Esib
from esib_fast.esib.network import Network
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.method import Example, Learner, Model
from esib_fast.training.optimization.lamb import Lamb
from esib_fast.training.optimization.learner import Optimizers, compute_dtype

BERT = {"model_type": "bert", "vocab_size": 21128 + 15}  # Its defaults are the base shape.
ALBERT = {"model_type": "albert", "hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
_PAPER = EsibRecipe(state_norm=False, decoder_gain=1.0)
_TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}

Case = Sequence[Example]


def _precision(device: torch.device) -> Any:
    """The baselines' masks, at -1e12, overflow float16."""
    return "float32" if compute_dtype("auto", device) == torch.float16 else "auto"


class _NotingLearner:
    """A learner that only notes each loss, with its gradient at the far end of the encoder."""

    def __init__(self, networks: Any) -> None:
        self._networks = networks
        self.found: list[Tensor] = []

    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def update(self, network: str, loss: Tensor) -> None:
        first = next(one for one in self._networks[network].encoder.parameters() if one.requires_grad)
        self.found += loss.detach()[None], *torch.autograd.grad(loss, first)


class _StockLearner:
    """A baseline's learner: an optimiser for each network, and torch's autocast to the float type that ours uses."""

    def __init__(self, optimizers: Mapping[str, torch.optim.Optimizer], model: Model, clip_norm: float = 0) -> None:
        self._optimizers, self._device, self._clip_norm = optimizers, model.device, clip_norm
        self._dtype = compute_dtype(model.recipe.precision, model.device)

    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext() if self._dtype == torch.float32 else torch.autocast(self._device.type, self._dtype)

    def update(self, network: str, loss: Tensor) -> None:
        optimizer = self._optimizers[network]
        loss.backward()
        if self._clip_norm:
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], self._clip_norm)
        optimizer.step()
        optimizer.zero_grad()


def _steps(
    name: str, networks: nn.ModuleDict, step: Callable[[Case, Any], Any], learner: Any, repeats: int
) -> Implementation:
    def prepare(cases: Sequence[Case]) -> Job:
        networks.train()
        return lambda: [step(case, learner) for case in cases]

    def without_dropout(cases: Sequence[Case]) -> list[Tensor]:
        noting = _NotingLearner(networks.eval())
        step(cases[0], noting)
        return noting.found

    return Implementation(name, prepare, repeats, without_dropout=without_dropout)


def _figures(cases: Sequence[Case], learner: Optimizers) -> Figures:
    lengths = [[len(example.tokens.ids) for example in case] for case in cases]
    real, padded = sum(map(sum, lengths)), sum(len(own) * max(own) for own in lengths)
    precision = str(learner.dtype).removeprefix("torch.")
    return {"batches": len(cases), "tokens": real, "padding": 1 - real / padded, "precision": precision}


def _mutual_kl(logits: Tensor, other: Tensor, targets: Sequence[Any]) -> Tensor:
    lengths = torch.tensor([len(target) for target in targets], device=logits.device)
    real = torch.arange(logits.shape[1], device=logits.device) < lengths[:, None]
    log_p, log_q = logits.log_softmax(2), other.log_softmax(2)
    return (((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(2) * real).sum() / 2


def _two_network_model(workload: Workload) -> Esib:
    trained, device = esib_of(workload), workload.device
    torch.manual_seed(0)
    if workload.is_users:
        shape = {key: getattr(trained.recipe, key) for key in (*trained.recipe.SHAPE, "dropout")}
        recipe, encoder = (
            EsibRecipe.from_settings(shape | {"mutual_learning": True, "rule": 0}),
            first_network(trained).encoder,
        )
    elif workload.tiny:
        recipe, encoder = replace(_PAPER, hidden_size=32, operator_size=32), Encoder.from_config(BERT | _TINY)
    else:
        recipe, encoder = _PAPER, Encoder.from_config(BERT)
    recipe, encoders = replace(recipe, precision=_precision(device)), [copy.deepcopy(encoder) for _ in range(2)]
    return Esib(recipe, trained.tokenizer, encoders, trained.vocabulary, trained.max_length).to(device)


def esib_baseline(model: Esib, make: Callable[[Any], Any]) -> Implementation:
    recipe, networks, optimizers = model.recipe, {}, {}
    for name, network in model.networks.items():
        assert isinstance(network, Network)
        networks[name] = PlainEsib(network, make(network.decoder))
        optimizers[name] = torch.optim.AdamW(networks[name].parameters(), 5e-5, weight_decay=recipe.weight_decay)

    def step(case: Case, learner: Any) -> None:
        batch, targets = PaddedBatch.build(case, model.device), [example.target[0] for example in case]
        for own, other in ("cn", "sn"), ("sn", "cn"):
            with learner.autocast():
                with torch.no_grad():
                    other_logits, _ = networks[other](batch, targets)
                logits, loss = networks[own](batch, targets)
            learner.update(own, loss + recipe.mutual_weight * _mutual_kl(logits, other_logits, targets))

    title = f"padded encoder, decoder of {networks['cn'].decoder.name}, four passes, stock AdamW"
    return _steps(title, nn.ModuleDict(networks), step, _StockLearner(optimizers, model), 2)


def esib_step(workload: Workload, baselines: Baselines) -> Comparison:
    """SN and CN updated on 2 shuffled batches of 16 (20 on a GPU)."""
    model = _two_network_model(workload)
    others = {key: esib_baseline(model, make) for key, make in baselines.items()}
    recipe, learner = model.recipe, Optimizers(model, 1000)
    cases = shuffled_batches(workload, 20 if workload.device.type == "cuda" else 2)

    def ours(passes: int) -> Implementation:
        def step(case: Case, learner: Learner) -> None:
            model.recipe = replace(recipe, share_forward=passes == 3)
            model.step(model.collate(case), learner)

        return _steps(f"{passes} passes", model.networks, step, learner, 3)

    figures, variants = partial(_figures, cases, learner), {"four_passes": ours(4)}
    return Comparison(cases, sum(map(len, cases)), ours(3), others, same_numbers, figures, variants, learner.dtype)


def _two_decoder_model(workload: Workload) -> Ept:
    trained = ept_of(workload)
    torch.manual_seed(0)
    recipe = trained.recipe if workload.is_users else EptRecipe(batch_tokens=256 if workload.tiny else 2048)
    recipe = replace(
        recipe, optimizer="lamb", accumulation=1, precision=_precision(workload.device), mutual_learning=False
    )
    if workload.is_users:
        encoder, labels = copy.deepcopy(trained.network.encoder), trained
    else:
        encoder = Encoder.from_config(ALBERT | _TINY if workload.tiny else ALBERT)
        labels = Ept.build(replace(recipe, encoder="scratch"), workload.training)
    return Ept(recipe, trained.tokenizer, encoder, labels.vocabulary, labels.max_length).to(workload.device)


def ept_baseline(model: Ept, make: Callable[[Any], Any]) -> Implementation:
    """torch has no LAMB, so this baseline uses ours."""
    decoders = [make(decoder) for decoder in model.decoders]
    for decoder in decoders:
        decoder.smoothing = model.recipe.smoothing
    network = PlainEpt(model.network, decoders)
    stock = _StockLearner({"ept": Lamb(network.parameters(), 1e-5)}, model, model.recipe.clip_norm)

    def step(case: Case, learner: Any) -> None:
        with learner.autocast():
            loss = network(PaddedBatch.build(case, model.device), [example.target for example in case])
        learner.update("ept", loss)

    return _steps(f"{decoders[0].name}, padded", nn.ModuleDict({"ept": network}), step, stock, 3)


def ept_step(workload: Workload, baselines: Baselines) -> Comparison:
    """Two decoders updated by LAMB on 2 of an epoch's batches of 2,048 tokens (all of them on a GPU)."""
    model = _two_decoder_model(workload)
    examples = [example for _, example in workload.usable(workload.training, labelled=True, model=model)]
    others = {key: ept_baseline(model, make) for key, make in baselines.items()}
    cases, learner = model.batches(examples, random.Random(0)), Optimizers(model, 1000)
    if workload.device.type != "cuda":
        cases = [cases[len(cases) // 3], cases[2 * len(cases) // 3]]

    def step(case: Case, learner: Learner) -> None:
        model.step(model.collate(case), learner)

    ours, figures = _steps("esib_fast", model.networks, step, learner, 3), partial(_figures, cases, learner)
    return Comparison(cases, sum(map(len, cases)), ours, others, same_numbers, figures, dtype=learner.dtype)
