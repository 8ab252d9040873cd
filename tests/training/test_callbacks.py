"""Callbacks: their order, what they log, stopping, their state, and their loss terms."""

import json

import pytest
import torch
from replay_runs import Steps, assert_same_losses, tiny, warnings_in, without_noise
from small_runs import crashed_run, outcome, run

from esib_fast import Callback, InputError, Solver
from esib_fast.reference import losses as reference

HOOKS = [name for name in vars(Callback) if name.startswith("on_")]


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


class Diary(Callback):
    """Its state is every call so far but the starts, and a tensor."""

    def __init__(self, stop_at=None):
        self.calls, self.total, self.stop_at = [], torch.zeros(2), stop_at
        for hook in HOOKS:
            setattr(self, hook, lambda run, *_, hook=hook: self.note(hook.removeprefix("on_"), run))

    def note(self, hook, run):
        if hook != "train_start":
            self.calls.append(f"{hook} {run.epoch} {run.step}")
            self.total += 1
            run.log(hook, self.total[0])
        if self.calls[-1:] == [self.stop_at]:
            run.stop()

    def state_dict(self):
        return {"calls": self.calls, "sums": {"total": self.total}}

    def load_state_dict(self, state):
        self.calls, self.total = state["calls"], state["sums"]["total"]


def test_hooks_come_in_order_and_log_their_own_values(tmp_path):
    run("esib", tmp_path, {"valid_every": 2}, callbacks=[diary := Diary()])
    assert diary.calls == [
        *("epoch_start 1 0", "log 1 5", "epoch_end 1 5"),
        *("epoch_start 2 5", "log 2 10", "validation_start 2 10", "validation_end 2 10", "epoch_end 2 10"),
        "train_end 2 10",
    ]
    records = metrics(tmp_path)
    assert [(record["step"], record["log"]) for record in records if "cn/loss" in record] == [(5, 2), (10, 5)]
    assert [record["epoch_end"] for record in records if "epoch_end" in record] == [3, 8]


@pytest.mark.parametrize("step", [3, 6, 8])
def test_a_resumed_run_restores_their_state_and_calls_no_hook_twice(tmp_path, step):
    run("esib", tmp_path / "whole", callbacks=[whole := Diary()])
    crashed_run("esib", tmp_path / "cut", step, callbacks=[Diary()])
    with pytest.raises(InputError, match="had the callback Diary"):
        run("esib", tmp_path / "cut", resume=True)
    run("esib", tmp_path / "cut", resume=True, callbacks=[resumed := Diary()])
    assert resumed.calls == whole.calls
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


@pytest.mark.parametrize(
    ("stop_at", "epoch", "step"),
    [("epoch_start 2 4", 2, 6), ("log 1 4", 1, 4), ("epoch_end 1 4", 1, 4), ("validation_end 2 8", 2, 8)],
)
def test_a_stopped_run_ends_after_an_update_and_is_validated_saved_and_tested(tmp_path, stop_at, epoch, step):
    results = run("ept", tmp_path, {"epochs": 4, "valid_every": 2}, callbacks=[diary := Diary(stop_at)])
    assert results["stopped"] == {"by": "callback", "epoch": epoch, "step": step}
    assert (results["epoch"], results["test"]["ept"]["problems"]) == (epoch, 3)
    assert [record["step"] for record in metrics(tmp_path) if "valid" in record] == [step]
    assert diary.calls[-1] == f"train_end {epoch} {step}"
    assert len(Solver.from_pretrained(tmp_path, "cpu").solve("Add 3 and 4.")) == 1


def test_a_run_that_dies_while_it_stops_takes_no_further_step(tmp_path):
    class Dies(Callback):
        def on_validation_start(self, run):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("esib", tmp_path, callbacks=[Diary("epoch_start 1 0"), Dies()])
    assert run("esib", tmp_path, resume=True, callbacks=[Diary()])["stopped"]["step"] == 1


class Pull(Callback):
    """A term of each thing that a network shows."""

    replayable = True

    def loss(self, output):
        first_tokens = output.tokens.index_select(0, output.token_offsets[:-1])
        own_vectors = output.vectors.index_select(0, output.problems)
        log_p = output.logits.log_softmax(1)
        return {
            "small": 0.1 * (first_tokens.square().mean(1) * output.problem_weights).sum(),
            "near": 0.5 * ((output.states - own_vectors).square().mean(1) * output.row_weights).sum(),
            "first": -(log_p[:, 0] * output.row_weights).sum(),
        }


@pytest.mark.parametrize("method", ["esib", "ept"])
def test_an_added_term_is_learnt_and_is_the_same_under_replay(monkeypatch, caplog, method):
    model, examples = tiny(method, accumulation=1, learning_rate=0.01, optimizer="adamw")
    batches = [examples[:7], examples[7:9], examples[9:20]] * 3
    without_noise(monkeypatch)
    plain = Steps(model, 9)
    model.prepare_training([Pull().loss])
    eager, replayed = Steps(model, 9), Steps(model, 9, batches)
    losses = eager.take(batches)
    assert_same_losses(replayed.take(batches), losses, 1e-3)
    assert (replayed.stats.replayed_steps, warnings_in(caplog)) == (9, [])

    plain.take(batches)
    plain.model.added_losses = model.added_losses
    name = "cn/first" if method == "esib" else "decoder1/first"
    assert eager.take(batches[:1])[0][name] < plain.take(batches[:1])[0][name] - 0.05


def test_a_networks_output_has_the_logits_of_its_loss():
    model, examples = tiny("esib", mutual_learning=False)
    seen = []
    model.prepare_training([lambda output: seen.append(output) or {}])
    steps = Steps(model, 1)
    steps.model.added_losses = model.added_losses
    (values,) = steps.take([examples[1:2]])  # Its tree is one leaf.
    expected = reference.cross_entropy([seen[0].logits], examples[1].target)
    assert values["cn/cross_entropy"] == pytest.approx(expected.item())


def test_a_loss_turns_replay_off_unless_it_is_marked(tmp_path, caplog):
    unmarked = Pull()
    unmarked.replayable = False
    results = run("ept", tmp_path, {"replay": "on", "epochs": 1}, callbacks=[unmarked])
    assert results["replay"]["replayed_share"] == 0
    assert sum("the loss of the callback Pull" in warning for warning in warnings_in(caplog)) == 1
    assert {"decoder1/near", "decoder2/small"} <= metrics(tmp_path)[0].keys()


@pytest.mark.parametrize("change", ["freeze", "depth"])
def test_replay_follows_a_callback_that_changes_the_model(tmp_path, change):
    class Changes(Callback):
        def on_epoch_start(self, run):
            if run.epoch == 2 and change == "freeze":
                run.model.network.encoder.requires_grad_(False)
            elif run.epoch == 2:
                run.model.decoders[0].depth = 1

    def losses(name, replay, callbacks):
        settings = {"encoder_dropout": 0, "dropout": 0, "rule": 0, "optimizer": "adamw", "replay": replay}
        rates = {"learning_rate": 0.01, "encoder_learning_rate": 0.01}
        results = run("ept", tmp_path / name, settings | rates, callbacks=callbacks, valid=None, test=None)
        assert results["replay"]["replayed_share"] == (replay == "on")
        last = metrics(tmp_path / name)[-1]
        return last["ept/loss"], last["ept/gradient_norm"]

    expected = pytest.approx(losses("eager", "off", [Changes()]), rel=1e-4)
    assert losses("replayed", "on", [Changes()]) == expected
    assert losses("unchanged", "off", []) != expected


def test_a_replayed_loss_may_count_in_a_tensor_of_its_state(tmp_path):
    class Counts(Callback):
        replayable, passes = True, torch.zeros(())

        def loss(self, output):
            return {"annealed": self.passes.add_(1) * output.row_weights.sum()}

        def state_dict(self):
            return {"inner": {"passes": self.passes}}

    results = run("esib", tmp_path, {"replay": "on", "epochs": 1}, callbacks=[Counts()], valid=None, test=None)
    assert (results["replay"]["replayed_share"], Counts.passes) == (1, 10)


def made(**methods):
    return type("Mine", (Callback,), methods)()


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (Diary, "must be instances"),
        (made(on_train_begin=print), "Mine.on_train_begin would never be called"),
        (made(on_log=lambda _, run, record: run.log("step", 1)), "cannot log 'step'"),
        (made(on_train_start=lambda _, run: run.log("mine", "high")), "no finite number"),
        (made(state_dict=lambda _: {"seen": {1, 2}}), r"cannot keep \{1, 2\} of Mine"),
        (made(loss=lambda _, output: output.states.sum()), "must return a dict"),
        (made(loss=lambda _, output: {"kl": output.states.sum()}), "'kl', and that name is taken"),
        (made(loss=lambda _, output: {"mine": output.states}), "tensor of no dimensions"),
    ],
)
def test_a_mistake_is_named(tmp_path, callback, message):
    with pytest.raises(InputError, match=message):
        run("esib", tmp_path, callbacks=[callback])
