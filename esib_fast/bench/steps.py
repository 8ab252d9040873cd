"""Contests of a whole training step, in the default precision, with the optimiser.

Unless the model is the user's, it has the paper's base size and random weights, on which the work does not depend.
"""

import copy
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.bench.contest import Contest, Figures, Side
from esib_fast.bench.judges import same_numbers
from esib_fast.bench.meters import Job
from esib_fast.bench.networks import UsualEpt, UsualEsib, ept_of, esib_of, first_network, shuffled_batches
from esib_fast.bench.rivals import Rivals
from esib_fast.bench.workload import Workload
from esib_fast.encoder import Encoder
from esib_fast.ept.model import Ept
from esib_fast.esib.model import Esib
from esib_fast.esib.network import Network
from esib_fast.method import Example, Model
from esib_fast.prediction import read_examples
from esib_fast.recipes import EptRecipe, EsibRecipe
from esib_fast.training.lamb import Lamb
from esib_fast.training.learner import Optimizers, compute_dtype

_BERT = {"model_type": "bert", "vocab_size": 21128 + 15}  # BERT's defaults are the base shape.
_ALBERT = {"model_type": "albert", "hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
_TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}

Case = Sequence[Example]


def _precision(device: torch.device) -> Any:
    """The rivals' masks, at -1e12, overflow float16."""
    return "float32" if compute_dtype("auto", device) == torch.float16 else "auto"


def _side(
    name: str, module: nn.Module, step: Callable[[Case], Any], loss: Callable[[Case], Tensor], repeats: int
) -> Side:
    def prepare(cases: Sequence[Case]) -> Job:
        module.train()
        return lambda: [step(case) for case in cases]

    @torch.no_grad()
    def probe(cases: Sequence[Case]) -> list[Tensor]:
        module.eval()
        return [loss(case).view(1) for case in cases]

    return Side(name, prepare, repeats, probe=probe)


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


def esib_step(workload: Workload, rivals: Rivals) -> Contest:
    """SN and CN updated on 2 shuffled batches of 16 (20 on a GPU)."""
    trained, device = esib_of(workload), workload.device
    torch.manual_seed(0)
    if workload.is_users:
        recipe, encoder = replace(trained.recipe, mutual_learning=True, accumulation=1), first_network(trained).encoder
    elif workload.tiny:
        recipe, encoder = EsibRecipe(hidden_size=32, operator_size=32), Encoder.from_config(_BERT | _TINY)
    else:
        recipe, encoder = EsibRecipe(), Encoder.from_config(_BERT)
    recipe, encoders = replace(recipe, precision=_precision(device)), [copy.deepcopy(encoder) for _ in range(2)]
    model = Esib(recipe, trained.tokenizer, encoders, trained.vocabulary, trained.max_length).to(device)
    learner, cases = Optimizers(model, 1000), shuffled_batches(workload, 20 if device.type == "cuda" else 2)

    def ours(passes: int) -> Side:
        def step(case: Case) -> None:
            model.recipe = replace(recipe, share_forward=passes == 3)
            model.step(model.collate(case), learner)

        def loss(case: Case) -> Tensor:
            own = first_network(model)(model.collate(case))
            return own.tree.loss + (0 if own.kl is None else own.kl)

        return _side(f"{passes} passes", model, step, loss, 3)

    def usual(make: Callable[[Any], Any]) -> Side:
        networks = [UsualEsib(one, make(one.decoder)) for one in model.networks.values() if isinstance(one, Network)]
        optimizers = [torch.optim.AdamW(one.parameters(), 5e-5, weight_decay=recipe.weight_decay) for one in networks]

        def step(case: Case) -> None:
            batch = model.collate(case)
            for own, other, optimizer in zip(networks, reversed(networks), optimizers, strict=True):
                with learner.autocast():
                    with torch.no_grad():
                        other_logits, _ = other(batch)
                    logits, loss = own(batch)
                (loss + recipe.mutual_weight * _mutual_kl(logits, other_logits, batch.targets)).backward()
                optimizer.step()
                optimizer.zero_grad()

        name = f"padded encoder, decoder of {networks[0].decoder.name}, four passes, stock AdamW"
        return _side(name, nn.ModuleList(networks), step, lambda case: networks[0](model.collate(case))[1], 2)

    sides, problems = {key: usual(make) for key, make in rivals.items()}, sum(map(len, cases))
    variants = {"four_passes": ours(4)}
    return Contest(
        cases, problems, ours(3), sides, same_numbers, lambda: _figures(cases, learner), variants, learner.dtype
    )


class _NoUpdate:
    def autocast(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def update(self, network: str, loss: Tensor) -> None:
        pass


def _two_decoder_model(workload: Workload) -> tuple[Ept, list[Example]]:
    trained = ept_of(workload)
    torch.manual_seed(0)
    recipe = trained.recipe if workload.is_users else EptRecipe(batch_tokens=256 if workload.tiny else 2048)
    recipe = replace(recipe, accumulation=1, precision=_precision(workload.device))
    if workload.is_users:
        encoder, labels = copy.deepcopy(trained.network.encoder), trained
    else:
        encoder = Encoder.from_config(_ALBERT | _TINY if workload.tiny else _ALBERT)
        labels = Ept.build(replace(recipe, encoder="scratch"), workload.training)
    model: Model = Ept(recipe, trained.tokenizer, encoder, labels.vocabulary, labels.max_length).to(workload.device)
    assert isinstance(model, Ept)
    workload.training_examples(1 << 10)  # Refuses problems that the model cannot be trained on.
    return model, [one for one in read_examples(model, workload.training, True) if isinstance(one, Example)]


def ept_step(workload: Workload, rivals: Rivals) -> Contest:
    """Two decoders updated by LAMB on 2 of an epoch's batches of 2,048 tokens (all of them on a GPU)."""
    model, examples = _two_decoder_model(workload)
    batches, learner = model.batches(examples, random.Random(0)), Optimizers(model, 1000)
    cases = batches if workload.device.type == "cuda" else [batches[len(batches) // 3], batches[2 * len(batches) // 3]]

    def usual(make: Callable[[Any], Any]) -> Side:
        decoders = [make(decoder) for decoder in model.decoders]
        for decoder in decoders:
            decoder.smoothing = model.recipe.smoothing
        network = UsualEpt(model.network, decoders)
        optimizer = Lamb(network.parameters(), 1e-5)

        def step(case: Case) -> None:
            with learner.autocast():
                loss = network(model.collate(case), case)
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 10.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()

        return _side(f"{decoders[0].name}, padded", network, step, lambda case: network(model.collate(case), case), 3)

    ours = _side(
        "esib_fast",
        model,
        lambda case: model.step(model.collate(case), learner),
        lambda case: model.step(model.collate(case), _NoUpdate())["ept/loss"],
        3,
    )
    sides, problems = {key: usual(make) for key, make in rivals.items()}, sum(map(len, cases))
    return Contest(cases, problems, ours, sides, same_numbers, lambda: _figures(cases, learner), dtype=learner.dtype)
