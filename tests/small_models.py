"""Tiny models and problems for them."""

from contextlib import nullcontext
from dataclasses import replace

import torch

from esib_fast.bench.baselines import StockEncoder
from esib_fast.data import make_problem
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.ept.model import Ept
from esib_fast.esib.model import Esib
from esib_fast.recipes import load_recipe
from esib_fast.solving.batching import read_examples
from esib_fast.solving.decoding import choose_decoding, decode

TINY = {"encoder_width": 16, "encoder_layers": 1, "hidden_size": 20, "operator_size": 6, "latent_size": 5}
_CALM = {"decoder_gain": 1.0, "state_norm": False}  # Untrained, amplified weights write endless trees.

PROBLEMS = [
    make_problem("Ada has 7 pens, Ben has 7 and Cy has 3. How many have Ada and Cy?", "7+3"),
    make_problem("A box holds 12 eggs. How many eggs are in it?", "12"),
    make_problem("Add 2 and 5, take 9 times that, then take away 4 halved.", "(2+5)*9-4/2"),
    *synthetic_problems(45),
]


def retold(problems):
    """In a word more, so that a run may score them and still train on the originals."""
    return [replace(problem, text=f"{problem.text} Quick!") for problem in problems]


def small_model(problems=PROBLEMS, **settings):
    torch.manual_seed(0)
    return Esib.build(load_recipe("esib-demo", TINY | _CALM | {"constant_min_count": 1} | settings), problems)


def predict(model, problems, network=None, beam_size=None, whole_beams=False):
    """The paper's pick for each problem."""
    decoding = choose_decoding(model, "paper", network, beam_size)
    rankings = decode(
        model, problems, read_examples(model, problems, labelled=False), [decoding], alternatives=whole_beams
    )
    return [own[0].prediction for own in rankings[decoding]]


class BackwardOnly:
    """A learner without updates: the meta device has neither autocast nor a fused optimiser."""

    autocast = nullcontext

    def update(self, network, loss):
        loss.backward()


def stock_copy(encoder):
    """The Hugging Face model as it comes, with the encoder's weights."""
    return StockEncoder(encoder).model.eval()


TINY_EPT = {
    "encoder": "scratch",
    "encoder_width": 32,
    "encoder_layers": 1,
    "freeze_embeddings": False,
    "hidden_size": 24,
    "heads": 2,
    "inner_size": 48,
    "depth": 2,
}

SYSTEMS = [
    problem
    for a, b in [(20, 4), (31, 7), (18, 2), (45, 15), (12, 10), (100, 50), (9, 3), (64, 8)]
    for problem in (
        make_problem(f"Two numbers add up to {a} and differ by {b}. Find them.", f"p+q={a}; p-q={b}"),
        make_problem(f"A number plus {b} is {a}. What is it?", f"n+{b}={a}"),
        make_problem(f"The square of some number is {a * a}.", f"x*x={a * a}"),
    )
]


def small_ept(**settings):
    torch.manual_seed(0)
    return Ept.build(load_recipe("ept-draw", TINY_EPT | settings), SYSTEMS)
