"""The encoder and tokenizer that a recipe names."""

import math
import os
from collections.abc import Sequence

import torch

from esib_fast.data import Problem
from esib_fast.encoder.tokenizer import ProblemTokenizer
from esib_fast.encoder.transformer import Encoder, model_options, quiet_transformers, random_model
from esib_fast.errors import InputError
from esib_fast.recipes import SCRATCH, Recipe

HUB_NAME = "hub_name"
"""The key of an encoder's configuration that names its repository. One that came from a folder has none."""

_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")


def load_encoder(
    recipe: Recipe, problems: Sequence[Problem], with_numbers: bool = False
) -> tuple[Encoder, ProblemTokenizer]:
    """`problems` give the vocabulary of an encoder that is built from scratch; `with_numbers` adds their numbers."""
    if recipe.encoder == SCRATCH:
        return _from_scratch(recipe, ProblemTokenizer.from_problems(problems, with_numbers))
    try:
        with quiet_transformers():
            return _pretrained(recipe)
    except (OSError, ValueError, KeyError, AttributeError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the encoder {recipe.encoder!r} cannot be used: {cause}\n"
            f"Set encoder to a BERT-like model on the Hugging Face Hub, to a folder that holds one, or to {SCRATCH!r}."
        ) from error


def _pretrained(recipe: Recipe) -> tuple[Encoder, ProblemTokenizer]:
    import transformers

    config = transformers.AutoConfig.from_pretrained(recipe.encoder, trust_remote_code=False)
    if recipe.encoder_layers > config.num_hidden_layers:
        raise ValueError(f"encoder_layers is {recipe.encoder_layers}, but it has only {config.num_hidden_layers}")
    if 0 < recipe.encoder_layers < config.num_hidden_layers:
        # Some lists have an entry for each layer: ModernBERT's `layer_types`, Longformer's `attention_window`.
        for key, value in list(vars(config).items()):
            is_by_layer = isinstance(value, list | tuple) and len(value) == config.num_hidden_layers
            if is_by_layer and not key.endswith(("architectures", "_id", "_ids")):
                setattr(config, key, value[: recipe.encoder_layers])
        config.num_hidden_layers = recipe.encoder_layers
    config.update({name: recipe.encoder_dropout for name in _DROPOUTS if hasattr(config, name)})
    vars(config).pop(HUB_NAME, None)
    if not os.path.exists(recipe.encoder):
        config.update({HUB_NAME: recipe.encoder})
    if torch.get_default_device().type == "meta":  # Only sizes are wanted, and transformers loads nothing there.
        return Encoder(random_model(config)), ProblemTokenizer.from_problems([])
    tokenizer = _tokenizer(recipe.encoder, config.vocab_size)
    model = transformers.AutoModel.from_pretrained(recipe.encoder, config=config, **model_options(config))
    return Encoder(model), tokenizer


def _tokenizer(name: str, vocab_size: int) -> ProblemTokenizer:
    """A tokenizer whose files are missing loads almost empty. Chinese ALBERTs come with BERT's files."""
    import transformers

    for kind in transformers.AutoTokenizer, transformers.BertTokenizer:
        tokenizer = kind.from_pretrained(name, trust_remote_code=False)
        if 10 * len(tokenizer) >= vocab_size:
            return ProblemTokenizer(tokenizer.backend_tokenizer)
    raise ValueError(f"its tokenizer has {len(tokenizer)} tokens and the model {vocab_size}; a file may be missing")


def _from_scratch(recipe: Recipe, tokenizer: ProblemTokenizer) -> tuple[Encoder, ProblemTokenizer]:
    width = recipe.encoder_width
    config = {
        "model_type": "bert",
        "vocab_size": len(tokenizer),
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_hidden_layers": recipe.encoder_layers or 2,
        "num_attention_heads": math.gcd(width, 4),
        "max_position_embeddings": recipe.max_tokens,
        "hidden_dropout_prob": recipe.encoder_dropout,
        "attention_probs_dropout_prob": recipe.encoder_dropout,
    }
    return Encoder.from_config(config), tokenizer
