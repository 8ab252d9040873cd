"""The named data sets: their makers, their files, and how each is split."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from esib_fast.data.formats.folders import SPLITS
from esib_fast.data.problem import Problem

HMWP_SEED = 0

_MAWPS = 'Koncel-Kedziorski, Roy, Amini, Kushman and Hajishirzi, "MAWPS: A Math Word Problem Repository", NAACL 2016'
_SVAMP = 'Patel, Bhattamishra and Goyal, "Are NLP Models really able to Solve Simple Math Word Problems?", NAACL 2021'
_MATH23K = 'Wang, Liu and Shi, "Deep Neural Solver for Math Word Problems", EMNLP 2017'
_ASDIV = (
    'Miao, Liang and Su, "A Diverse Corpus for Evaluating and Developing English Math Word Problem Solvers", ACL 2020'
)
_CMATH = (
    'Wei, Luan, Liu, Dong and Wang, "CMATH: Can Your Language Model Pass Chinese Elementary School Math Test?", '
    "arXiv:2306.16636"
)

Read = Callable[[Path], list[Problem]]


@dataclass(frozen=True, slots=True)
class Dataset:
    """`split(name, paths, read)` gives one split from the paths of `files`, which are relative to the data folder."""

    summary: str
    credit: str
    files: tuple[str, ...]
    split: Callable[[str, list[Path], Read], list[Problem]]
    large_training_file: str | None = None
    """One of `files` that the other splits do without. A user's own copy of it, perhaps compressed, is kept."""


def _one_file_each(splits: tuple[str, ...], split: str, paths: list[Path], read: Read) -> list[Problem]:
    return read(paths[splits.index(split)]) if split in splits else []


def _math23k(split: str, paths: list[Path], read: Read) -> list[Problem]:
    problems = _one_file_each(SPLITS, split, paths, read)
    # The published training file still contains the validation records.
    held_out = {problem.id for problem in read(paths[1])} if split == "train" else set()
    return [problem for problem in problems if problem.id not in held_out]


def _alg514(fold: int, split: str, paths: list[Path], read: Read) -> list[Problem]:
    if split == "valid":
        return []
    test_ids = set(paths[1 + fold].read_text("utf-8").split())
    return [problem for problem in read(paths[0]) if (problem.id in test_ids) == (split == "test")]


def _asdiv(split: str, paths: list[Path], read: Read) -> list[Problem]:
    """The file runs from easy to hard, so every fifth problem makes a fair test set. Copies of a text stay together."""
    if split == "valid":
        return []
    problems = read(paths[0])
    # Not by `sameness`, which follows the reader of numbers: a named split must never move.
    texts = ["".join(problem.text.split()) for problem in problems]
    test_texts = set(texts[4::5])
    return [problem for problem, text in zip(problems, texts, strict=True) if (text in test_texts) == (split == "test")]


def _math23k_in_english(split: str, paths: list[Path], read: Read) -> list[Problem]:
    """The translations are in the order of Math23K's ids, so its split carries over, and its held-out answers too."""
    texts, _, valid, test = paths
    problems = read(texts.parent)
    if split == "train":
        held_out = {problem.id for problem in read(valid) + read(test)}
        return [problem for problem in problems if problem.id not in held_out]
    answers = {problem.id: problem.answers for problem in read(valid if split == "valid" else test)}
    return [replace(problem, answers=answers[problem.id]) for problem in problems if problem.id in answers]


def split_by_story(problems: list[Problem], seed: int) -> dict[str, list[Problem]]:
    """A 3:1:1 split in which records with the same id (sub-questions of a story) or the same text stay together."""
    parent: dict[str, str] = {}

    def story(id: str) -> str:
        while parent.setdefault(id, id) != id:
            id = parent[id]
        return id

    first_with_text: dict[str, str] = {}
    for problem in problems:
        parent[story(problem.id)] = story(first_with_text.setdefault(problem.text, problem.id))
    stories: dict[str, list[int]] = {}
    for index, problem in enumerate(problems):
        stories.setdefault(story(problem.id), []).append(index)
    indices: dict[str, list[int]] = {split: [] for split in SPLITS}
    # Ordering by a hash, unlike `random.shuffle`, is the same in every version of Python.
    for id in sorted(stories, key=lambda id: hashlib.sha256(f"{seed}:{id}".encode()).digest()):
        split = next((name for name in ("test", "valid") if len(indices[name]) < len(problems) // 5), "train")
        indices[split] += stories[id]
    return {split: [problems[index] for index in sorted(indices[split])] for split in SPLITS}


DATASETS = {
    "math23k": Dataset(
        "Chinese, one expression; 21,162 / 1,000 / 1,000",
        _MATH23K,
        ("math23k/math23k_train.json", "math23k/Math_23K_val.json", "math23k/math23k_test.json"),
        _math23k,
    ),
    "ape210k": Dataset(
        "Chinese, one expression; about 200,000 / 5,000 / 5,000",
        'Zhao, Shang, Liu, Wang and Liu, "Ape210K: A Large-Scale and Template-Rich Dataset of Math Word Problems", '
        "arXiv:2009.11506",
        ("ape210k/valid.ape.json", "ape210k/test.ape.json", "ape210k/train.ape.json"),
        partial(_one_file_each, ("valid", "test", "train")),
        large_training_file="ape210k/train.ape.json",
    ),
    **{
        f"mawps-fold{fold}": Dataset(
            "English, one expression; 1,537 / 0 / 384",
            f"{_MAWPS}; the folds: {_SVAMP}",
            (f"cv_mawps/fold{fold}/train.csv", f"cv_mawps/fold{fold}/dev.csv"),
            partial(_one_file_each, ("train", "test")),
        )
        for fold in range(5)
    },
    "svamp": Dataset(
        "English, one expression; 3,138 (MAWPS and ASDiv-A) / 0 / 1,000",
        f"{_SVAMP}; the training set: {_MAWPS}, and {_ASDIV}",
        ("mawps-asdiv-a_svamp/train.csv", "mawps-asdiv-a_svamp/dev.csv"),
        partial(_one_file_each, ("train", "test")),
    ),
    "draw1k": Dataset(
        "English, equation sets; 600 / 200 / 200",
        'Upadhyay and Chang, "Annotating Derivations: A New Evaluation Strategy and Dataset for Algebra Word Problems",'
        ' EACL 2017; this form: Kim, Ki, Lee and Gweon, "Point to the Expression", EMNLP 2020',
        tuple(f"draw1k/draw_{split}.orig.jsonl" for split in ("train", "dev", "test")),
        partial(_one_file_each, SPLITS),
    ),
    **{
        f"alg514-fold{fold}": Dataset(
            f"English, equation sets; {'408 / 0 / 106' if fold == 4 else '412 / 0 / 102'}",
            'Kushman, Artzi, Zettlemoyer and Barzilay, "Learning to Automatically Solve Algebra Word Problems", '
            "ACL 2014",
            ("alg514/questions.json", *(f"alg514/kushman-fold-{index}.txt" for index in range(5))),
            partial(_alg514, fold),
        )
        for fold in range(5)
    },
    "hmwp": Dataset(
        "Chinese, equation sets; 5,491 split 3:1:1 by story",
        'Qin, Lin, Liang, Zhang and Lin, "Semantically-Aligned Universal Tree-Structured Solver for Math Word '
        'Problems", EMNLP 2020',
        ("hmwp/hmwp.json",),
        lambda split, paths, read: split_by_story(read(paths[0]), HMWP_SEED)[split],
    ),
    "gsm8k": Dataset(
        "English, several steps; 7,473 / 0 / 1,319",
        'Cobbe, Kosaraju, Bavarian and others, "Training Verifiers to Solve Math Word Problems", arXiv:2110.14168',
        ("gsm8k/train.jsonl", "gsm8k/test.jsonl"),
        partial(_one_file_each, ("train", "test")),
    ),
    "asdiv": Dataset("English, many kinds of problem; 1,844 / 0 / 461", _ASDIV, ("asdiv/ASDiv.xml",), _asdiv),
    "allarith": Dataset(
        "English, one expression; 1,492 / 0 / 0",
        'Roy and Roth, "Mapping to Declarative Knowledge for Word Problem Solving", TACL 2018',
        ("allarith/questions.json",),
        partial(_one_file_each, ("train",)),
    ),
    "mathqa": Dataset(
        "English, one expression; 4,475 / 0 / 0",
        "Amini, Gabriel, Lin, Koncel-Kedziorski, Choi and Hajishirzi, NAACL 2019",
        ("mathqa/dev.json",),
        partial(_one_file_each, ("train",)),
    ),
    "math23k-en": Dataset(
        "Math23K in English, one expression; 21,162 / 1,000 / 1,000",
        f"{_MATH23K}; the translation: Zichao Wang",
        ("math23k-en/mwp.json", "math23k-en/eqs.json", "math23k/Math_23K_val.json", "math23k/math23k_test.json"),
        _math23k_in_english,
    ),
    "cmath": Dataset(
        "Chinese, answers only, by grade; 0 / 0 / 600",
        _CMATH,
        ("cmath/cmath_dev.jsonl",),
        partial(_one_file_each, ("test",)),
    ),
    "cmath-distractor": Dataset(
        "Chinese, 60 problems with 0 to 5 irrelevant statements each; 0 / 0 / 360",
        _CMATH,
        ("cmath/distractor.jsonl",),
        partial(_one_file_each, ("test",)),
    ),
}
MIXTURE_NAMES = ("english", "english-open")
"""Data sets that `english.mixtures` makes of the others."""
DATASET_NAMES = (*DATASETS, *MIXTURE_NAMES)
