"""What a method gets, and is refused, if it implements no more than it must."""

from functools import cache

import pytest
import torch

from esib_fast import Callback, InputError, Solver, train
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.esib.model import Esib
from esib_fast.registry import MODELS, RECIPES
from esib_fast.saved.model import load_model
from toy_method.model import Network, Toy
from toy_method.recipe import ToyRecipe


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "toy", Toy)
    monkeypatch.setitem(RECIPES, "toy", ToyRecipe)
    (recipe := tmp_path / "toy.toml").write_text(
        'method = "toy"\nmin_usable_share = 0\nepochs = 1\nencoder_width = 8\nencoder_layers = 1'
    )
    return lambda **options: train(str(recipe), tmp_path / "run", train=synthetic_problems(60), device="cpu", **options)


def test_it_refuses_a_callbacks_loss_but_not_its_hooks(run):
    class Added(Callback):
        def loss(self, output):
            return {"size": output.states.square().mean()}

    with pytest.raises(InputError, match="the method 'toy' cannot add a callback's loss"):
        run(callbacks=[Added()])
    run(callbacks=[Callback()], overwrite=True)


def test_it_is_never_built_on_the_meta_device(run, tmp_path, monkeypatch):
    table = cache(lambda: torch.ones(3))

    def with_a_cached_tensor(network, encoder, init=Network.__init__):
        init(network, encoder)
        network.register_buffer("table", table(), persistent=False)

    monkeypatch.setattr(Network, "__init__", with_a_cached_tensor)
    run()
    assert load_model(tmp_path / "run").networks["only"].table.tolist() == [1, 1, 1]


def test_a_subclass_of_esib_is_loaded_by_its_own_restore(tmp_path, monkeypatch):
    class Tempered(Esib):
        temperature = 1.0

        def describe(self):
            return super().describe() | {"temperature": 7.0}

        @classmethod
        def restore(cls, recipe, tokenizer, description):
            model = super().restore(recipe, tokenizer, description)
            model.temperature = description["temperature"]
            return model

    monkeypatch.setitem(MODELS, "esib", Tempered)
    train("esib-demo", tmp_path, train=synthetic_problems(60), settings={"max_steps": 1}, device="cpu")
    assert Solver.from_pretrained(tmp_path, "cpu").model.temperature == 7.0
