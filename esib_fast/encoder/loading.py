"""The encoder and tokenizer that a recipe names."""

import logging
import math
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from esib_fast.data import Problem
from esib_fast.encoder.damage import damaged_file
from esib_fast.encoder.tokenizer import ProblemTokenizer
from esib_fast.encoder.transformer import Encoder, model_options, quiet_transformers, random_model
from esib_fast.errors import InputError
from esib_fast.recipes import SCRATCH, Recipe
from esib_fast.runtime.downloads import cached_folder, login_advice

_log = logging.getLogger(__name__)

HUB_NAME = "hub_name"
"""The key of an encoder's configuration that names its repository. One that came from a folder has none."""

_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
_SPARE_ROWS = 128  # A table of embeddings may be padded to a multiple of this.


def load_encoder(
    recipe: Recipe, problems: Sequence[Problem], with_numbers: bool = False
) -> tuple[Encoder, ProblemTokenizer]:
    """`problems` give the vocabulary of an encoder that is built from scratch; `with_numbers` adds their numbers."""
    if recipe.encoder == SCRATCH:
        return _from_scratch(recipe, ProblemTokenizer.from_problems(problems, with_numbers))
    try:
        with quiet_transformers(), _without_conversion():
            return _pretrained(recipe)
    except Exception as error:  # The readers of weights and of tokenizers raise types of their own, or none narrower.
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            raise
        raise InputError(f"the encoder {recipe.encoder!r} cannot be used: {_cause(recipe.encoder, error)}") from error


class _MisfitError(Exception):
    """Its text is the whole cause, with its advice."""


def _cause(name: str, error: Exception) -> str:
    from huggingface_hub.errors import HFValidationError

    if advice := login_advice(error):
        return f"there is no such folder, and the Hugging Face Hub does not give it. {advice}"
    folder = Path(name) if os.path.isdir(name) else cached_folder(name)
    if folder and (damage := damaged_file(folder)):
        return damage
    if isinstance(error, _MisfitError):
        return str(error)
    cause = str(error).strip().partition("\n")[0]
    if folder is None and (os.path.isfile(name) or isinstance(error.__cause__ or error.__context__, HFValidationError)):
        cause = "there is no such folder"
    elif folder and not (folder / "config.json").exists():
        cause = "it has no config.json"
    kinds = f"a BERT-like model on the Hugging Face Hub, to a folder that holds one, or to {SCRATCH!r}"
    return f"{cause}\nSet encoder to {kinds}."


@contextmanager
def _without_conversion() -> Iterator[None]:
    """Transformers would send the name of a model with only `.bin` weights to a service, and download it again."""
    before = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_NO_CONVERSION, None)
        else:
            os.environ[_NO_CONVERSION] = before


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
    return Encoder(_model(recipe.encoder, config)), tokenizer


def _model(name: str, config: Any) -> Any:
    """Transformers draws at random whatever weight it does not find."""
    import transformers

    options = {"output_loading_info": True, "ignore_mismatched_sizes": True, "trust_remote_code": False}
    model, found = transformers.AutoModel.from_pretrained(name, config=config, **options, **model_options(config))
    used = [key for key, _ in model.named_parameters() if not key.startswith("pooler.")]
    if missing := [key for key in used if key in found["missing_keys"]]:
        raise _MisfitError(
            f"it lacks {len(missing)} of its {len(used)} weights, which would be random: {_some(missing)}. "
            + _why_missing(missing[0], found["unexpected_keys"], len(missing) == len(used))
        )
    if wrong := sorted(one for one in found["mismatched_keys"] if one[0] in used):
        sizes = [f"{key} is {list(saved)} and not {list(wanted)}" for key, saved, wanted in wrong]
        raise _MisfitError(
            f"{len(wrong)} of its weights have other sizes than its config.json says: {_some(sizes)}. "
            "The two files may be of different models."
        )
    return model


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")


def _why_missing(key: str, unexpected: Collection[str], are_all: bool) -> str:
    if prefixes := sorted(other.removesuffix(key) for other in unexpected if other.endswith(f".{key}")):
        return (
            f"Its file has them under the prefix {prefixes[0]!r}, as DistributedDataParallel, torch.compile or a model "
            "around the encoder saves them. Save the encoder itself, with its save_pretrained."
        )
    if are_all:
        return (
            f"Its file has other names ({_some(sorted(unexpected)) or 'none'}), so it may be of another kind of model."
        )
    return "Its file may have been saved in part, or be of a smaller model than its config.json describes."


def _tokenizer(name: str, rows: int) -> ProblemTokenizer:
    """A tokenizer whose files are missing loads almost empty. Chinese ALBERTs come with BERT's files."""
    import transformers

    kinds = transformers.AutoTokenizer, transformers.BertTokenizer
    loaded = (kind.from_pretrained(name, trust_remote_code=False) for kind in kinds)
    found = next((one for one in loaded if len(one) > 2 * len(one.all_special_ids)), None)
    if found is None:
        raise _MisfitError("its tokenizer has no words; a file may be missing, such as tokenizer.json or vocab.txt")
    tokenizer = ProblemTokenizer(found.backend_tokenizer)
    counts = f"its tokenizer has {len(tokenizer):,} tokens and the model {rows:,} embeddings"
    if tokenizer.largest_id >= rows:
        raise _MisfitError(f"{counts}; it is another model's, or gained tokens without resize_token_embeddings")
    if len(tokenizer) + _SPARE_ROWS < 0.9 * rows:
        raise _MisfitError(f"{counts}; it is another model's, or its file is cut short")
    if len(tokenizer) + _SPARE_ROWS < 0.99 * rows:  # Some published encoders are like that.
        _log.warning("The encoder %r may have another model's tokenizer: %s.", name, counts)
    return tokenizer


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
