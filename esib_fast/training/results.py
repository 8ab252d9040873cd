"""The end of a run: its saved model is scored, and `results.json` is written."""

from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from esib_fast.method import Model
from esib_fast.saved.files import write_json
from esib_fast.saved.results import Results
from esib_fast.saved.run import CHECKPOINT, RESULTS
from esib_fast.training.data.epochs import Epochs
from esib_fast.training.loop.trainer import Ending
from esib_fast.training.outputs.folder import remove
from esib_fast.training.scores import final_scores


def finish(model: Model, epochs: Epochs, ending: Ending, folder: Path, fine_tuned: bool) -> Results:
    """The checkpoint stays until the results, which mark the run as finished, are written."""
    data = epochs.data
    subsets = {split: data.by_source(split) for split in ("valid", "test")}
    scores = final_scores(model, folder, data.valid, data.test, data.train, subsets)
    sources = {name: replace(source, **scores.sources.get(name, {})) for name, source in epochs.sources.items()}
    entries = asdict(ending) | asdict(scores)
    entries["sources"] = sources
    results = Results(
        training_problems=len(epochs.examples),
        own_splits=data.own_splits,
        fine_tuned=fine_tuned,
        data_sets=data.data_sets if sources else None,
        left_out=data.left_out + epochs.left_out,
        **entries,
    )
    write_json(folder / RESULTS, msgspec.to_builtins(results))
    remove(folder, CHECKPOINT)
    return results
