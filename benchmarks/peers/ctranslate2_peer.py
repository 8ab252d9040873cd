"""A BERT or RoBERTa in CTranslate2, through its own converter's loader."""

import copy
import os
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from peers.engine import Engine, Texts, unpadded

PACKAGES = ("ctranslate2",)


def _import_with_own_threads() -> Any:
    """It would else take torch's OpenMP runtime for its own, and the two would set each other's number of threads."""
    flags = sys.getdlopenflags()
    sys.setdlopenflags(flags | getattr(os, "RTLD_DEEPBIND", 0))
    try:
        import ctranslate2
    finally:
        sys.setdlopenflags(flags)
    return ctranslate2


def engine(model: Any, first_position: int, int8: bool, _: Texts) -> Engine:
    ctranslate2 = _import_with_own_threads()
    from ctranslate2.converters.transformers import RobertaLoader

    class Loader(RobertaLoader):
        """BERT differs only in where its positions start, and BERT's own loader insists on a pooler."""

        def set_position_encodings(self, spec: Any, module: Any) -> None:
            spec.encodings = module.weight[first_position:]

    kind, threads = "int8_float32" if int8 else "float32", torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        spec = Loader().get_model_spec(copy.deepcopy(model))  # It scales the weights in place.
        spec.register_vocabulary([str(token) for token in range(spec.get_vocabulary_size())])
        spec.config.unk_token, spec.config.layer_norm_epsilon = "0", model.config.layer_norm_eps
        spec.validate()
        spec.optimize(kind)
        spec.save(folder)
        together = ctranslate2.Encoder(folder, compute_type=kind, intra_threads=threads)
        side_by_side = ctranslate2.Encoder(folder, compute_type=kind, inter_threads=threads, intra_threads=1)

    def states(encoder: Any, texts: Texts) -> list[torch.Tensor]:
        return unpadded(np.array(encoder.forward_batch(texts).last_hidden_state), texts)

    def encode(batches: Sequence[Texts]) -> list[torch.Tensor]:
        """A thread for each batch is faster, as its manual advises, if there are enough. The longest go first."""
        if len(batches) < 2 * threads:
            return [x for batch in batches for x in states(together, batch)]
        with ThreadPoolExecutor(threads) as pool:
            results = list(pool.map(lambda batch: states(side_by_side, batch), reversed(batches)))
        return [x for batch in reversed(results) for x in batch]

    name = f"CTranslate2 {ctranslate2.__version__}" + (", dynamic quantisation" if int8 else "")
    return Engine(name, encode, lambda text: states(together, [text])[0])
