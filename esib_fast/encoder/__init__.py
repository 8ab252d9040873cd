"""Any BERT-like Hugging Face encoder, with quantity tokens, run on batches without padding."""

from esib_fast.encoder.loading import load_encoder
from esib_fast.encoder.packing import PackedShape, PackedTokens
from esib_fast.encoder.tokenizer import ProblemTokenizer, Tokens
from esib_fast.encoder.transformer import Encoder

__all__ = ["Encoder", "PackedShape", "PackedTokens", "ProblemTokenizer", "Tokens", "load_encoder"]
