"""Which file of a pretrained encoder has made its loading fail. The libraries' own errors seldom say."""

import json
from collections.abc import Iterator
from pathlib import Path

import safetensors
import torch

_POINTER = b"version https://git-lfs"
_TEXTS = (
    *("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.json", "vocab.txt", "merges.txt", "*.model"),
)


def damaged_file(folder: Path) -> str | None:
    """What is wrong with the first that cannot be read."""
    for path in _files(folder):
        try:
            with path.open("rb") as file:
                if file.read(len(_POINTER)) == _POINTER:
                    return f"{path} is a git-lfs pointer in place of the file; run `git lfs pull` in its folder"
            _read(path)
        except PermissionError as error:
            return f"{path} cannot be read: {error.strerror}"
        except Exception:  # An unpickler may raise anything.
            more = ", or holds more than tensors" if path.suffix == ".bin" else ""
            return f"{path} is cut short or damaged{more}; copy or download it again"
    return None


def _files(folder: Path) -> Iterator[Path]:
    """Without those that transformers passes over, which a clone may well lack."""
    is_safe = any(folder.glob("model.safetensors*"))
    weights = ["model.safetensors", "model-*.safetensors"] if is_safe else ["pytorch_model*.bin"]
    for pattern in *_TEXTS, "*.index.json", *weights:
        if pattern != "*.model" or not (folder / "tokenizer.json").exists():
            yield from sorted(folder.glob(pattern))


def _read(path: Path) -> None:
    if path.suffix == ".json":
        json.loads(path.read_bytes())
    elif path.suffix == ".safetensors":
        safetensors.safe_open(path, "pt")
    elif path.suffix == ".bin":
        torch.load(path, map_location="cpu", weights_only=True)
