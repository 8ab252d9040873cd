"""Word problems from texts, files and public data sets. Nothing here imports torch.

- `find_quantities(text, words)` is the one path from a text to its numbers. A percentage's value is its ratio.
- `make_problem(text, equation, answer)` builds one `Problem`; `iter_problems(path)` streams those of a file and
  `read_problems(path)` lists them. A faulty record is never dropped: `error` holds the cause, and `text_error` is None
  if the problem can still be solved. A fault of the file itself raises `InputError`. `encoding=` names a file's
  encoding, which is otherwise detected.
- `read_rows(rows)` does the same for a list of dicts or a `datasets.Dataset`.
- `load_dataset(name)` gives `Splits` with lazy `.train`, `.valid` and `.test`, for any of `DATASET_NAMES` or a folder
  of splits. Missing files are fetched into `data_folder()`; `fetch_dataset(name)` also verifies those present.
- `reread(problem, words)` reads its numbers again, as a model with that setting does.
- `canonical_record(problem)` is the JSON form that `data convert` writes.

An equation holds `Number`s as they were written (`(2/5)` is a division), except where the file points at the text's
numbers (MAWPS, SVAMP, DRAW-1K): there it holds `Slot`s, which index `Problem.quantities`.
"""

from esib_fast.data.formats.files import iter_problems, read_problems
from esib_fast.data.formats.records import canonical_record, make_problem, reread
from esib_fast.data.formats.rows import read_rows
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.data.problem import Problem
from esib_fast.data.public.catalogue import DATASET_NAMES
from esib_fast.data.public.datasets import Splits, fetch_dataset, load_dataset
from esib_fast.data.public.sources import data_folder

__all__ = [
    "DATASET_NAMES",
    "Problem",
    "Splits",
    "canonical_record",
    "data_folder",
    "fetch_dataset",
    "find_quantities",
    "iter_problems",
    "load_dataset",
    "make_problem",
    "read_problems",
    "read_rows",
    "reread",
]
