"""The Python snippets and the commands of the README and the docs, run as they are written, and their links.

A page runs from top to bottom in a folder of its own, with the files that it speaks of. Models and data sets are
shrunk. A command that is slow even so, or needs a GPU, is only parsed.
"""

import csv
import io
import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest
import typer.main
from small_models import SYSTEMS, TINY, TINY_EPT

from esib_fast import recipes, train
from esib_fast.algebra import to_infix
from esib_fast.cli import app
from esib_fast.data import Splits
from esib_fast.data.synthetic import synthetic_problems

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ONLY_PARSED = ("experiment", "bench", "report runs/")
SHRUNK = {"esib": TINY | {"encoder": "scratch", "max_length": 5}, "ept": TINY_EPT | {"max_length": 4, "depth": 1}}
MODELS = {"run": "esib-quick", "other-run": "esib-quick", "ept": "ept-quick"}


def shrink(patch):
    read, start = recipes._read, Splits.__init__

    def small_recipe(name):
        settings = read(name)
        return settings | SHRUNK[settings.get("method", "esib")] | {"max_steps": 2}

    patch.setattr(recipes, "_read", small_recipe)
    patch.setattr(Splits, "__init__", lambda self, load: start(self, lambda split: load(split)[:24]))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The user's files, and the models that a page takes for granted."""
    folder, problems = tmp_path_factory.mktemp("manual"), synthetic_problems(30)
    (folder / "files").mkdir()
    rows = [("text", "equation"), *((one.text, to_infix(one.equations[0])) for one in problems)]
    for name in "mine", "more", "others", "problems", "theirs":
        with (folder / "files" / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    (folder / "files/problems.txt").write_text("\n".join(one.text for one in problems), encoding="utf-8")
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "files/homework.xlsx")
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        for name, recipe in MODELS.items():
            own = SYSTEMS if name == "ept" else problems
            train(recipe, folder / name, train=own, test=own[:5], device="cpu")
    return folder


def commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.removeprefix("$ ").startswith("esib-fast "):
            words = shlex.split(line.removeprefix("$ "), comments=True)[1:]
            yield [word for word in words[: words.index(">") if ">" in words else None] if not word.startswith("$")]


def is_runnable(page):
    return any(language == "python" or any(commands(block)) for language, block in BLOCK.findall(page.read_text()))


@pytest.mark.parametrize("page", [page for page in PAGES if is_runnable(page)], ids=lambda page: page.name)
def test_a_page_runs_as_written(page, prepared, data_folder, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared / "files", tmp_path / "page"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"Add 3 and 4.\n"))))
    shrink(monkeypatch)
    namespace, lent = {}, set()

    def lend_models(words, made=()):
        for name in lent & set(made):
            shutil.rmtree(name)
            lent.remove(name)
        for name in (MODELS.keys() & set(words)) - set(made):
            if not Path(name).exists():
                lent.add(shutil.copytree(prepared / name, name))

    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            lend_models(
                re.findall(r'from_pretrained\("([\w-]+)"', block), re.findall(r'train\("[\w-]+", "(\w+)"', block)
            )
            exec(compile(block, str(page), "exec"), namespace)
        for words in commands(block):
            if " ".join(words).startswith(ONLY_PARSED):
                typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
                continue
            lend_models(words, [words[words.index("--out") + 1]] if "--out" in words else [])
            status, _, errors = cli(*words)
            assert status == 0, (words, errors)


def test_each_row_of_the_papers_results_names_a_recipe_of_its_own():
    table = (ROOT / "docs/results.md").read_text().split("\n## ")[0]
    rows = [command.split(" --set ") for command in re.findall(r"^\|.*\| `(.*?)` \|", table, re.MULTILINE)]
    named = [repr(recipes.load_recipe(name, recipes.parse_settings(options))) for name, *options in rows]
    assert len(set(named)) == len(named) >= 30


def anchors(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())]
    assert len(links) > 100
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []
