"""Moves a trained MWPToolkit GTS model onto `TreeDecoder`, and compares the answers and the times of both.

    pip install --no-deps mwptoolkit==0.0.6
    python examples/from_mwptoolkit.py trained_model/GTS-math23k problems.txt

The folder is the `trained_model_dir` of a model with the default word embeddings. The file has a problem on each line,
with spaces between its words as in training. `--no-deps` is needed because MWPToolkit pins an old transformers.
"""

import importlib
import json
import re
import sys
import time
from collections import defaultdict
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from esib_fast import TreeDecoder
from esib_fast.algebra import format_number, parse_equations, solve_equations

NUMBER = re.compile(r"\d*\(\d+/\d+\)\d*|\d+(?:\.\d+)?%?")
BATCH = 64


class Text(NamedTuple):
    ids: list[int]
    numbers: list[str]
    places: list[int]


def toolkit(module: str) -> Any:
    """Its packages' `__init__` files import libraries that the model does not need, so empty ones stand in."""
    site = Path(str(distribution("mwptoolkit").locate_file("")))
    for init in (site / "mwptoolkit").rglob("__init__.py"):
        package = ModuleType(".".join(init.parent.relative_to(site).parts))
        package.__path__ = [str(init.parent)]
        sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(f"mwptoolkit.{module}")


def load(folder: Path) -> tuple[Any, dict[str, Any]]:
    """MWPToolkit's own model, and its settings."""
    names = "config", "dataset", "input_vocab", "output_vocab"
    saved, data, words, symbols = (json.loads((folder / f"{name}.json").read_bytes()) for name in names)
    config = defaultdict(lambda: None, saved["final_config_dict"], device=torch.device("cpu"))
    dataset = SimpleNamespace(**data | words | symbols)
    dataset.in_word2idx = {word: index for index, word in enumerate(dataset.in_idx2word)}
    dataset.out_symbol2idx = {symbol: index for index, symbol in enumerate(dataset.out_idx2symbol)}
    model = toolkit("model.Seq2Tree.gts").GTS(config, dataset)
    model.load_state_dict(torch.load(folder / "model.pth", map_location="cpu", weights_only=True)["model"])
    return model.eval(), config


def read(line: str, model: Any, mask_symbol: str) -> Text:
    """Masks the numbers. Where masks are numbered, a repeated number is one slot, at its last place."""
    words = NUMBER.sub(r" \g<0> ", line).split()
    places = [place for place, word in enumerate(words) if NUMBER.fullmatch(word)]
    if mask_symbol != "NUM":
        places = sorted({words[place]: place for place in places}.values())
    numbers = [words[place] for place in places]
    masks = dict(zip(numbers, getattr(toolkit("utils.enum_type").NumMask, mask_symbol), strict=False))
    ids = [model.in_word2idx.get(masks.get(word, word), model.in_word2idx["<UNK>"]) for word in words]
    return Text(ids, numbers, places)


def their_search(model: Any, text: Text) -> list[int]:
    """MWPToolkit searches one problem at a time."""
    _, symbols, _ = model(
        torch.tensor([text.ids]), torch.tensor([len(text.ids)]), [[]], [len(text.places)], [text.places]
    )
    return symbols[0].tolist()


def our_search(model: Any, decoder: TreeDecoder, texts: list[Text]) -> list[list[int]]:
    """The same encoder, on a batch with the longest text first."""
    lengths, slots = torch.tensor([[len(text.ids), len(text.places)] for text in texts]).T
    states, _ = model.encoder(model.embedder(pad_sequence([torch.tensor(text.ids) for text in texts])), lengths)
    forward, backward = states.transpose(0, 1).chunk(2, dim=2)  # MWPToolkit puts the sequence first.
    root, tokens = forward[range(len(texts)), lengths - 1] + backward[:, 0], forward + backward
    numbers = pad_sequence([own[text.places] for own, text in zip(tokens, texts, strict=True)], batch_first=True)
    token_mask, number_mask = (torch.arange(counts.max()) < counts[:, None] for counts in (lengths, slots))
    found = decoder.beam_search(root, tokens, token_mask, numbers, number_mask, model.beam_size, 1, model.max_out_len)
    return [best.symbols for (best,) in found]


def answer(model: Any, symbols: list[int], text: Text) -> str:
    names = [*model.out_idx2symbol[: model.num_start + model.generate_size], *text.numbers]
    stack: list[str] = []
    for symbol in reversed(symbols):
        stack.append(f"({stack.pop()} {names[symbol]} {stack.pop()})" if symbol < model.num_start else names[symbol])
    result = solve_equations(parse_equations(f"x = {stack[0]}"))
    return f"{stack[0]} = {result.error or format_number(result.answers[0])}"


if len(sys.argv) != 3:
    sys.exit(__doc__)
model, config = load(Path(sys.argv[1]))
decoder = TreeDecoder.from_gts(model.decoder.state_dict(), model.node_generater.state_dict(), model.merge.state_dict())
lines = [line for line in Path(sys.argv[2]).read_text(encoding="utf-8").splitlines() if NUMBER.search(line)]
texts = [read(line, model, config["mask_symbol"]) for line in lines]
order = sorted(range(len(texts)), key=lambda index: -len(texts[index].ids))

with torch.no_grad():
    start = time.perf_counter()
    theirs = [their_search(model, text) for text in texts]
    middle = time.perf_counter()
    ours: dict[int, list[int]] = {}
    for first in range(0, len(order), BATCH):
        batch = order[first : first + BATCH]
        ours.update(zip(batch, our_search(model, decoder, [texts[index] for index in batch]), strict=True))
    end = time.perf_counter()

for index, line in enumerate(lines):
    print(f"{line}\n    {answer(model, ours[index], texts[index])}")
# They can differ at a near-tie, and where MWPToolkit stops at its length limit with an unfinished expression.
print(f"{sum(ours[index] == own for index, own in enumerate(theirs))} of {len(texts)} expressions are the same")
print(f"MWPToolkit took {middle - start:.2f} s and TreeDecoder {end - middle:.2f} s, each with the encoder")
