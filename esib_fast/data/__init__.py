"""Word problems from texts, files and public data sets. Nothing here imports torch.

A faulty record is never dropped: its `Problem` has the cause in `error`. A fault of the file raises `InputError`.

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
