"""The whole method: batches, an update, choosing a decoder, and a run."""

import json
import random
from fractions import Fraction

import pytest
from host_reads import Watch
from small_models import SYSTEMS, TINY_EPT, predict, retold, small_ept

from esib_fast import InputError, Solver, train
from esib_fast.cli.evaluate import describe_scores
from esib_fast.cli.solve import describe_solution
from esib_fast.data import load_dataset, make_problem
from esib_fast.decoders.arena import SearchResult
from esib_fast.decoders.pointer.arena import EQUALS, VARIABLE, Step
from esib_fast.ept import model as model_module
from esib_fast.ept.model import Ept
from esib_fast.recipes import load_recipe
from esib_fast.training.optimization.learner import Optimizers


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_an_update_reads_nothing_back_and_spares_frozen_embeddings(precision):
    model = small_ept(precision=precision, freeze_embeddings=True, epochs=1).train()
    before = {name: parameter.clone() for name, parameter in model.named_parameters()}
    batch, learner = model.collate(model.examples(SYSTEMS[:4], labelled=True)), Optimizers(model, 1)
    with Watch("cpu") as watch:
        model.step(batch, learner)
    assert watch.reads == []
    kept = {name for name, parameter in model.named_parameters() if parameter.equal(before[name])}
    assert {name for name in kept if "key.bias" not in name} == {name for name in before if ".embeddings." in name}


@pytest.mark.parametrize(("settings", "copies"), [({}, 1), ({"decoders": 1}, 2), ({"rule": 0}, 1)])
def test_batches_are_within_the_budget_and_hold_every_label(settings, copies):
    model = small_ept(batch_tokens=100, **settings)
    examples = model.examples(SYSTEMS, labelled=True)
    batches = model.batches(examples, random.Random(0))
    assert sum(map(len, batches)) == copies * len(SYSTEMS)
    assert all(len(batch) * max(len(one.tokens.ids) + len(one.values) for one in batch) <= 100 for batch in batches)
    found = [target for batch in batches for one in batch for target in one.target]
    assert sorted(found) == sorted(target for example in examples for target in example.target)


def test_draw_has_the_published_batches_and_operators(data_folder):
    problems = load_dataset("draw1k").train
    try:
        model = Ept.build(load_recipe("ept-draw", {"rule": 0, "encoder_layers": 1}), problems)
    except InputError:
        pytest.skip("needs albert-base-v2")
    examples = model.examples(problems, labelled=True)
    assert (len(model.batches(examples, random.Random(0))), model.vocabulary.operator_count) == (16, 8)
    piece = model.tokenizer._tokenizer.id_to_token
    for problem, example in zip(problems, examples, strict=True):
        for quantity, places in zip(problem.quantities, example.tokens.numbers, strict=True):
            pieces, spelling = (
                [piece(example.tokens.ids[at]) for at in places],
                problem.text[quantity.start : quantity.end],
            )
            assert "▁" not in pieces
            assert "<unk>" in pieces or "".join(pieces).replace("▁", "") == spelling.lower().replace(" ", "")


@pytest.mark.parametrize(
    ("selection", "scores", "winner"), [("score", (-2, -1), 1), ("score", (-1, -1), 0), ("solvable", (-2, -1), 0)]
)
def test_the_higher_score_wins(monkeypatch, selection, scores, winner):
    model = small_ept(selection=selection).eval()
    slot = model.vocabulary.constant_count
    solvable, unsolvable = ((Step(VARIABLE), Step(EQUALS, slot + left, slot)) for left in (2, 1))
    found = iter([[(solvable, scores[0])], [(unsolvable, scores[1])]])
    monkeypatch.setattr(model_module, "search", lambda *_: SearchResult([next(found)], 0, 0))
    (prediction,) = predict(model, SYSTEMS[1:2])
    assert (prediction.decoder, prediction.score) == (winner, scores[winner])
    assert [best.score for best in prediction.decoder_bests] == list(scores)


def test_a_problem_that_is_left_out_does_not_shape_the_model():
    bare = make_problem("No digits here.", "x = 77^2" + "+77" * 40)
    assert bare.error is None
    plain = small_ept()
    model = Ept.build(plain.recipe, [*SYSTEMS, bare])
    assert (model.vocabulary, model.max_length) == (plain.vocabulary, plain.max_length)


def test_diverged_weights_are_an_input_error():
    model = small_ept()
    model.decoders[0].operator_head.bias.data[EQUALS] = float("nan")
    with pytest.raises(InputError, match="training diverged"):
        Solver(model).solve(SYSTEMS[0].text)


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="heads, which is 5"):
        small_ept(heads=5)


def test_a_run_learns_systems_and_its_saved_model_solves_them(torch_device, tmp_path):
    rates = {"learning_rate": 0.008, "encoder_learning_rate": 0.003, "optimizer": "adamw", "clip_norm": 1}
    settings = TINY_EPT | rates | {"epochs": 100, "accumulation": 1, "valid_every": 50, "max_length": 3}
    valid = retold(SYSTEMS)
    results = train("ept-draw", tmp_path, train=SYSTEMS, valid=valid, settings=settings, device=torch_device)
    solver = Solver.from_pretrained(tmp_path, torch_device)
    scores = solver.evaluate(valid)
    assert json.loads((tmp_path / "results.json").read_text())["valid"] == results["valid"] == {"ept": scores}
    assert (results["epoch"], scores["answer_accuracy"], scores["lenient_accuracy"]) == (100, 1, 1)
    assert sum(decoder["wins"] for decoder in scores["decoders"]) == pytest.approx(1)
    assert "decoder 2: answer accuracy 100.0%" in describe_scores(scores)

    pair, roots, bare = solver.solve([SYSTEMS[0].text.replace("20", "31"), SYSTEMS[2].text, "No digits here."])
    assert (pair.unknowns, pair.exact_answers) == (["x", "y"], [Fraction(35, 2), Fraction(27, 2)])
    assert describe_solution(pair) == "x + y = 31; x - y = 4  ->  x = 17.5, y = 13.5"
    assert describe_solution(roots) == "x * x = 400  ->  x = -20 or x = 20"
    assert "no numbers" in bare.error
