"""The papers' models with random weights, on the batches that their recipes make of Math23K and DRAW-1K.

The tokenizer is built from the training texts (Chinese characters, English words), so nothing is downloaded.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import torch

from esib_fast.bench.steps import ALBERT, BERT
from esib_fast.data import load_dataset
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.encoder import Encoder
from esib_fast.ept.model import Ept
from esib_fast.esib.model import Esib
from esib_fast.method import Example, Model
from esib_fast.recipes import load_recipe
from esib_fast.registry import MODELS
from esib_fast.training.data.batches import epoch_batches
from esib_fast.training.data.epochs import usable_examples

_RECIPES = {"esib": "esib-math23k", "ept": "ept-draw"}
_ENCODERS = {"esib": BERT, "ept": ALBERT}
_NARROW_ENCODER = {"hidden_size": 8, "intermediate_size": 8, "embedding_size": 8, "num_attention_heads": 1}
_NARROW = {"esib": {"hidden_size": 8, "operator_size": 8, "latent_size": 8}, "ept": {"inner_size": 8}}


@dataclass(frozen=True)
class PaperRun:
    labeller: Model
    """A narrow model, which has read the problems."""
    examples: list[Example]

    @staticmethod
    def of(method: str, synthetic: bool = False) -> "PaperRun":
        recipe = load_recipe(_RECIPES[method], _NARROW[method] | {"encoder": "scratch", "encoder_width": 8})
        problems = synthetic_problems(200) if synthetic else load_dataset(recipe.data, words=recipe.number_words).train
        labeller = MODELS[method].build(recipe, problems)
        return PaperRun(labeller, list(usable_examples(labeller, problems)[0].values()))

    def model(self, device: torch.device, narrow: bool = False, layers: int = 12, precision: str = "auto") -> Model:
        """A `narrow` one issues the same operators, and gives them almost no work."""
        labeller, method = self.labeller, self.labeller.recipe.method
        assert isinstance(labeller, Esib | Ept)
        torch.manual_seed(0)
        recipe = load_recipe(_RECIPES[method], _NARROW[method] if narrow else {})
        recipe = replace(recipe, replay="on", precision=precision)
        config = _ENCODERS[method] | {"num_hidden_layers": layers}
        if narrow:
            config |= _NARROW_ENCODER | {"vocab_size": len(labeller.tokenizer) + 15}
        config |= dict.fromkeys(["hidden_dropout_prob", "attention_probs_dropout_prob"], recipe.encoder_dropout)
        encoder = Encoder.from_config(config).to(device)
        encoders = [encoder, copy.deepcopy(encoder)] if method == "esib" else encoder
        model = MODELS[method](recipe, labeller.tokenizer, encoders, labeller.vocabulary, labeller.max_length)
        return model.to(device).train()

    def epoch(self, number: int) -> list[list[Example]]:
        return epoch_batches(self.labeller, self.examples, number)

    def batches(self) -> Iterator[list[Example]]:
        """Of the whole run."""
        return chain.from_iterable(map(self.epoch, range(1, self.labeller.recipe.epochs + 1)))
