"""The methods by name. Beside the migrations, this is the only place outside a method's folder that knows of it."""

from collections import UserDict
from pkgutil import resolve_name
from typing import Any


class _Classes(UserDict[str, Any]):
    """A class that is given as "module:name" is imported when it is asked for, so reading a recipe needs no torch."""

    def __getitem__(self, method: str) -> Any:
        found = self.data[method]
        return resolve_name(found) if isinstance(found, str) else found


RECIPES, MODELS = _Classes(), _Classes()


def register_method(name: str, recipe: type | str, model: type | str) -> None:
    """Lets recipes say `method = name`. The others are its subclasses of `Recipe` and `Model`, or "module:name"."""
    RECIPES[name], MODELS[name] = recipe, model


register_method("esib", "esib_fast.esib.recipe:EsibRecipe", "esib_fast.esib.model:Esib")
register_method("ept", "esib_fast.ept.recipe:EptRecipe", "esib_fast.ept.model:Ept")
