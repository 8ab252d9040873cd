"""What a method gets, and is refused, if it implements no more than it must."""

import json

import pytest
import torch

from esib_fast import Callback, InputError, train
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.registry import MODELS, RECIPES
from esib_fast.saved.model import load_model
from toy_method.model import Network, Toy
from toy_method.recipe import ToyRecipe


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "toy", Toy)
    monkeypatch.setitem(RECIPES, "toy", ToyRecipe)
    (recipe := tmp_path / "toy.toml").write_text('method = "toy"\nepochs = 1\nencoder_width = 8\nencoder_layers = 1')
    return lambda **options: train(str(recipe), tmp_path / "run", train=synthetic_problems(60), device="cpu", **options)


def test_it_refuses_a_callbacks_loss_but_not_its_hooks(run):
    class Added(Callback):
        def loss(self, output):
            return {"size": output.states.square().mean()}

    with pytest.raises(InputError, match="the method 'toy' cannot add a callback's loss"):
        run(callbacks=[Added()])
    run(callbacks=[Callback()], overwrite=True)


def test_its_absurd_sizes_are_refused(run, tmp_path):
    with pytest.raises(InputError, match="too large to train"):
        run(settings={"encoder_width": 10**6})
    run()
    description = json.loads((path := tmp_path / "run" / "model.json").read_text())
    description["reader"]["vocab_size"] = 10**11
    path.write_text(json.dumps(description))
    with pytest.raises(InputError, match="far larger"):
        load_model(path.parent)


def test_it_need_not_work_on_the_meta_device(run, tmp_path, monkeypatch):
    def reads_a_value(network, encoder, init=Network.__init__):
        init(network, encoder)
        network.scale = torch.ones(()).item()

    monkeypatch.setattr(Network, "__init__", reads_a_value)
    run()
    assert load_model(tmp_path / "run").networks["only"].scale == 1
