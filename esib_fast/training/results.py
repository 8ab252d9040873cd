"""The end of a run: its saved model is scored, and `results.json` is written."""

from pathlib import Path
from typing import Any

from esib_fast.method import Model
from esib_fast.saved.files import write_json
from esib_fast.saved.manifest import Manifest
from esib_fast.saved.run import CHECKPOINT, RESULTS
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.outputs.folder import remove
from esib_fast.training.scores import assess


def finish(model: Model, epochs: Epochs, manifest: Manifest, ending: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The checkpoint stays until the results, which mark the run as finished, are written."""
    data = epochs.data
    results: dict[str, Any] = {"training_problems": len(epochs.examples), "own_splits": data.own_splits}
    results["fine_tuned"] = manifest.start_sha256 is not None
    if epochs.sources:
        results |= {"data_sets": data.data_sets, "sources": epochs.sources}
    subsets = {split: data.by_source(split) for split in ("valid", "test")}
    found = assess(model, folder, data.valid, data.test, data.train, subsets)
    for name, scores in found.pop("sources", {}).items():
        results["sources"][name] |= scores
    results |= ending | found | {"left_out": data.left_out + epochs.left_out}
    write_json(folder / RESULTS, results)
    remove(folder, CHECKPOINT)
    return results
