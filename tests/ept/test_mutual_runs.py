"""Whole runs of EPT with mutual learning."""

import json

import pytest
import torch
from small_models import SYSTEMS
from small_runs import crashed_run, outcome, run

from esib_fast import Callback, InputError, Solver
from esib_fast.data import make_problem

MUTUAL = {"mutual_learning": True}


class Sizes(Callback):
    replayable = True

    def __init__(self):
        self.seen = set()

    def loss(self, output):
        self.seen.add(output.network)
        return {"size": (output.states.square().mean(1) * output.row_weights).sum()}


@pytest.mark.parametrize(
    "settings", [{"rule": 3}, {"decoders": 1, "share_forward": False, "replay": "on"}, {"rule": 0, "replay": "on"}]
)
def test_a_crashed_run_resumes_bit_for_bit(tmp_path, settings):
    results = run("ept", tmp_path / "whole", MUTUAL | settings)
    assert results["replay"]["replayed_share"] == ("replay" in settings)
    crashed_run("ept", tmp_path / "cut", 4, MUTUAL | settings)
    run("ept", tmp_path / "cut", MUTUAL | settings, resume=True)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


def test_a_callback_adds_its_term_to_each_decoder_of_each_network(tmp_path):
    results = run("ept", tmp_path, MUTUAL | {"replay": "on", "epochs": 1}, callbacks=[sizes := Sizes()])
    assert sizes.seen == {"decoder1", "decoder2", "sn/decoder1", "sn/decoder2"}
    assert results["replay"]["replayed_share"] == 1
    record = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[0])
    weights = {"operator": 1, "operands": 1, "mutual": 0.5, "size": 1}
    terms = [weight * record[f"sn/decoder{number}/{term}"] for number in "12" for term, weight in weights.items()]
    assert record["sn/loss"] == pytest.approx(sum(terms) / 2, rel=1e-5)


def test_both_networks_learn_solve_and_are_fine_tuned(tmp_path):
    rates = {"learning_rate": 0.004, "encoder_learning_rate": 0.003, "optimizer": "adamw", "clip_norm": 1}
    calm = {"dropout": 0, "encoder_dropout": 0, "accumulation": 1, "batch_tokens": 2048, "rule": 0}
    settings = MUTUAL | rates | calm | {"epochs": 160, "valid_every": 160}
    results = run("ept", tmp_path / "first", settings)
    solver, text = Solver.from_pretrained(tmp_path / "first", "cpu"), SYSTEMS[0].text.replace("20", "30")
    assert {name: own["answer_accuracy"] for name, own in results["valid"].items()} == {"ept": 1, "sn": 1}
    choices = [{}, {"network": "ept"}, {"network": "sn"}, {"strategy": "pooled"}]
    usual, first, source, pooled = (solver.solve(text, **choice)[0] for choice in choices)
    assert [one.answers for one in (first, source, pooled)] == [[17, 13]] * 3
    assert usual.confidence == first.confidence != source.confidence
    batch = solver.model.collate(solver.model.examples(SYSTEMS[:2], labelled=False))
    assert not torch.allclose(solver.model.vectors(batch, "ept"), solver.model.vectors(batch, "sn"))

    more = {"train": [*SYSTEMS, make_problem("A seventh of a number is 3.", "x/7=3")], "start_from": tmp_path / "first"}
    frozen = {"epochs": 1, "learning_rate": 0, "encoder_learning_rate": 0}
    run("ept", tmp_path / "second", calm | frozen, **more)
    before, after = (Solver.from_pretrained(tmp_path / name, "cpu").model.networks for name in ("first", "second"))
    for name in "ept", "sn":
        assert torch.equal(after[name].decoders[0].constants[:-1], before[name].decoders[0].constants)
    with pytest.raises(InputError, match="mutual_learning cannot be changed"):
        run("ept", tmp_path / "third", calm | {"mutual_learning": False}, **more)
