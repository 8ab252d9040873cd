"""`esib-fast info`."""

import json
import platform
from importlib.metadata import version

from esib_fast import __version__
from esib_fast.cli import options
from esib_fast.data import data_folder


def info(as_json: options.Json = False) -> None:
    """Show what was built and what is in use."""
    import torch

    from esib_fast.ops import matmul
    from esib_fast.runtime.devices import build_info, is_native, resolve_device

    device = resolve_device("auto")
    facts = {
        "version": __version__,
        **build_info(),
        "cpu_products": matmul.chosen(),
        "device": str(device),
        "native": is_native(device),
        "threads": torch.get_num_threads(),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "transformers": version("transformers"),
        "data_folder": str(data_folder()),
    }
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        print(f"{name:<22}{', '.join(map(str, value)) if isinstance(value, list) else value}")
