"""What the manual says of settings, options, variables and keys, held against the code; and where its links lead."""

import dataclasses
import re
import tomllib

import pytest
import typer.main
from manual.pages import BLOCK, PAGES, ROOT

from esib_fast import Solution, recipes
from esib_fast.cli import app
from esib_fast.data.formats.fields import match_fields
from esib_fast.evaluation.records import Perturbed, Scores
from esib_fast.registry import RECIPES
from esib_fast.saved.results import Results

SOURCES = [path for pattern in ("*.py", "*.toml", "*.html") for path in (ROOT / "esib_fast").rglob(pattern)]


def read(name):
    return (ROOT / "docs" / name).read_text()


def spans(text):
    return re.findall(r"`([^`]+)`", BLOCK.sub("", text))


def rows(text):
    """The cells of the table rows that start with a name in backticks."""
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| `")]


def value(text):
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_the_tables_of_settings_have_each_key_with_its_default_and_whether_fine_tuning_keeps_it(method):
    shared, *own = read("recipes.md").split("### Only in ")
    documented = {}
    for keys, defaults, _ in rows(shared + next(part for part in own if part.startswith(method.upper()))):
        usual, _, of_ept = defaults.removesuffix(")").partition(" (EPT: ")
        defaults = (of_ept if of_ept and method == "ept" else usual).split(", ")
        for (key, mark), default in zip(re.findall(r"`(\w+)`(†?)", keys), defaults, strict=True):
            documented[key] = value(default), bool(mark)
    recipe = RECIPES[method]()
    assert documented == {key: (default, key in recipe.SHAPE) for key, default in dataclasses.asdict(recipe).items()}


def test_the_built_in_recipes_are_those_that_the_manual_lists():
    assert {span for span in spans(read("recipes.md")) if re.fullmatch(r"(esib|ept)-[\w-]+", span)} == set(
        recipes.RECIPE_NAMES
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_recipe_takes_the_settings_that_a_page_gives_it(page):
    for span in spans(page.read_text()):
        if re.fullmatch(r"(esib|ept)-[\w-]+( --set \S+)+", span):
            name, *options = span.split(" --set ")
            recipes.load_recipe(name, recipes.parse_settings(options))


def options(command):
    own = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    return own.union(*map(options, getattr(command, "commands", {}).values()))


def test_every_option_that_the_manual_names_exists():
    """Those of a script are looked for in its source. `--help` lists the options, so the manual need not name all."""
    scripts = "".join(path.read_text() for name in ("benchmarks", "examples") for path in (ROOT / name).rglob("*.py"))
    of_pip = {"--no-build-isolation"}
    known = options(typer.main.get_command(app)) | set(re.findall(r"--[\w-]+", scripts)) | of_pip | {"--help"}
    named = [span for page in PAGES for span in spans(page.read_text()) if span.startswith(("--", "esib-fast "))]
    assert {option for span in named for option in re.findall(r"--[\w-]+", span)} - known == set()


def test_the_table_of_environment_variables_has_those_that_the_code_reads():
    code = "".join(path.read_text() for path in (*SOURCES, ROOT / "build_backend.py"))
    documented = {name for names, _ in rows(read("devices.md")) for name in re.findall(r"ESIB_FAST_\w+", names)}
    assert documented == set(re.findall(r"ESIB_FAST_\w+", code))


def test_each_usual_name_of_a_field_is_read_as_that_field():
    for role, names in rows(read("data.md")):
        for name in spans(names):
            assert match_fields((name,), ()) == {role.strip("`"): 0}, name


def test_every_key_of_the_solutions_scores_and_results_is_explained():
    keys = {*Solution("", steps=[], alternatives=[]).to_dict()}
    keys.update(*(record.__struct_fields__ for record in (Scores, Perturbed, Results)))
    assert keys - set(spans(read("outputs.md"))) == set()


def anchors(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    """So does each mention of a page in the package."""
    pages = [*PAGES, ROOT / "CHANGELOG.md"]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())]
    links += [(ROOT / one.name, link) for one in SOURCES for link in re.findall(r"docs/\w+\.md", one.read_text())]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []
