"""The path of a device without kernels. Every test with the `device` fixture also holds it to the reference."""

import json

import numpy as np
import pytest
import torch
from host_reads import Watch
from replay_runs import Steps, assert_same_losses, tiny, warnings_in
from small_models import BackwardOnly
from small_runs import RUNS, run

from esib_fast import Solver
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.arena import PointerArena
from esib_fast.decoders.tree.arena import Lanes
from esib_fast.encoder import PackedTokens, attention
from esib_fast.ops import formulas
from esib_fast.ops.rows import Masks
from esib_fast.runtime import extension
from esib_fast.runtime.self_test import failing_kernel

CPU, META = torch.device("cpu"), torch.device("meta")
SEARCH_KERNELS = {f"esib_fast::{one}_{part}" for one in ("tree", "pointer") for part in ("offers", "select", "append")}


@pytest.mark.parametrize("seed", [0, 5, 2**62 - 1, -(2**63)])
@pytest.mark.parametrize(("p", "site", "first_row"), [(0.5, 0, 0), (0.1, 6, 2**33), (0.999, 3, 7)])
def test_dropout_masks_are_the_kernels_bit_for_bit(seed, p, site, first_row):
    ones, masks = torch.ones(40, 300), Masks(torch.tensor([seed]), p)
    formulas.gather(found := torch.empty_like(ones), [ones], [None], masks.seed, p, site, first_row)
    assert torch.equal(found, masks.gather(torch.empty_like(ones), [(ones, None)], site, first_row))


def test_a_row_at_a_time_gives_the_kernels_results(monkeypatch):
    class Formulas:
        def __getattr__(self, name):
            formula = getattr(formulas, name, None)
            return (lambda _, *arguments: formula(*arguments)) if formula else getattr(extension.native, name)

    monkeypatch.setattr(formulas, "_MOST_FLOATS", 1)
    assert failing_kernel(Formulas(), CPU, 0) is None


@pytest.mark.parametrize("method", RUNS)
def test_a_short_run_learns_and_solves_as_on_the_kernels_and_runs_only_the_arenas(tmp_path, request, method):
    def losses_and_answers(folder):
        run(method, folder, {"dropout": 0.3 if method == "esib" else 0, "encoder_dropout": 0})
        records = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        losses = [value for record in records for name, value in record.items() if name.endswith("/loss")]
        return losses, [one.equations for one in Solver.from_pretrained(folder, "cpu").solve(RUNS[method][1][:8])]

    losses, answers = losses_and_answers(tmp_path / "native")
    request.getfixturevalue("without_kernels")
    with torch.profiler.profile() as profile:
        found = losses_and_answers(tmp_path / "formulas")
    assert found == (pytest.approx(losses, rel=1e-3), answers)
    own = {event.name() for event in profile.profiler.kineto_results.events() if "esib_fast::" in event.name()}
    assert len(own) == 3
    assert own < SEARCH_KERNELS
    assert json.loads((tmp_path / "formulas/run.json").read_text())["machines"][0]["native"] is False


@pytest.mark.parametrize("method", RUNS)
def test_a_step_mixes_no_devices_and_never_waits(without_kernels, method):
    model, examples = tiny(method, META, dropout=0.3, encoder_dropout=0.1)
    batch = model.collate(examples[:6])
    with Watch(META) as watch:
        model.step(batch, BackwardOnly())
    assert watch.reads == []
    assert watch.launches
    assert not [name for name in watch.launches if name.startswith("esib_fast")]


@pytest.mark.parametrize("method", RUNS)
def test_a_step_is_replayed(without_kernels, torch_device, caplog, method):
    model, examples = tiny(method, torch_device, **{"bottleneck": False} if method == "esib" else {})
    batches = [examples[:8], examples[8:11], examples[4:9], examples[:2]]
    replayed, eager = Steps(model, 4, batches), Steps(model, 4)
    assert_same_losses(replayed.take(batches), eager.take(batches), 1e-4)
    assert (replayed.stats.replayed_steps, warnings_in(caplog)) == (4, [])


@pytest.mark.parametrize("causal", [False, True])
def test_attention_written_out_for_apples_gpus_equals_torchs(without_kernels, monkeypatch, causal):
    texts, inputs = PackedTokens.build([[0] * 2, [0] * 5], CPU), torch.randn(3, 7, 16).unbind()

    def attend():
        torch.manual_seed(0)
        return attention.self_attention(texts, inputs, 2, 0.4, 0.3, causal)

    expected = attend()
    monkeypatch.setattr(attention, "_FUSED_WITHOUT_DROPOUT", ("cpu",))
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", None)
    torch.testing.assert_close(attend(), expected)


def test_an_arena_on_the_host_gives_all_its_plans_on_the_device(without_kernels):
    """Nothing can be read from `meta`, so what the arenas take is on the host already."""
    pointer = PointerArena(np.array([2, 1]), META, Beam(2, 1, 4), constants=1)
    first_plan = pointer.plan
    pointer.offer(torch.zeros(2, 5), torch.zeros(2, 2 * pointer.candidates.shape[1]))
    assert pointer.next_round()
    given = [first_plan, pointer.plan, pointer.paths, pointer.candidates, pointer.problems]

    lanes = Lanes(torch.ones(2, 3, dtype=torch.bool), 2, Beam(1, 1, 5), operators=1)
    lanes._device = META
    lanes.offer(torch.ones(4, 1), torch.zeros(4, 3))
    taken, new = lanes.taken(), lanes.next_round()
    assert {one.device for one in (*given, taken, new.parents, new.child_gates, new.leaves, lanes.problems)} == {META}
