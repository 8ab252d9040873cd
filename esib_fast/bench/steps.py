"""Comparisons of a whole training step, with the optimiser. Ours is in its recipe's precision, and replayed if that is.

Unless the workload has a step of its own, the model has the paper's base size. The work does not depend on the weights.
"""

import copy
import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from esib_fast.bench.agreement import same_numbers
from esib_fast.bench.baselines import Baselines, torch_autocast
from esib_fast.bench.comparison import Comparison, Figures, Implementation
from esib_fast.bench.meters import Job, precision_name
from esib_fast.bench.networks import cut, ept_of, esib_of, shuffled_batches, token_counts, typical_batches
from esib_fast.bench.plain_networks import PaddedBatch, PlainEpt, PlainEsib
from esib_fast.bench.workload import Workload
from esib_fast.encoder import Encoder
from esib_fast.ept.model import Ept
from esib_fast.ept.recipe import EptRecipe
from esib_fast.esib.model import Esib
from esib_fast.esib.network import Network
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.method import Example, Learner, Model
from esib_fast.recipes import Recipe
from esib_fast.saved.hub import model_folder
from esib_fast.saved.model import load_model
from esib_fast.training.optimization.lamb import Lamb
from esib_fast.training.optimization.learner import Optimizers, compute_dtype
from esib_fast.training.replay.replayer import make_replayer
from esib_fast.training.replay.stats import ReplayStats

BERT = {"model_type": "bert", "vocab_size": 21128 + 15}  # Its defaults are the base shape.
ALBERT = {"model_type": "albert", "hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
_PAPER = EsibRecipe(state_norm=False, decoder_gain=1.0)
_MANY_WEIGHTS = 30_000_000
_TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}

Case = Sequence[Example]
Settings = TypeVar("Settings", bound=Recipe)


_PLAIN: dict[str, dict[str, Any]] = {
    "esib": {
        **{"rule": 0, "distillation_weight": 0.0, "free_nats": 0.0, "smoothing": 0.0},
        **{"optimizer": "adamw", "accumulation": 1},
    },
    "ept": {"mutual_learning": False, "optimizer": "lamb", "accumulation": 1},
}
"""The only values that the baselines can do, so both sides take them."""


def _timed_recipe(recipe: Settings, workload: Workload) -> Settings:
    precision = workload.precision or recipe.precision
    if precision == "auto" and compute_dtype(precision, workload.device) == torch.float16:
        precision = "float32"  # MWPToolkit's masks, at -1e12, overflow float16.
    changes: dict[str, Any] = {"precision": precision, "replay": workload.replay or recipe.replay, "max_steps": 0}
    return replace(recipe, **_PLAIN[recipe.method], **changes)


def _own_encoder(workload: Workload) -> Encoder:
    """As training loads it. A solver's is made for inference."""
    return next(one for one in load_model(model_folder(workload.folder)).modules() if isinstance(one, Encoder))


class _NotingLearner:
    """A learner that only notes each loss, with its gradient at the far end of the encoder."""

    def __init__(self, networks: Any) -> None:
        self._networks = networks
        self.found: list[Tensor] = []

    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def update(self, network: str, loss: Tensor) -> None:
        own = self._networks[network]
        trained = [one for one in chain(own.encoder.parameters(), own.projection.parameters()) if one.requires_grad]
        self.found += loss.detach()[None], *(torch.autograd.grad(loss, trained[0]) if trained else ())


class _StockLearner:
    """A baseline's learner: an optimiser for each network, and torch's autocast to the float type that ours uses."""

    def __init__(self, optimizers: Mapping[str, torch.optim.Optimizer], model: Model) -> None:
        self._optimizers, self._device, self._clip_norm = optimizers, model.device, model.recipe.clip_norm
        self._dtype = compute_dtype(model.recipe.precision, model.device)

    def autocast(self) -> AbstractContextManager[Any]:
        return torch_autocast(self._dtype, self._device)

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

    return Implementation(name, prepare, repeats, exact=without_dropout)


