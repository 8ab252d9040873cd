"""Stored files against the defaults of a later release."""

import json
import shutil
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import pytest

from esib_fast import InputError, Solver
from esib_fast.prediction.calibration import UNCALIBRATED
from esib_fast.registry import RECIPES
from esib_fast.saved import migrations
from esib_fast.saved.description import Description
from esib_fast.saved.migrations import migrate_recipe
from esib_fast.solving.calibration import save_calibration

SAVED = Path(__file__).parent
TEXT = "Ada has 31 pears and gives 4 away. How many are left?"


def stored_settings(folder):
    return json.loads((folder / "model.json").read_text())["recipe"]


def change_defaults(monkeypatch, method, /, **defaults):
    schema = RECIPES[method]
    build = schema.__init__
    monkeypatch.setattr(schema, "__init__", lambda self, **settings: build(self, **defaults | settings))


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_no_setting_of_the_first_releases_models_comes_from_a_default(monkeypatch, method):
    """If this fails, a setting was added without its migration."""
    change_defaults(monkeypatch, method, **{setting.name: None for setting in fields(RECIPES[method])})
    settings = asdict(migrate_recipe(stored_settings(SAVED / method)))
    assert [key for key, value in settings.items() if value is None] == []


def test_a_changed_default_does_not_alter_a_stored_model(monkeypatch):
    before = Solver.from_pretrained(SAVED / "esib", "cpu").solve(TEXT)
    change_defaults(monkeypatch, "esib", checks=True, state_norm=True, quantity_words=True)
    assert RECIPES["esib"]().checks
    assert Solver.from_pretrained(SAVED / "esib", "cpu").solve(TEXT) == before


def test_a_users_method_keeps_its_own_settings(monkeypatch):
    @dataclass(frozen=True)
    class Mine(RECIPES["ept"]):
        state_norm: bool = True  # ESIB has a key of this name too.
        checks: bool = True

    monkeypatch.setitem(RECIPES, "mine", Mine)
    recipe = migrate_recipe(stored_settings(SAVED / "ept") | {"method": "mine"})
    assert (type(recipe), recipe.state_norm, recipe.checks) == (Mine, True, False)


def test_a_migrated_model_still_matches_its_checksum_and_is_not_rewritten(monkeypatch, tmp_path):
    @dataclass(frozen=True)
    class Later(RECIPES["ept"]):
        added: bool = True

    monkeypatch.setitem(RECIPES, "ept", Later)
    monkeypatch.setitem(migrations._ADDED_SETTINGS, "added", False)
    folder = shutil.copytree(SAVED / "2fa7a71/ept", tmp_path / "model")
    save_calibration(UNCALIBRATED, folder)
    assert "added" not in stored_settings(folder)
    description = Description.read(folder)
    description.require_unchanged(folder, "model.json")
    assert description.recipe.added is False


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("recipe", [], r"got `array` - at `\$.recipe`"),
        ("recipe", {"method": "other"}, "method must be one of"),
        ("sha256", {"model.json": 1}, r"got `int` - at `\$.sha256"),
        ("format_version", 2, "upgrade esib_fast"),
    ],
)
def test_a_wrong_entry_of_a_description_is_named(tmp_path, key, value, message):
    path = shutil.copytree(SAVED / "2fa7a71/ept", tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    with pytest.raises(InputError, match=f"model.json cannot be loaded: .*{message}"):
        Solver.from_pretrained(path.parent, "cpu")
