"""The Python snippets and the commands of the README and the docs, run as they are written.

A page runs from top to bottom in a folder of its own, with the files that it speaks of. Models and data sets are
shrunk. A command that is slow even so, or needs a GPU, is only parsed.
"""

import csv
import io
import re
import shlex
import shutil
from functools import cache
from itertools import pairwise
from pathlib import Path
from unittest import mock

import openpyxl
import pytest
import typer.main
from manual.pages import BLOCK, PAGES
from small_models import TINY, TINY_EPT

from esib_fast import recipes, train
from esib_fast.algebra import to_infix
from esib_fast.cli import app
from esib_fast.data import Splits
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.registry import MODELS, RECIPES

ONLY_PARSED = ("experiment", "bench", "report runs/")
SHRUNK = {"esib": TINY | {"encoder": "scratch", "max_length": 5}, "ept": TINY_EPT | {"max_length": 4, "depth": 1}}
TAKEN_FOR_GRANTED = {"run", "other-run"}
LIBRARIES = {
    "import lightning": "lightning",
    "import optuna": "optuna",
    "import wandb": "wandb",
    "from transformers import Trainer": "accelerate",
}
"""By the start of a snippet, what it needs beside this package. No later snippet may depend on such a one."""


def shrink(patch):
    read, start = recipes._read, Splits.__init__

    def small_recipe(name):
        settings = read(name)
        if settings.get("data") == "english":  # Generating that mixture takes most of a minute.
            settings["data"] = "mawps-fold0"
        return settings | SHRUNK[settings.get("method", "esib")] | {"max_steps": 2}

    patch.setattr(recipes, "_read", small_recipe)
    patch.setattr(Splits, "__init__", lambda self, load: start(self, lambda split: load(split)[:24]))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, problems = tmp_path_factory.mktemp("files"), synthetic_problems(30)
    rows = [("text", "equation"), *((one.text, to_infix(one.equations[0])) for one in problems)]
    for name in "mine", "problems":
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "homework.xlsx")
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A function that gives the folder of a model, for the pages that train none themselves."""

    @cache
    def trained():
        folder, problems = tmp_path_factory.mktemp("model"), synthetic_problems(35)
        train("esib-quick", folder, train=problems[5:], test=problems[:5], device="cpu")
        return folder

    return trained


def commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.removeprefix("$ ").startswith("esib-fast "):
            words = shlex.split(line.removeprefix("$ "), comments=True)[1:]
            yield words[: words.index(">") if ">" in words else None]


def library(block):
    return next((name for start, name in LIBRARIES.items() if block.startswith(start)), None)


@pytest.fixture
def run_blocks(files, model, cli, request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "page"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO())))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    shrink(monkeypatch)

    def lend_models(names):
        for name in TAKEN_FOR_GRANTED & set(names):
            if not Path(name).exists():
                shutil.copytree(model(), name)

    def run_command(words):
        if " ".join(words).startswith(ONLY_PARSED):
            typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
            return
        lend_models(word for before, word in pairwise(words) if before != "--out")
        status, _, errors = cli(*words)
        assert status == 0, (words, errors)

    def run(page, blocks):
        if any(re.search(r"esib-fast (train|evaluate)|load_dataset", block) for _, block in blocks):
            request.getfixturevalue("data_folder")
        namespace = {}
        for language, block in blocks:
            if language == "python":
                lend_models(re.findall(r'from_pretrained\("([\w-]+)"', block))
                exec(compile(block, str(page), "exec"), namespace)
            for words in commands(block):
                run_command(words)

    with mock.patch.dict(MODELS.data), mock.patch.dict(RECIPES.data):
        yield run


def cases():
    """Each page without the snippets that need another library, and each of those after the plain ones before it."""
    for page in PAGES:
        plain = []
        for language, block in BLOCK.findall(page.read_text()):
            if name := library(block):
                yield pytest.param(page, [*plain, (language, block)], name, id=f"{page.name}-{name}")
            elif language == "python" or any(commands(block)):
                plain.append((language, block))
        if plain:
            yield pytest.param(page, plain, None, id=page.name)


@pytest.mark.parametrize(("page", "blocks", "needs"), list(cases()))
def test_a_page_runs_as_written(page, blocks, needs, run_blocks):
    if needs:
        pytest.importorskip(needs, reason=f"this snippet needs `pip install {needs}`")
    run_blocks(page, blocks)