class OwnSteps:
    """Our side of the comparisons on one model, which share its optimisers."""

    def __init__(self, model: Model, workload: Workload) -> None:
        self._model, self._recipe, self._learner = model, model.recipe, Optimizers(model, 1000)
        self._learner.measures_norm = False  # As in all but one step of 50. A baseline takes none.
        asked = workload.model.recipe if workload.has_own_step else model.recipe
        self._changed = {key: value for key, value in _PLAIN[asked.method].items() if getattr(asked, key) != value}

    def eager(self, name: str, **changes: Any) -> Implementation:
        recipe = replace(self._recipe, **changes)

        def step(case: Case, learner: Learner) -> None:
            self._model.recipe = recipe
            self._model.step(self._model.collate(case), learner)

        return _steps(name, self._model.networks, step, self._learner, 3)

    def beside(
        self, baselines: Mapping[str, Implementation], cases: Sequence[Case], epoch: Sequence[Case], **figures: Any
    ) -> Comparison:
        """Replay pads the `cases` to size classes, which it chooses from the batches of the `epoch`."""
        model, learner, stats = self._model, self._learner, ReplayStats()
        model.recipe = self._recipe
        ours, variants, replayer = self.eager("esib_fast"), {}, make_replayer(model, learner, epoch, stats)
        if replayer:

            def replayed(cases: Sequence[Case]) -> Job:
                def job() -> None:
                    for case in cases:
                        stats.note_step(case)
                        replayer.step(case)

                model.train().recipe = self._recipe
                job()  # It records.
                return job

            ours, variants = replace(ours, prepare=replayed), {"eager": self.eager("without replay")}

        real, padded = token_counts(cases).sum(0).tolist()
        problems = sum(map(len, cases))
        figures |= {"batches": len(cases), "batch_size": round(problems / len(cases)), "tokens": real}
        figures |= {"padding": 1 - real / padded, "precision": precision_name(learner.dtype, learner.rounding)}

        def described() -> Figures:
            return figures | {"replayed_share": stats.summary()["replayed_share"], "changed_settings": self._changed}

        return Comparison(cases, problems, ours, baselines, same_numbers, described, variants, learner.dtype)


def _mutual_kl(logits: Tensor, other: Tensor, targets: Sequence[Any]) -> Tensor:
    lengths = torch.tensor([len(target) for target in targets], device=logits.device)
    real = torch.arange(logits.shape[1], device=logits.device) < lengths[:, None]
    log_p, log_q = logits.log_softmax(2), other.log_softmax(2)
    return (((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(2) * real).sum() / 2


def esib_model(workload: Workload) -> Esib:
    trained = esib_of(workload)
    torch.manual_seed(0)
    if workload.has_own_step:
        recipe, encoder = trained.recipe, _own_encoder(workload)
    elif workload.tiny:
        recipe, encoder = replace(_PAPER, hidden_size=32, operator_size=32), Encoder.from_config(BERT | _TINY)
    else:
        recipe, encoder = _PAPER, Encoder.from_config(BERT)
    recipe = replace(_timed_recipe(recipe, workload), batch_size=workload.batch_size or recipe.batch_size)
    encoders = [encoder, copy.deepcopy(encoder)] if recipe.mutual_learning else [encoder]
    model = Esib(recipe, trained.tokenizer, encoders, trained.vocabulary, trained.max_length).to(workload.device)
    model.prepare_training()
    return model


def passes(recipe: EsibRecipe) -> int:
    """The forward passes of a step."""
    return 1 if not recipe.mutual_learning else 3 if recipe.share_forward else 4


def step_count(model: Model) -> int:
    """Of a timed run."""
    is_large = sum(weight.numel() for weight in model.parameters()) > _MANY_WEIGHTS
    return 20 if model.device.type == "cuda" else 2 if is_large else 8


def plain_networks(model: Esib, make: Callable[[Any], Any]) -> nn.ModuleDict:
    networks = nn.ModuleDict()
    for name, network in model.networks.items():
        assert isinstance(network, Network)
        networks[name] = PlainEsib(network, make(network.decoder), model.recipe.kl_weight)
    return networks


def esib_baseline(model: Esib, networks: Any, is_tuned: bool = False) -> Implementation:
    """The paper's four passes and stock AdamW. One that `is_tuned` makes as few passes as ours, and fuses AdamW."""
    recipe = replace(model.recipe, share_forward=is_tuned and model.recipe.share_forward)
    options: dict[str, Any] = {"lr": 5e-5, "weight_decay": recipe.weight_decay, "fused": is_tuned or None}
    optimizers = {name: torch.optim.AdamW(network.parameters(), **options) for name, network in networks.items()}
    mutual_weight = recipe.mutual_weight * _PAPER.batch_size / recipe.batch_size

    def step(case: Case, learner: Any) -> None:
        batch, targets = PaddedBatch.build(case, model.device), [example.target[0] for example in case]

        def forward(name: str, learning: bool) -> tuple[Tensor, Tensor]:
            with learner.autocast(), torch.set_grad_enabled(learning):
                return networks[name](batch, targets)

        def learn(name: str, logits: Tensor, loss: Tensor, peer: Tensor) -> None:
            learner.update(name, loss + mutual_weight * _mutual_kl(logits, peer.detach(), targets))

        if not recipe.mutual_learning:
            learner.update("cn", forward("cn", True)[1])
            return
        source = forward("sn", recipe.share_forward)
        learn("cn", *forward("cn", True), peer=source[0])
        collaborator, _ = forward("cn", False)
        learn("sn", *(source if recipe.share_forward else forward("sn", True)), peer=collaborator)

    title = f"padded encoder, decoder of {networks['cn'].decoder.name}, {'fused' if is_tuned else 'stock'} AdamW"
    title += "" if is_tuned else ", four passes"
    return _steps(title, networks, step, _StockLearner(optimizers, model), 2)


def esib_step(workload: Workload, baselines: Baselines) -> Comparison:
    """SN and CN updated on 2 shuffled batches of 16 (20 on a GPU), or a model's own step on batches like its own."""
    model, is_own = esib_model(workload), workload.has_own_step
    recipe, ours = model.recipe, OwnSteps(model, workload)
    others = {key: esib_baseline(model, plain_networks(model, make), is_own) for key, make in baselines.items()}
    if is_own:
        epoch = model.batches([*chain(*shuffled_batches(workload, 64, recipe.batch_size))], random.Random(0))
        return ours.beside(others, typical_batches(epoch, step_count(model)), epoch, passes=passes(recipe))
    cases = shuffled_batches(workload, 20 if workload.device.type == "cuda" else 2, recipe.batch_size)
    comparison = ours.beside(others, cases, cases, passes=passes(recipe))
    four_passes = ours.eager("4 passes", share_forward=False)
    return replace(comparison, variants={**comparison.variants, "four_passes": four_passes})


def _ept_model(workload: Workload) -> Ept:
    trained = ept_of(workload)
    torch.manual_seed(0)
    if workload.has_own_step:
        recipe, encoder, labels = trained.recipe, _own_encoder(workload), trained
    else:
        recipe = EptRecipe(batch_tokens=256 if workload.tiny else 2048)
        encoder = Encoder.from_config(ALBERT | _TINY if workload.tiny else ALBERT)
        labels = Ept.build(replace(recipe, encoder="scratch"), workload.training)
    model = Ept(_timed_recipe(recipe, workload), trained.tokenizer, encoder, labels.vocabulary, labels.max_length)
    model.to(workload.device).prepare_training()
    return model


def ept_baseline(model: Ept, make: Callable[[Any], Any]) -> Implementation:
    """torch has no LAMB, so this baseline uses ours."""
    decoders = [make(decoder) for decoder in model.decoders]
    for decoder in decoders:
        decoder.smoothing = model.recipe.smoothing
    network = PlainEpt(model.network, decoders)
    stock = _StockLearner({"ept": Lamb(network.parameters(), 1e-5)}, model)

    def step(case: Case, learner: Any) -> None:
        with learner.autocast():
            loss = network(PaddedBatch.build(case, model.device), [example.target for example in case])
        learner.update("ept", loss)

    return _steps(f"{decoders[0].name}, padded", nn.ModuleDict({"ept": network}), step, stock, 3)


def ept_step(workload: Workload, baselines: Baselines) -> Comparison:
    """Two decoders updated by LAMB on 2 of an epoch's batches of 2,048 tokens (all of them on a GPU)."""
    model = _ept_model(workload)
    examples = [example for _, example in workload.usable(workload.training, labelled=True, model=model)]
    others = {key: ept_baseline(model, make) for key, make in baselines.items()}
    epoch = model.batches(examples, random.Random(0))
    if workload.batch_size:
        epoch = cut([*chain(*epoch)], workload.batch_size)
    cases = epoch if workload.device.type == "cuda" else [epoch[len(epoch) // 3], epoch[2 * len(epoch) // 3]]
    return OwnSteps(model, workload).beside(others, cases, epoch)
